import {
  afterChange,
  type Bracket,
  type Change,
  type Decision,
  type Explanation,
  effectivePrunes,
  FoldbackError,
  hasCode,
  isOverdue,
  memoize,
  messageOf,
  type Prune,
  plural,
  respectingHolds,
  type Summarizer,
  withPauses,
} from '#core'
import {
  ceilingOf,
  mustShrink,
  overflowOf,
  type PassInput,
  paceOf,
  shortenable,
  sizeAfter,
  sizeNow,
} from '../deciding/pass-input.js'
import { type Plan, prunesPayOff } from '../deciding/plan.js'
import { runPruners } from '../deciding/pruning.js'
import type { Range } from '../deciding/range.js'
import { shedMediaTokens } from '../deciding/shed-media.js'
import { emergencyCut } from '../shared/emergency-cut.js'
import { originsOf, spanOf } from '../shared/steps.js'
import { EMERGENCY_CUT, MEDIA } from '../shared/tuning.js'
import { summaryFailed } from '../summarizing/calls.js'
import { buildCarrier } from '../summarizing/carrier.js'
import { checkpointOf } from '../summarizing/checkpoint.js'
import { type SummaryJob, summarizeRange } from '../summarizing/summarize-range.js'

type SummaryPlan = Extract<Plan, { kind: 'summarize' }>
type ExplainedChange = Explanation & { readonly change: Change }

function pruned(prunes: readonly Prune[]): ExplainedChange {
  return { change: { prunes }, code: 'pruned', reason: `pruned ${plural(prunes.length, 'message')}` }
}

export async function summarized(
  job: SummaryJob,
  range: Range,
  prunes: readonly Prune[],
  ref: string,
): Promise<ExplainedChange> {
  const pace = paceOf(job.input)
  const summary = await summarizeRange(job, range)
  const { ledger, ...checkpoint } = await withPauses(checkpointOf(job.input, range, summary, ref), pace)
  await pace()
  const kept = new Set(originsOf(range.kept))
  const change = { checkpoint, prunes: [...prunes.filter(({ origin }) => !kept.has(origin)), ...(range.trims ?? [])] }
  const shortened = effectivePrunes(job.input.state, change).length
  const parts = [
    `summarized ${plural(range.steps.length - range.kept.length, 'step')} (${summary.model ?? summary.summarizer})`,
    range.kept.length > 0 && `kept ${range.kept.length}`,
    shortened > 0 && `pruned ${plural(shortened, 'message')}`,
    ledger.reread.length > 0 &&
      `the agent read again ${plural(ledger.reread.length, 'file')} that the last pass removed`,
  ]
  return { change, code: 'summarized', reason: parts.filter(Boolean).join(', ') }
}

/** Adds to a change until the request fits: the pruners with no step spared, the oldest media, an emergency cut. */
function ensureFits(input: PassInput, planned: ExplainedChange): Decision {
  const { state, counter, policy } = input
  const overflow = overflowOf(input)
  const ceiling = ceilingOf(input)
  const sizeWith = memoize((made: Change) => sizeAfter(input, made))
  let { change } = planned
  const add = (prunes: readonly Prune[]): void => {
    change = { ...change, prunes: [...(change.prunes ?? []), ...prunes] }
  }
  if (sizeWith(change) > ceiling) add(runPruners(input, []))
  const fixed = counter.header(state.header)
  const excess = (): { wanted: number; needed: number } => {
    const size = sizeWith(change)
    return { wanted: size - fixed - EMERGENCY_CUT.shareAfter * (ceiling - fixed), needed: size - policy.budget }
  }
  if (sizeWith(change) > ceiling) {
    const needed = sizeWith(change) - ceiling + MEDIA.markerTokens
    add(shedMediaTokens(input, afterChange(state, change), { ...excess(), needed, room: ceiling - fixed }))
  }
  if (sizeWith(change) > ceiling) add(emergencyCut(shortenable(input, afterChange(state, change)), excess(), counter))
  if (change === planned.change && (change.checkpoint || change.prunes?.length)) return planned

  const after = sizeWith(change)
  const count = effectivePrunes(state, change).length
  if (after > policy.budget || (!change.checkpoint && count === 0) || (after >= sizeNow(input) && !overflow)) {
    return {
      outcome: 'skipped',
      code: 'cannot-shrink',
      reason: 'what is left is the header, pinned messages and placeholders',
    }
  }
  const cut = `${plural(count, 'message')} had to be shortened for the request to fit`
  return {
    change,
    code: planned.change.checkpoint ? planned.code : 'cut',
    reason: planned.change.checkpoint || planned.code !== 'pruned' ? `${planned.reason}; ${cut}` : cut,
  }
}

export function pruneDecision(input: PassInput, prunes: readonly Prune[]): Decision {
  return ensureFits(input, pruned(prunes))
}

/** True if the request would not fit even with a summary of no words, so that none is worth paying for. */
export function isHopeless(input: PassInput, { range, prunes }: SummaryPlan): boolean {
  const { state, policy, options } = input
  const span = spanOf(range.steps, range.kept)
  if (!span || sizeNow(input) <= policy.budget) return false
  const checkpoint = {
    span: respectingHolds(state, span, options),
    message: buildCarrier({ summary: '' }),
    summary: { text: '', summarizer: '' },
  }
  const change = { checkpoint, prunes }
  return sizeAfter(input, change) > policy.budget && 'outcome' in ensureFits(input, { ...pruned(prunes), change })
}

/** Runs a plan's summary inside its bracket. If that fails it only prunes, or uses `fallback` if pruning is not enough. */
export async function runSummary(
  job: SummaryJob & { fallback: Summarizer },
  { range, prunes }: SummaryPlan,
  { ref, signal }: Bracket,
): Promise<Decision> {
  const { input, session, summarizer, fallback } = job
  const wasOverdue = isOverdue(job)
  let failure: string
  try {
    const pace = paceOf(job.input)
    const decision = ensureFits(input, await summarized({ ...job, signal }, range, prunes, ref))
    await pace()
    if ('change' in decision) return decision
    throw new FoldbackError('bad-summary', 'the request does not fit with it')
  } catch (error) {
    signal.throwIfAborted()
    failure = `the summary failed: ${messageOf(error)}`
    if (!summarizer.free && !wasOverdue && !hasCode(error, 'call-cap'))
      await session.append(summaryFailed(messageOf(error)), { signal })
  }

  const pruning = { change: { prunes }, code: 'summary-failed', reason: `${failure}; ${pruned(prunes).reason}` }
  // A step that has waited all its time gets a smaller request, so that the next need not wait again.
  if (!mustShrink(input) && !isOverdue(job)) {
    return prunes.length > 0 && prunesPayOff(input, prunes)
      ? pruning
      : { outcome: 'failed', code: 'summary-failed', reason: failure }
  }
  if (mustShrink(input) && sizeAfter(input, pruning.change) <= ceilingOf(input) && prunes.length > 0)
    return ensureFits(input, pruning)
  try {
    const instead = await summarized(
      { session, input, purpose: 'pass', summarizer: fallback, signal },
      { ...range, draft: undefined },
      prunes,
      ref,
    )
    return ensureFits(input, { ...instead, reason: `${failure}; ${instead.reason}` })
  } catch (error) {
    if (!hasCode(error, 'bad-summary')) throw error
    return ensureFits(input, pruning)
  }
}
