import type { Node } from '../model/pairing.js'
import { viewOf } from '../shorten/placeholder.js'

export function hasReasoning({ message }: Node): boolean {
  return message.blocks.some((block) => block.type === 'reasoning')
}

/** The node without its reasoning, if it arrived at or before the seq `through`. */
export function withoutReasoningThrough(node: Node, through: number): Node {
  const { message } = node
  if (node.origin > through || message.role !== 'assistant' || !hasReasoning(node)) return node
  const blocks = message.blocks.filter((block) => block.type !== 'reasoning')
  return { ...node, message: viewOf(message, { ...message, blocks }) }
}
