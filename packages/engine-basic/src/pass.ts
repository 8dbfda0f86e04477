import {
  afterChange,
  type Bracket,
  type Change,
  type Decision,
  type Explanation,
  effectivePrunes,
  FoldbackError,
  hasCode,
  messageOf,
  offload,
  type Prune,
  plural,
  respectingHolds,
  type Summarizer,
} from '#core'
import { summaryFailed } from './calls.js'
import { buildCarrier } from './carrier.js'
import { checkpointOf } from './checkpoint.js'
import { emergencyCut } from './emergency-cut.js'
import { type Plan, prunesOf, prunesPay, type Range } from './plan.js'
import { spanOf } from './select-range.js'
import { ceilingOf, mustShrink, type Situation, shortenable, sizeAfter, sizeNow } from './situation.js'
import { type SummaryJob, summarizeRange, summaryOf } from './summarize-range.js'

/** An emergency cut leaves this share of the room for messages in use, so that the next step needs no other. */
const SHARE_AFTER_CUT = 0.7

type SummaryPlan = Extract<Plan, { kind: 'summarize' }>
type Explained = Explanation & { readonly change: Change }

function pruned(prunes: readonly Prune[]): Explained {
  return { change: { prunes }, code: 'pruned', reason: `pruned ${plural(prunes.length, 'message')}` }
}

export async function summarized(
  job: SummaryJob,
  range: Range,
  prunes: readonly Prune[],
  ref: string,
): Promise<Explained> {
  const summary = range.draft ? summaryOf(range.draft) : await summarizeRange(job, range)
  const { ledger, ...checkpoint } = checkpointOf(job.situation, range, summary, ref)
  const change = { checkpoint, prunes: [...prunes, ...(range.trims ?? [])] }
  const shortened = effectivePrunes(job.situation.state, change).length
  const parts = [
    `summarized ${plural(range.steps.length - range.kept.length, 'step')} (${summary.model ?? summary.summarizer})`,
    range.kept.length > 0 && `kept ${range.kept.length} whole`,
    shortened > 0 && `pruned ${plural(shortened, 'message')}`,
    ledger.reread.length > 0 &&
      `the agent read again ${plural(ledger.reread.length, 'file')} that the last pass removed`,
  ]
  return { change, code: 'summarized', reason: parts.filter(Boolean).join(', ') }
}

function withoutMedia(situation: Situation, change: Change): Prune[] {
  return shortenable(situation, afterChange(situation.state, change)).flatMap((node) => {
    const message = offload(node, { media: true })
    return message ? [{ origin: node.origin, message, strategy: 'drop-media' }] : []
  })
}

/** The change, with whatever more it takes for the request to be sent: the pruners on everything, then an emergency cut. */
function madeToFit(situation: Situation, planned: Explained): Decision {
  const { state, counter, overflow, policy } = situation
  const ceiling = ceilingOf(situation)
  let { change } = planned
  const add = (prunes: readonly Prune[]): void => {
    change = { ...change, prunes: [...(change.prunes ?? []), ...prunes] }
  }
  if (overflow?.kind === 'bytes') add(withoutMedia(situation, change))
  if (sizeAfter(situation, change) > ceiling) add(prunesOf(situation, []))
  const size = sizeAfter(situation, change)
  if (size > ceiling) {
    const fixed = counter.header(state.header)
    const amounts = { wanted: size - fixed - SHARE_AFTER_CUT * (ceiling - fixed), needed: size - policy.budget }
    add(emergencyCut(shortenable(situation, afterChange(state, change)), amounts, counter))
  }
  if (change === planned.change && (change.checkpoint || change.prunes?.length)) return planned

  const after = sizeAfter(situation, change)
  const count = effectivePrunes(state, change).length
  if (after > policy.budget || (!change.checkpoint && count === 0) || (after >= sizeNow(situation) && !overflow)) {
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

export function pruneDecision(situation: Situation, prunes: readonly Prune[]): Decision {
  return madeToFit(situation, pruned(prunes))
}

/** True if the request would not fit even with a summary of no words, so that none is worth paying for. */
export function isHopeless(situation: Situation, { range, prunes }: SummaryPlan): boolean {
  const { state, policy, options } = situation
  const span = spanOf(range.steps, range.kept)
  if (!span || sizeNow(situation) <= policy.budget) return false
  const checkpoint = {
    span: respectingHolds(state, span, options),
    message: buildCarrier({ summary: '' }),
    summary: { text: '', summarizer: '' },
  }
  const change = { checkpoint, prunes }
  return (
    sizeAfter(situation, change) > policy.budget && 'outcome' in madeToFit(situation, { ...pruned(prunes), change })
  )
}

/** Runs a plan's summary inside its bracket. If that fails: the pruning alone, or, if it must be, the `fallback`. */
export async function runSummary(
  job: SummaryJob & { fallback: Summarizer },
  { range, prunes }: SummaryPlan,
  { ref, signal }: Bracket,
): Promise<Decision> {
  const { situation, session, summarizer, fallback } = job
  let failure: string
  try {
    const decision = madeToFit(situation, await summarized({ ...job, signal }, range, prunes, ref))
    if ('change' in decision) return decision
    throw new FoldbackError('bad-summary', 'the request does not fit with it')
  } catch (error) {
    signal.throwIfAborted()
    failure = `the summary failed: ${messageOf(error)}`
    if (!summarizer.free && !hasCode(error, 'call-cap'))
      await session.append(summaryFailed(messageOf(error)), { signal })
  }

  const pruning = { change: { prunes }, code: 'summary-failed', reason: `${failure}; ${pruned(prunes).reason}` }
  if (!mustShrink(situation)) {
    return prunes.length > 0 && prunesPay(situation, prunes)
      ? pruning
      : { outcome: 'failed', code: 'summary-failed', reason: failure }
  }
  if (sizeAfter(situation, pruning.change) <= ceilingOf(situation) && prunes.length > 0)
    return madeToFit(situation, pruning)
  try {
    const instead = await summarized(
      { session, situation, summarizer: fallback, signal },
      { ...range, draft: undefined },
      prunes,
      ref,
    )
    return madeToFit(situation, { ...instead, reason: `${failure}; ${instead.reason}` })
  } catch (error) {
    if (!hasCode(error, 'bad-summary')) throw error
    return madeToFit(situation, pruning)
  }
}
