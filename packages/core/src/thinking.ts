import type { Header } from './header.js'
import type { Node } from './pairing.js'
import { viewOf } from './placeholder.js'

/** The first generation of Claude whose thinking is tied to the history before it. */
const FIRST_BOUND_GENERATION = 5

export function bindsThinking({ boundThinking, model = '', provider }: Header): boolean {
  if (boundThinking !== undefined) return boundThinking
  const generation = /claude\D*(\d{1,2})(?!\d)/i.exec(model)?.[1]
  // Of a Claude whose name tells no generation, assume the worst: dropping thinking is always accepted.
  if (generation === undefined) return provider === 'anthropic' || /claude/i.test(model)
  return Number(generation) >= FIRST_BOUND_GENERATION
}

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
