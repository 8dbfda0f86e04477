import { type AssistantMessage, type Counter, hasReasoning, type SessionState, type Usage } from '#core'
import { isRunByProvider } from '#dialects'

/** How far the output that a provider reports may lie from our count of the reply, and be believed. */
const OUTPUT_RANGE = { low: 0.7, high: 1.5, slack: 32 }

/** A sum of two calls is at least twice the first, so usage under this multiple of our count is of one call. */
const LEAST_SUM = 1.5

/** A reply whose reported input tokens give the exact size of all that stands before it. */
export interface Anchor {
  readonly position: number
  readonly reply: AssistantMessage
  readonly usage: Usage
}

/** Whether a reply's usage may be the sum of several calls to the model, and so is the size of no request. */
export function mayBeSummed({ blocks }: AssistantMessage): boolean {
  return blocks.some((block) => block.type === 'opaque' && isRunByProvider(block.value))
}

/**
 * The newest reply with usage whose request we made, at seq `since` or later, and whose history has not been rewritten.
 * `tokensBefore` gives our own count of the request in front of a node.
 */
export function lastAnchor(
  { nodes, rewrittenAt }: SessionState,
  since: number,
  tokensBefore: (position: number) => number,
): Anchor | undefined {
  for (let position = nodes.length - 1; position >= 0; position--) {
    const { origin = -1, message: reply } = nodes[position] ?? {}
    if (reply?.role !== 'assistant') continue
    if (origin <= rewrittenAt) return undefined
    const { usage, basis } = reply
    if (!usage?.input || basis === undefined || basis < since) continue
    if (!mayBeSummed(reply) || usage.input < LEAST_SUM * tokensBefore(position)) return { position, reply, usage }
  }
  return undefined
}

/** What a reply adds to the next request. The reported output is exact, and is used unless it is far from our own count. */
export function replyTokens(reply: AssistantMessage, usage: Usage, counter: Counter): number {
  const counted = counter.message(reply)
  const keepsReasoning = reply.blocks.some((block) => block.type === 'reasoning')
  const reported = keepsReasoning ? usage.output : usage.output - (usage.reasoning ?? 0)
  const { low, high, slack } = OUTPUT_RANGE
  return reported >= low * counted && reported <= high * counted + slack ? reported : counted
}

/** An upper bound on the reasoning in the history, which some providers do not count as input although it is sent. */
export function reasoningTokens({ nodes }: SessionState): number {
  return nodes.reduce((sum, node) => {
    const usage = node.message.role === 'assistant' && hasReasoning(node) ? node.message.usage : undefined
    return sum + (usage?.reasoning ?? usage?.output ?? 0)
  }, 0)
}
