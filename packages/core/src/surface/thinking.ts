import type { Node } from '../model/pairing.js'
import { viewOf } from '../shorten/placeholder.js'

export function hasReasoning({ message }: Node): boolean {
  return message.blocks.some((block) => block.type === 'reasoning')
}

/** The node as it is shown once reasoning has been dropped through the seq `watermark`. */
export function belowWatermark(node: Node, watermark: number): Node {
  const { message } = node
  if (node.origin > watermark || message.role !== 'assistant' || !hasReasoning(node)) return node
  const blocks = message.blocks.filter((block) => block.type !== 'reasoning')
  return { ...node, message: viewOf(message, { ...message, blocks }) }
}
