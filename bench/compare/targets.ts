import { type Score, userWordsShare } from '#cli'

export interface Check {
  readonly what: string
  readonly value: number
  readonly holds: boolean
}

export function atMost(what: string, value: number, limit: number): Check {
  return { what: `${what}: at most ${limit}`, value, holds: value <= limit }
}

function below(what: string, value: number, limit: number): Check {
  return { what: `${what}: below ${limit}`, value, holds: value < limit }
}

/** The aim at each window that has one: a share of the better peer's missed edits, for no more than a peer's cost. */
const TARGETS: Readonly<Record<number, { missed: number; costOf: 'dsh' | 'the cheaper peer' }>> = {
  64000: { missed: 0.7, costOf: 'dsh' },
  128000: { missed: 0.5, costOf: 'the cheaper peer' },
}

export function checksAt(window: number, ours: Score, dsh: Score, langchain: Score): Check[] {
  const missed = ours.missedEdits && ours.missedEdits / Math.min(dsh.missedEdits, langchain.missedEdits)
  const costs = { dsh: ours.cost / dsh.cost, 'the cheaper peer': ours.cost / Math.min(dsh.cost, langchain.cost) }
  const target = TARGETS[window]
  return [
    below("floor: missed edits over the better peer's", missed, 1),
    below('floor: cost over that of dsh', costs.dsh, 1),
    ...(target
      ? [
          atMost("target: missed edits over the better peer's", missed, target.missed),
          atMost(`target: cost over that of ${target.costOf}`, costs[target.costOf], 1),
        ]
      : []),
    atMost("share of the user's words lost", 1 - userWordsShare(ours), 0.01),
    atMost('requests over the window', ours.overWindow, 0),
  ]
}

export function checkLine({ what, value, holds }: Check): string {
  return `- ${holds ? 'met' : 'MISSED'} (${Number(value.toFixed(3))}): ${what}`
}
