import {
  type Draft,
  type Explanation,
  heldSteps,
  type PricedStep,
  type Prune,
  type SessionState,
  withChange,
} from '#core'
import { floorOf } from './emergency-cut.js'
import { applyKeepRules, type Trim } from './keep.js'
import { type Policy, summaryAim } from './policy.js'
import { isCheckpoint, selectRange, tokensOf } from './select-range.js'
import { mustShrink, type Situation, shortenable, sizeAfter, sizeNow, stepsInAccount } from './situation.js'

/** Steps to summarize, as the surface has them now, and those of them that stay. */
export interface Range {
  readonly steps: readonly PricedStep[]
  readonly kept: readonly PricedStep[]
  /** Shorter copies of nodes of the kept steps. They are made only together with the summary. */
  readonly trims?: readonly Trim[] | undefined
  /** A summary of exactly these steps that has been paid for already. */
  readonly draft?: Draft | undefined
}

export type Plan =
  | { readonly kind: 'prune'; readonly prunes: readonly Prune[] }
  | { readonly kind: 'summarize'; readonly prunes: readonly Prune[]; readonly range: Range }
  | ({ readonly kind: 'refuse' } & Explanation)

export const NOTHING_TO_COMPACT = {
  kind: 'refuse',
  code: 'nothing-to-compact',
  reason: 'all that is on the surface is recent, pinned, kept or already summarized',
} as const

const NOT_WORTH_IT = {
  ...NOTHING_TO_COMPACT,
  reason: 'what could be freed would not pay for the cache that a rewrite loses',
} as const

/** A pass that frees less than this share of the threshold would soon be followed by another. */
const MIN_GAIN = 0.1
/** The newest step is shortened before the model has seen it only above this share of the threshold. */
const GIANT_STEP = 0.3
/** The most that the tail takes of the room under the target, so that the user's words always find some. */
const MAX_TAIL = 0.75

/** The size that the carrier is expected to have. The real one is measured once it is written. */
function expectedCheckpoint({ policy }: Situation): number {
  return summaryAim(policy.maxSummary) + policy.ledger
}

/** The most that a pass may leave behind, if it cannot reach its target. */
function tolerated({ target, threshold }: Policy): number {
  return (target + threshold) / 2
}

/** The tokens under `goal` that are free for the tail and for kept steps. */
function roomOf(situation: Situation, steps: readonly PricedStep[], goal = situation.policy.target): number {
  const { state, policy, counter, overflow } = situation
  const held = heldSteps(state)
  const fixed = counter.header(state.header) + tokensOf(steps.filter(({ first }) => held.has(first.origin)))
  const threshold = overflow ? Math.min(policy.threshold, sizeNow(situation)) / 2 : policy.threshold
  return Math.max(0, ((threshold - fixed) * goal) / policy.threshold - expectedCheckpoint(situation))
}

function cutOf(situation: Situation, steps: readonly PricedStep[]): number {
  const { policy, counter, overflow, state } = situation
  const newest = steps.at(-1)
  const free = policy.budget - counter.header(state.header) - expectedCheckpoint(situation)
  // A step of very many calls may not fit however it is shortened.
  if (newest && newest.tokens > free && newest.exchanges.length > 1 && floorOf(newest.nodes, counter) > free / 2)
    return steps.length
  return selectRange(steps, overflow ? 0 : Math.min(policy.retain, MAX_TAIL * roomOf(situation, steps)))
}

/** The steps from `from` up to `to`, with what the rules and pins keep of them. */
export function rangeOf(situation: Situation, all: readonly PricedStep[], from: number, to: number): Range {
  const { state, outcomeOf, policy } = situation
  const held = heldSteps(state)
  const steps = all.slice(from, to)
  const tail = all.slice(to)
  const free = steps.filter((step) => !held.has(step.first.origin) && !isCheckpoint(step))
  const staying = [...all.slice(0, to).filter(({ first }) => held.has(first.origin)), ...tail]
  const besideTail = (room: number): number => Math.max((1 - MAX_TAIL) * room, room - tokensOf(tail))
  const budget = besideTail(roomOf(situation, all))
  const firmBudget = besideTail(roomOf(situation, all, tolerated(policy)))
  const { chosen, trims } = applyKeepRules(situation, { steps: free, staying, budget, outcomeOf }, firmBudget)
  return { steps, trims, kept: steps.filter(({ first }) => chosen.has(first.origin) || held.has(first.origin)) }
}

/** Runs the pruners on paper. They spare what the keeping rules want whole, and what the model has not yet seen. */
export function prunesOf(situation: Situation, spared: readonly PricedStep[]): Prune[] {
  const { state, pruners, counter, policy } = situation
  const origins = new Set(spared.flatMap(({ nodes }) => nodes.map(({ origin }) => origin)))
  const utilization = sizeNow(situation) / policy.window
  const prunes: Prune[] = []
  let paper: SessionState = state
  for (const pruner of pruners) {
    const candidates = shortenable(situation, paper).filter(({ origin }) => !origins.has(origin))
    const sizes = new Map(candidates.map(({ origin, message }) => [origin, counter.message(message)]))
    const own = pruner
      .prune({ state: paper, candidates, counter, utilization })
      .filter(({ origin, message }) => counter.message(message) < (sizes.get(origin) ?? 0))
    paper = withChange(paper, { prunes: own })
    for (const prune of own) prunes.push(prune)
  }
  return prunes
}

function sparedSteps(situation: Situation, steps: readonly PricedStep[]): PricedStep[] {
  if (situation.overflow) return []
  const newest = steps.slice(-1).filter(({ tokens }) => tokens <= GIANT_STEP * situation.policy.threshold)
  return [...rangeOf(situation, steps, 0, steps.length - 1).kept, ...newest]
}

export function leavingTokens({ steps, kept }: Range): number {
  return tokensOf(steps) - tokensOf(kept)
}

/** The size of a request of `size` tokens once the range has been summarized. */
function expectedSize(situation: Situation, size: number, range: Range): number {
  const trimmed = (range.trims ?? []).reduce((sum, { saves }) => sum + saves, 0)
  return size - leavingTokens(range) - trimmed + expectedCheckpoint(situation)
}

/** How many of the oldest steps a draft covers, or -1 if the surface no longer begins with them. */
export function stepsCovered({ covers }: Draft, steps: readonly PricedStep[]): number {
  let matched = 0
  for (const [index, { nodes }] of steps.entries()) {
    if (!nodes.every(({ origin }) => origin === covers[matched++])) break
    if (matched === covers.length) return index + 1
  }
  return -1
}

/** The newest draft whose span frees enough. */
function draftedRange(situation: Situation, steps: readonly PricedStep[], size: number): Range | undefined {
  const { state, recipe, policy, overflow } = situation
  const enough = overflow ? 0 : tolerated(policy)
  for (const draft of state.drafts.toReversed()) {
    const to = draft.recipe === recipe && draft.purpose !== 'part' ? stepsCovered(draft, steps) : -1
    const range = to > 0 && rangeOf(situation, steps, 0, to)
    if (range && expectedSize(situation, size, range) <= enough) return { ...range, draft }
  }
  return undefined
}

/** Freeing F tokens ahead of S pays for itself after (write - read) * S / (read * F) requests. */
function paysForItself(situation: Situation, after: number, firstChanged: (step: PricedStep) => boolean): boolean {
  const { state, policy, counter } = situation
  const { readPrice, writePrice, paybackRequests } = policy.cache
  const steps = stepsInAccount(situation, state)
  const cached = counter.header(state.header) + tokensOf(steps.slice(0, Math.max(0, steps.findIndex(firstChanged))))
  const freed = sizeNow(situation) - after
  return (
    freed >= MIN_GAIN * policy.threshold &&
    (writePrice - readPrice) * (after - cached) <= readPrice * freed * paybackRequests
  )
}

export function prunesPay(situation: Situation, prunes: readonly Prune[]): boolean {
  const origins = new Set(prunes.map(({ origin }) => origin))
  return paysForItself(situation, sizeAfter(situation, { prunes }), ({ nodes }) =>
    nodes.some(({ origin }) => origins.has(origin)),
  )
}

/** The range over the steps as they are now, since a summary request must repeat them to hit the cache. */
function unpruned(range: Range, steps: readonly PricedStep[]): Range {
  const kept = new Set(range.kept.map(({ first }) => first.origin))
  const own = steps.slice(0, range.steps.length)
  return { ...range, steps: own, kept: own.filter(({ first }) => kept.has(first.origin)) }
}

/** Decides one pass: prune if that is enough, and otherwise summarize too. `asked` is true if someone called for it. */
export function planPass(situation: Situation, asked: boolean): Plan {
  const { state, policy, overflow } = situation
  const forced = mustShrink(situation)
  const steps = stepsInAccount(situation, state)
  const checkpoint = steps.findLast(isCheckpoint)?.first.origin ?? -1
  if (!forced && steps.every(({ first }) => first.origin <= checkpoint)) return NOTHING_TO_COMPACT

  const prunes = prunesOf(situation, sparedSteps(situation, steps))
  const size = sizeAfter(situation, { prunes })
  if (!asked && !overflow && prunes.length > 0 && size <= policy.pruneTarget) return { kind: 'prune', prunes }

  const pruned = stepsInAccount(situation, withChange(state, { prunes }))
  const range = draftedRange(situation, pruned, size) ?? rangeOf(situation, pruned, 0, cutOf(situation, pruned))
  const leaving = range.steps.filter((step) => !range.kept.includes(step))
  const hasNews = leaving.some((step) => !isCheckpoint(step))
  const summarize = { kind: 'summarize', prunes, range: unpruned(range, steps) } as const
  if (forced) return leaving.length > 0 ? summarize : { kind: 'prune', prunes }
  if (asked) return hasNews ? summarize : prunes.length > 0 ? { kind: 'prune', prunes } : NOTHING_TO_COMPACT

  const after = expectedSize(situation, size, range)
  if (hasNews && paysForItself(situation, after, ({ first }) => first.origin === leaving[0]?.first.origin))
    return summarize
  if (prunes.length > 0 && prunesPay(situation, prunes)) return { kind: 'prune', prunes }
  return hasNews || prunes.length > 0 ? NOT_WORTH_IT : NOTHING_TO_COMPACT
}
