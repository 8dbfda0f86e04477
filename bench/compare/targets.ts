import { type Score, userWordsShare } from '#cli'

export interface Check {
  readonly what: string
  readonly value: number
  readonly holds: boolean
}

export function atMost(what: string, value: number, limit: number): Check {
  return { what: `${what}: at most ${limit}`, value, holds: value <= limit }
}

export type Scores = Record<'Foldback' | 'dsh' | 'LangChain', Score> & { Baseline?: Score }

/** The aim at each window that has one, as shares of the better peer's figures. */
const TARGETS: Readonly<Record<number, { missedEdits: number; blindCalls: number }>> = {
  32000: { missedEdits: 0.95, blindCalls: 0.55 },
  64000: { missedEdits: 0.75, blindCalls: 0.4 },
  128000: { missedEdits: 0.5, blindCalls: 0.4 },
}

export function checksAt(window: number, { Foldback: ours, dsh, LangChain, Baseline }: Scores): Check[] {
  const over = (key: keyof Score, ...others: Score[]): number =>
    ours[key] && ours[key] / Math.min(...others.map((other) => other[key]))
  const target = TARGETS[window]
  const floor = Baseline && [
    atMost("floor: cost over the baseline's", over('cost', Baseline), 1.03),
    atMost("floor: missed edits over the baseline's", over('missedEdits', Baseline), 1),
    atMost("floor: blind calls over the baseline's", over('blindCalls', Baseline), 0.6),
  ]
  const aims = target && [
    atMost("target: missed edits over the better peer's", over('missedEdits', dsh, LangChain), target.missedEdits),
    atMost("target: blind calls over the better peer's", over('blindCalls', dsh, LangChain), target.blindCalls),
  ]
  return [
    ...(floor ?? []),
    ...(aims ?? []),
    atMost("share of the user's words lost", 1 - userWordsShare(ours), 0.01),
    atMost('requests over the window', ours.overWindow, 0),
    atMost('requests with a marker in a call', ours.markedRequests, 0),
  ]
}

export function checkLine({ what, value, holds }: Check): string {
  return `- ${holds ? 'met' : 'MISSED'} (${Number(value.toFixed(3))}): ${what}`
}
