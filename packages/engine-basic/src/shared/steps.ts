import type { Counter, PricedStep, Span, Step } from '#core'

export function priced(steps: readonly Step[], counter: Counter): PricedStep[] {
  return steps.map((step) => ({
    ...step,
    tokens: step.nodes.reduce((sum, { message }) => sum + counter.message(message), 0),
  }))
}

export function tokensOf(steps: readonly PricedStep[]): number {
  return steps.reduce((sum, { tokens }) => sum + tokens, 0)
}

export function originsOf(steps: readonly PricedStep[]): number[] {
  return steps.flatMap(({ nodes }) => nodes.map(({ origin }) => origin))
}

export function isCheckpoint({ first }: Step): boolean {
  return first.message.source === 'checkpoint'
}

/**
 * How many of the oldest steps to summarize, so that at most `retainTokens` of recent history stay.
 * The newest step always stays, and an earlier checkpoint always goes: there is only ever one.
 */
export function selectRange(steps: readonly PricedStep[], retainTokens: number): number {
  let cut = Math.max(0, steps.length - 1)
  for (let tail = tokensOf(steps.slice(cut)); cut > 0; cut--) {
    tail += steps[cut - 1]?.tokens ?? 0
    if (tail > retainTokens) break
  }
  return Math.max(cut, steps.findLastIndex(isCheckpoint) + 1)
}

/** The span from the first of `steps` to the last, in which the nodes of `kept` stay. */
export function spanOf(steps: readonly Step[], kept: readonly Step[]): Span | undefined {
  const start = steps[0]?.first.seq
  const end = steps.at(-1)?.nodes.at(-1)?.seq
  const keep = kept.flatMap(({ nodes }) => nodes.map(({ seq }) => seq))
  return start === undefined || end === undefined ? undefined : { start, end, keep }
}
