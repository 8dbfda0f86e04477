import { type AssistantMessage, type Counter, hasReasoning, type SessionState, type Usage } from '#core'

/** How far the output that a provider reports may lie from our count of the reply, and be believed. */
const OUTPUT_RANGE = { low: 0.7, high: 1.5, slack: 32 }

/** What a reply adds to the next request. Its reported output says so exactly, unless that is plainly something else. */
export function replyTokens(reply: AssistantMessage, usage: Usage, counter: Counter): number {
  const counted = counter.message(reply)
  const keepsReasoning = reply.blocks.some((block) => block.type === 'reasoning')
  const reported = keepsReasoning ? usage.output : usage.output - (usage.reasoning ?? 0)
  const { low, high, slack } = OUTPUT_RANGE
  return reported >= low * counted && reported <= high * counted + slack ? reported : counted
}

/** Some providers leave out the reasoning of earlier turns, although it is sent. This is the most that it comes to. */
export function reasoningTokens({ nodes }: SessionState): number {
  return nodes.reduce((sum, node) => {
    const usage = node.message.role === 'assistant' && hasReasoning(node) ? node.message.usage : undefined
    return sum + (usage?.reasoning ?? usage?.output ?? 0)
  }, 0)
}
