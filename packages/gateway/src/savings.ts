// What calls cost with Foldback and without it, net of the cache. Costs are in tokens of plain input.
import type { Usage } from '#core'

/** As multiples of the price of plain input. */
const PRICES = { cacheRead: 0.1, cacheWrite: 1.25, output: 5 }
/** A shadow writes no summary, so each is charged as a read of the cache and this much output. */
const SHADOW_SUMMARY_TOKENS = 1000

/** The event that follows each reply which the gateway logs. Its data is {@link CallFigures}. */
export const CALL_EVENT = 'gateway/call'

export interface CallFigures {
  /** `retrieval` is a round that the client did not ask for: the one after a call of our tools. */
  readonly purpose: 'reply' | 'retrieval' | 'summary'
  /** As the provider reported it. In a shadow, that is for the client's own request. */
  readonly usage?: Usage | undefined
  /** Set if the model called only our tools, so that the client's answer comes in a later round. */
  readonly goesOn?: boolean | undefined
  /** By how many tokens our request was smaller than the client's. It is negative while we only add our tools. */
  readonly spared?: number | undefined
  /** Set if we rewrote the history since the last reply: the tokens that the client had added since then. */
  readonly fresh?: number | undefined
  readonly shadow?: boolean | undefined
}

export interface GatewayCall extends CallFigures {
  readonly tenant: string
  readonly session: string
  /** The name of the API's codec. */
  readonly api: string
  readonly model?: string | undefined
  readonly status: number
}

export interface Savings {
  /** The client's calls that reported their usage. */
  readonly calls: number
  /** How many of them came after a pass. */
  readonly passes: number
  readonly summaries: number
  readonly retrievals: number
  readonly inputTokens: { readonly with: number; readonly without: number }
  /** Input and output, at the prices of the cache, with summaries and rounds of retrieval. */
  readonly cost: { readonly with: number; readonly without: number }
}

export function costOf({ input, output, cacheRead = 0, cacheWrite = 0 }: Usage): number {
  const plain = Math.max(0, input - cacheRead - cacheWrite)
  return plain + PRICES.cacheRead * cacheRead + PRICES.cacheWrite * cacheWrite + PRICES.output * output
}

/** The usage of the request that was not sent: the client's own, or in a shadow ours. */
function otherUsage(usage: Usage, { spared = 0, fresh, shadow }: CallFigures): Usage {
  const input = Math.max(0, usage.input + (shadow ? -spared : spared))
  const { output, cacheRead = 0, cacheWrite = 0 } = usage
  const split = (read: number): Usage => ({ input, output, cacheRead: read, cacheWrite: cacheWrite && input - read })
  // After a pass our request misses the cache, and the client's own would have hit it.
  if (fresh !== undefined) return split(shadow ? 0 : Math.max(0, input - fresh))
  // Otherwise what the two differ by lies in the old part, and shares its fate.
  if (cacheRead === 0) return split(0)
  return { ...usage, input, cacheRead: Math.max(0, cacheRead + input - usage.input) }
}

export function savingsOf(calls: Iterable<CallFigures>): Savings {
  const counts = { calls: 0, passes: 0, summaries: 0, retrievals: 0 }
  const [inputTokens, cost] = [
    { with: 0, without: 0 },
    { with: 0, without: 0 },
  ]
  function charge(side: 'with' | 'without', usage: Usage): void {
    inputTokens[side] += usage.input
    cost[side] += Math.round(costOf(usage))
  }
  for (const call of calls) {
    const { purpose, usage, fresh, shadow, goesOn } = call
    if (!usage) continue
    counts[({ reply: 'calls', retrieval: 'retrievals', summary: 'summaries' } as const)[purpose]]++
    if (fresh !== undefined) counts.passes++
    charge(shadow ? 'without' : 'with', usage)
    // Left alone, the client would have paid for the first round's input and the last round's output.
    const output = goesOn ? 0 : usage.output
    if (purpose === 'retrieval') charge('without', { input: 0, output })
    if (purpose !== 'reply') continue
    const other = otherUsage({ ...usage, output }, call)
    charge(shadow ? 'with' : 'without', other)
    if (shadow && fresh !== undefined)
      charge('with', { input: other.input, cacheRead: other.input, output: SHADOW_SUMMARY_TOKENS })
  }
  return { ...counts, inputTokens, cost }
}
