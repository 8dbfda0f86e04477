import { plural } from '#core'
import { figure, table } from '../terminal.js'
import { type Score, userWordsShare } from './scorer.js'

/** Rounded down, so that 100% means all. */
export function percent(share: number): string {
  return `${(Math.floor(share * 1000) / 10).toFixed(1)}%`
}

const ROWS: readonly (readonly [title: string, cell: (score: Score) => string])[] = [
  ['cost, in input tokens', ({ cost }) => figure(cost)],
  ['  of it, summary calls', ({ summaryCost }) => figure(summaryCost)],
  ['missed edits', ({ missedEdits, edits }) => `${figure(missedEdits)} of ${figure(edits)}`],
  ['blind calls', ({ blindCalls, namedCalls }) => `${figure(blindCalls)} of ${figure(namedCalls)}`],
  ['requests with a marker in a call', ({ markedRequests }) => figure(markedRequests)],
  ["user's words held", (score) => percent(userWordsShare(score))],
  ['requests over the window', ({ overWindow }) => figure(overWindow)],
  ['largest request', ({ largestRequest }) => figure(largestRequest)],
  ['passes', ({ passes }) => figure(passes)],
  ['summary calls', ({ summaryCalls }) => figure(summaryCalls)],
  ['wasted drafts', ({ wastedDrafts }) => figure(wastedDrafts)],
  ['re-reads of what was removed', ({ rereads }) => figure(rereads)],
]

export function scoreText(window: number, score: Score, baseline: Score): string {
  const rows = ROWS.map(([title, cell]) => [title, cell(score), cell(baseline)])
  return `${plural(score.steps, 'step')} at a window of ${figure(window)}\n\n${table(['', 'FOLDBACK', 'NO COMPACTION'], rows)}`
}

export function scoreJson(score: Score): object {
  const { typed: _typed, typedHeld: _typedHeld, ...rest } = score
  return { ...rest, userWords: userWordsShare(score) }
}
