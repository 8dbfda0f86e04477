import type { Checkpoint, Draft, Explanation, KeepRule, PricedStep, Prune, SessionState } from '#core'
import { atOnce, endsOn, heldSteps, type Stages, withChange } from '#core'
import { EXCERPTS_RULE } from '../keeping/excerpts.js'
import { savedBy, serveKeepRules, type Trim, trimsOf, untrimmed } from '../keeping/serve-rules.js'
import { withoutOutput } from '../keeping/shortening.js'
import { ledgerOf } from '../ledger/ledger.js'
import { floorOf } from '../shared/emergency-cut.js'
import { withinHorizon } from '../shared/horizon.js'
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
import { expectedCheckpoint, maxSizeAfterPass, roomUnder, sharesOf, softRoom } from './room.js'

/** Steps to summarize, as the surface has them now, and those of them that stay. */
export interface Range {
  readonly steps: readonly PricedStep[]
  readonly kept: readonly PricedStep[]
  readonly byRule?: Checkpoint['kept']
  /** Shorter copies of nodes that stay. They are made only together with the summary. */
  readonly trims?: readonly Trim[] | undefined
  /** The tokens that the checkpoint may hold beyond its usual size. */
  readonly setAside?: number | undefined
  /** A summary of exactly these steps that has been paid for already. */
  readonly draft?: Draft | undefined
}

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

/**
 * The steps from `from` up to `to`, with what the rules and pins keep of them. `cuts` has shorter forms of steps behind
 * the range. Those steps stay in any case, but are offered to the rules, which may keep more of them than the cut does.
 */
export function* rangeOf(
  input: PassInput,
  all: readonly PricedStep[],
  from: number,
  to: number,
  cuts: ReadonlyMap<PricedStep, PricedStep> = new Map(),
): Stages<Range> {
  const { state, outcomeOf, policy, keepRules, counter } = input
  const held = heldSteps(state)
  const steps = all.slice(from, to)
  const tail = all.slice(to)
  const free = steps.filter((step) => !held.has(step.first.origin) && !isCheckpoint(step))
  const staying = [
    ...all.slice(0, to).filter(({ first }) => held.has(first.origin)),
    ...tail.filter((step) => !cuts.has(step)),
  ]
  const near = withinHorizon(steps)
  const shares = sharesOf(
    input,
    all,
    tail.map((step) => cuts.get(step) ?? step),
    ledgerOf(near, near, outcomeOf),
  )
  const { focus } = input.options
  const view = { steps: [...free, ...cuts.keys()], remains: [...cuts.values()], staying, outcomeOf, state, focus }
  const room = { window: policy.window, counter, firm: shares.firm, soft: (firm: number) => softRoom(shares, firm) }
  const { chosen, byRule, trims, tokens } = yield* serveKeepRules(keepRules, view, room)
  for (const [step, cut] of cuts) if (!chosen.has(step.first.origin)) trims.push(...trimsOf('tail', cut, step, counter))
  const kept = steps.filter(({ first }) => chosen.has(first.origin) || held.has(first.origin))
  return { steps, trims, kept, byRule, setAside: Math.min(shares.receipts + shares.facts, shares.firm - tokens) }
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

/** Pruners leave alone what these rules could keep whole, and the newest step, which the model has not yet seen. */
function* prunesSparing(input: PassInput, steps: readonly PricedStep[], rules: readonly KeepRule[]): Stages<Prune[]> {
  if (overflowOf(input)) return runPruners(input, [])
  const newest = steps.slice(-1).filter(({ tokens }) => tokens <= PLAN.giantStep * input.policy.threshold)
  const near = withinHorizon(steps)
  yield
  const { kept } = yield* rangeOf({ ...input, keepRules: rules.map(untrimmed) }, near, 0, near.length - 1)
  yield
  return runPruners(input, [...kept, ...newest])
}

export function leavingTokens({ steps, kept, trims }: Range): number {
  return tokensOf(steps) - tokensOf(kept) + savedBy(trims)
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
