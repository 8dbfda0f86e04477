import { atOnce, type Explanation, heldSteps, type PricedStep, type Prune, type Stages, withChange } from '#core'
import { EXCERPTS_RULE } from '../keeping/excerpts.js'
import { withoutOutput } from '../keeping/shortening.js'
import { isCheckpoint, tokensOf } from '../shared/steps.js'
import { PLAN } from '../shared/tuning.js'
import { stepsCovered, usableDrafts } from './drafts.js'
import {
  consideredSteps,
  isRequested,
  mustShrink,
  overflowOf,
  type PassInput,
  sizeAfter,
  sizeNow,
} from './pass-input.js'
import { prunesSparing } from './pruning.js'
import { leavingTokens, type Range, rangeOf, tailStart } from './range.js'
import { expectedCheckpoint, maxSizeAfterPass } from './room.js'

type PrunePlan = { readonly kind: 'prune'; readonly prunes: readonly Prune[] }

export type Plan =
  | PrunePlan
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

/** A range, and the size that the request is expected to have once it has been summarized. */
type Proposal = { readonly range: Range; readonly after: number }

/**
 * Proposes to summarize the first `to` steps, as they are now and not as `pruned`: a summary request must repeat them
 * to hit the cache, and the keep rules choose better from all of a result. A draft may end well before the tail
 * begins. The steps between have to stay, but their output is cut.
 */
function proposer(input: PassInput, steps: readonly PricedStep[], pruned: readonly PricedStep[], size: number) {
  const { state, outcomeOf, counter } = input
  const held = heldSteps(state)
  const recent = tailStart(input, pruned)
  return function* (to: number): Stages<Proposal> {
    const cuts = new Map<PricedStep, PricedStep>()
    const all = steps.map((step, index) => {
      if (index < to) return step
      const shorter = pruned[index] ?? step
      const [ends] = held.has(step.first.origin) ? [] : withoutOutput(step, outcomeOf, counter)
      const cut = ends && (index < recent ? ends : shorter)
      if (!cut || cut.tokens >= step.tokens || index === steps.length - 1) return shorter
      cuts.set(step, cut)
      return step
    })
    const range = yield* rangeOf(input, all, 0, to, cuts)
    const before = size + tokensOf(all) - tokensOf(pruned)
    return { range, after: before - leavingTokens(range) + expectedCheckpoint(input) + (range.setAside ?? 0) }
  }
}

/** The proposal of the newest draft that frees enough, or nearly as much as a new summary would. Else that of a new one. */
function* bestProposal(
  input: PassInput,
  steps: readonly PricedStep[],
  propose: (to: number) => Stages<Proposal>,
  recent: number,
): Stages<Proposal> {
  const { policy } = input
  let fresh: Proposal | undefined
  for (const draft of overflowOf(input) ? [] : usableDrafts(input).reverse()) {
    const to = stepsCovered(draft, steps)
    if (to <= 0) continue
    const { range, after } = yield* propose(to)
    const drafted = { after, range: { ...range, draft } }
    if (after <= maxSizeAfterPass(policy)) return drafted
    fresh ??= yield* propose(recent)
    if (after <= Math.min(fresh.after + PLAN.minGain * policy.threshold, (1 - PLAN.minGain) * policy.threshold))
      return drafted
  }
  return fresh ?? (yield* propose(recent))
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

/** Decides one pass: prune if that is enough, and otherwise summarize too. */
export function planPass(input: PassInput): Plan {
  return atOnce(planInStages(input))
}

export function* planInStages(input: PassInput): Stages<Plan> {
  const { state, policy, reason, keepRules } = input
  const steps = consideredSteps(input, state)
  const checkpoint = steps.findLast(isCheckpoint)?.first.origin ?? -1
  if (!mustShrink(input) && steps.every(({ first }) => first.origin <= checkpoint)) return NOTHING_TO_COMPACT

  // Excerpts are dear to rank, and a summary's are cut from whole results. Their steps are spared only if none is written.
  const prunes = yield* prunesSparing(
    input,
    steps,
    keepRules.filter(({ name }) => name !== EXCERPTS_RULE),
  )
  yield
  function* pruneOnly(): Stages<PrunePlan> {
    return { kind: 'prune', prunes: prunes.length > 0 ? yield* prunesSparing(input, steps, keepRules) : [] }
  }
  const isEnough = (own: readonly Prune[]): boolean =>
    own.length > 0 && sizeAfter(input, { prunes: own }) <= policy.pruneTarget
  const first = reason.trigger === 'pressure' && isEnough(prunes) ? yield* pruneOnly() : undefined
  if (first && isEnough(first.prunes)) return first

  const size = sizeAfter(input, { prunes })
  const pruned = consideredSteps(input, withChange(state, { prunes }))
  yield
  const propose = proposer(input, steps, pruned, size)
  const { range, after } = yield* bestProposal(input, steps, propose, tailStart(input, pruned))
  yield
  const trimmed = new Set(range.trims?.map(({ origin }) => origin))
  const leaving = range.steps.filter(
    (step) => !range.kept.includes(step) || step.nodes.some(({ origin }) => trimmed.has(origin)),
  )
  const hasUnsummarized = leaving.some((step) => !isCheckpoint(step))
  const summarize = { kind: 'summarize', prunes, range } as const
  if (mustShrink(input)) return leaving.length > 0 ? summarize : yield* pruneOnly()
  const isFirstChanged = ({ first }: PricedStep): boolean => first.origin === leaving[0]?.first.origin
  if (hasUnsummarized && (isRequested(input) || paysForItself(input, after, isFirstChanged))) return summarize

  const last = first ?? (yield* pruneOnly())
  if (isRequested(input)) return last.prunes.length > 0 ? last : NOTHING_TO_COMPACT
  if (last.prunes.length > 0 && prunesPayOff(input, last.prunes)) return last
  return hasUnsummarized || last.prunes.length > 0 ? NOT_WORTH_IT : NOTHING_TO_COMPACT
}
