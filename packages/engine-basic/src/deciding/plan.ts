import type { Draft, Explanation, PricedStep, Prune, SessionState } from '#core'
import { endsOn, heldSteps, withChange } from '#core'
import { serveKeepRules, type Trim } from '../keeping/serve-rules.js'
import { floorOf } from '../shared/emergency-cut.js'
import { isCheckpoint, selectRange, tokensOf } from '../shared/steps.js'
import { PLAN } from '../shared/tuning.js'
import {
  consideredSteps,
  isRequested,
  mustShrink,
  overflowOf,
  type PassInput,
  shortenable,
  sizeAfter,
  sizeNow,
} from './pass-input.js'
import { type Policy, summaryAim } from './policy.js'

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

/** The size that the checkpoint is expected to have. The real one is measured once it is written. */
function expectedCheckpoint({ policy }: PassInput): number {
  return summaryAim(policy.maxSummary) + policy.ledger
}

/** The most that a pass may leave behind, if it cannot reach its target. */
function maxSizeAfterPass({ target, threshold }: Policy): number {
  return (target + threshold) / 2
}

/** The tokens under `goal` that are free for the tail and for kept steps. */
function roomUnder(input: PassInput, steps: readonly PricedStep[], goal = input.policy.target): number {
  const { state, policy, counter } = input
  const held = heldSteps(state)
  const fixed = counter.header(state.header) + tokensOf(steps.filter(({ first }) => held.has(first.origin)))
  const threshold = overflowOf(input) ? Math.min(policy.threshold, sizeNow(input)) / 2 : policy.threshold
  return Math.max(0, ((threshold - fixed) * goal) / policy.threshold - expectedCheckpoint(input))
}

/** The index of the first step of the tail. All before it may be summarized. */
function tailStart(input: PassInput, steps: readonly PricedStep[]): number {
  const { policy, counter, state } = input
  const newest = steps.at(-1)
  const free = policy.budget - counter.header(state.header) - expectedCheckpoint(input)
  // A step of very many calls may not fit however it is shortened.
  if (newest && newest.tokens > free && newest.exchanges.length > 1 && floorOf(newest.nodes, counter) > free / 2)
    return steps.length
  return selectRange(steps, overflowOf(input) ? 0 : Math.min(policy.retain, PLAN.maxTail * roomUnder(input, steps)))
}

/** The steps from `from` up to `to`, with what the rules and pins keep of them. */
export function rangeOf(input: PassInput, all: readonly PricedStep[], from: number, to: number): Range {
  const { state, outcomeOf, policy, keepRules, counter } = input
  const held = heldSteps(state)
  const steps = all.slice(from, to)
  const tail = all.slice(to)
  const free = steps.filter((step) => !held.has(step.first.origin) && !isCheckpoint(step))
  const staying = [...all.slice(0, to).filter(({ first }) => held.has(first.origin)), ...tail]
  const besideTail = (room: number): number => Math.max((1 - PLAN.maxTail) * room, room - tokensOf(tail))
  const budget = besideTail(roomUnder(input, all))
  const firmBudget = besideTail(roomUnder(input, all, maxSizeAfterPass(policy)))
  const view = { steps: free, staying, budget, outcomeOf }
  const { chosen, trims } = serveKeepRules(keepRules, view, { window: policy.window, firmBudget, counter })
  return { steps, trims, kept: steps.filter(({ first }) => chosen.has(first.origin) || held.has(first.origin)) }
}

/** What the pruners would shorten, outside the `spared` steps. Each sees the others' work so far. Nothing is logged. */
export function runPruners(input: PassInput, spared: readonly PricedStep[]): Prune[] {
  const { state, pruners, counter, policy } = input
  const origins = new Set(spared.flatMap(({ nodes }) => nodes.map(({ origin }) => origin)))
  const utilization = sizeNow(input) / policy.window
  const prunes: Prune[] = []
  let pruned: SessionState = state
  for (const pruner of pruners) {
    const candidates = shortenable(input, pruned).filter(({ origin }) => !origins.has(origin))
    const sizes = new Map(candidates.map(({ origin, message }) => [origin, counter.message(message)]))
    const own = pruner
      .prune({ state: pruned, candidates, counter, utilization })
      .filter(({ origin, message }) => counter.message(message) < (sizes.get(origin) ?? 0))
    pruned = withChange(pruned, { prunes: own })
    for (const prune of own) prunes.push(prune)
  }
  return prunes
}

/** Pruners leave alone what the keep rules want, and the newest step, which the model has not yet seen. */
function sparedSteps(input: PassInput, steps: readonly PricedStep[]): PricedStep[] {
  if (overflowOf(input)) return []
  const newest = steps.slice(-1).filter(({ tokens }) => tokens <= PLAN.giantStep * input.policy.threshold)
  return [...rangeOf(input, steps, 0, steps.length - 1).kept, ...newest]
}

export function leavingTokens({ steps, kept }: Range): number {
  return tokensOf(steps) - tokensOf(kept)
}

/** The size of a request of `size` tokens once the range has been summarized. */
function expectedSize(input: PassInput, size: number, range: Range): number {
  const trimmed = (range.trims ?? []).reduce((sum, { saves }) => sum + saves, 0)
  return size - leavingTokens(range) - trimmed + expectedCheckpoint(input)
}

/**
 * How many of the oldest steps a draft covers, or -1 if the surface no longer begins with them. The host may have
 * dropped some of its oldest messages since, which the draft then covers too.
 */
export function stepsCovered({ covers }: Draft, steps: readonly PricedStep[]): number {
  const covered = new Set(covers)
  const end = steps.findIndex(({ nodes }) => nodes.at(-1)?.origin === covers.at(-1)) + 1
  const origins = steps.slice(0, end).flatMap(({ nodes }) => nodes.map(({ origin }) => origin))
  if (end === 0 || !origins.every((origin) => covered.has(origin))) return -1
  // What is missing may also have gone behind a later checkpoint.
  return origins.length === covers.length || !steps.slice(end).some(isCheckpoint) ? end : -1
}

/** The finished drafts that were written with this pass's recipe, oldest first. */
export function usableDrafts({ state, recipe }: PassInput): Draft[] {
  return state.drafts.filter((draft) => draft.recipe === recipe && draft.purpose !== 'part' && endsOn(state, draft))
}

/** The range of the newest draft that frees enough. */
function draftedRange(input: PassInput, steps: readonly PricedStep[], size: number): Range | undefined {
  const enough = overflowOf(input) ? 0 : maxSizeAfterPass(input.policy)
  for (const draft of usableDrafts(input).reverse()) {
    const to = stepsCovered(draft, steps)
    const range = to > 0 && rangeOf(input, steps, 0, to)
    if (range && expectedSize(input, size, range) <= enough) return { ...range, draft }
  }
  return undefined
}

/** Freeing F tokens, at the price of caching S tokens anew, pays off after (write - read) * S / (read * F) requests. */
function paysForItself(input: PassInput, after: number, firstChanged: (step: PricedStep) => boolean): boolean {
  const { state, policy, counter } = input
  const { readPrice, writePrice, paybackRequests } = policy.cache
  const steps = consideredSteps(input, state)
  const cached = counter.header(state.header) + tokensOf(steps.slice(0, Math.max(0, steps.findIndex(firstChanged))))
  const freed = sizeNow(input) - after
  return (
    freed >= PLAN.minGain * policy.threshold &&
    (writePrice - readPrice) * (after - cached) <= readPrice * freed * paybackRequests
  )
}

export function prunesPayOff(input: PassInput, prunes: readonly Prune[]): boolean {
  const origins = new Set(prunes.map(({ origin }) => origin))
  return paysForItself(input, sizeAfter(input, { prunes }), ({ nodes }) =>
    nodes.some(({ origin }) => origins.has(origin)),
  )
}

/** The range over the steps as they are now, since a summary request must repeat them to hit the cache. */
function unpruned(range: Range, steps: readonly PricedStep[]): Range {
  const kept = new Set(range.kept.map(({ first }) => first.origin))
  const own = steps.slice(0, range.steps.length)
  return { ...range, steps: own, kept: own.filter(({ first }) => kept.has(first.origin)) }
}

/** Decides one pass: prune if that is enough, and otherwise summarize too. */
export function planPass(input: PassInput): Plan {
  const { state, policy, reason } = input
  const steps = consideredSteps(input, state)
  const checkpoint = steps.findLast(isCheckpoint)?.first.origin ?? -1
  if (!mustShrink(input) && steps.every(({ first }) => first.origin <= checkpoint)) return NOTHING_TO_COMPACT

  const prunes = runPruners(input, sparedSteps(input, steps))
  const pruneOnly = { kind: 'prune', prunes } as const
  const size = sizeAfter(input, { prunes })
  if (reason.trigger === 'pressure' && prunes.length > 0 && size <= policy.pruneTarget) return pruneOnly

  const pruned = consideredSteps(input, withChange(state, { prunes }))
  const range = draftedRange(input, pruned, size) ?? rangeOf(input, pruned, 0, tailStart(input, pruned))
  const leaving = range.steps.filter((step) => !range.kept.includes(step))
  const hasUnsummarized = leaving.some((step) => !isCheckpoint(step))
  const summarize = { kind: 'summarize', prunes, range: unpruned(range, steps) } as const
  if (mustShrink(input)) return leaving.length > 0 ? summarize : pruneOnly
  if (isRequested(input)) return hasUnsummarized ? summarize : prunes.length > 0 ? pruneOnly : NOTHING_TO_COMPACT

  const after = expectedSize(input, size, range)
  if (hasUnsummarized && paysForItself(input, after, ({ first }) => first.origin === leaving[0]?.first.origin))
    return summarize
  if (prunes.length > 0 && prunesPayOff(input, prunes)) return pruneOnly
  return hasUnsummarized || prunes.length > 0 ? NOT_WORTH_IT : NOTHING_TO_COMPACT
}
