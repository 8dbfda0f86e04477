import { randomUUID } from 'node:crypto'
import type { Draft, Patience, PricedStep, Summary, SummaryRequest } from '#core'
import { checkUnredacted, FoldbackError, settled, withoutReasoningThrough, withPauses } from '#core'
import { classifyOverflow } from '#dialects'
import { stepsCovered } from '../deciding/drafts.js'
import type { PassInput } from '../deciding/pass-input.js'
import { paceOf } from '../deciding/pass-input.js'
import { leavingTokens, type Range } from '../deciding/range.js'
import { emergencyCut } from '../shared/emergency-cut.js'
import { originsOf, tokensOf } from '../shared/steps.js'
import { SUMMARY } from '../shared/tuning.js'
import { indexFor } from './checkpoint.js'
import { type Caller, callSummarizer } from './logged-call.js'

export interface SummaryJob extends Caller, Patience {
  readonly input: PassInput
}

/** Logs a summary that was paid for. If an undo came while it was written, it loses its recipe, so no pass uses it. */
export async function logDraft(job: SummaryJob, draft: Omit<Draft, 'id'>): Promise<string> {
  const id = randomUUID()
  const { session, input, signal } = job
  await session.transact(
    (state) => {
      checkUnredacted({ id: session.id, state }, input.state.head)
      const data = { ...draft, id, ...(state.undoneAt > input.state.head && { recipe: undefined }) }
      return [{ type: 'compaction/draft', data }]
    },
    { signal },
  )
  return id
}

/** As many steps as fit, and at least one. */
function nextPart(steps: readonly PricedStep[], capacity: number): PricedStep[] {
  let used = 0
  const over = steps.findIndex(({ tokens }) => {
    used += tokens
    return used > capacity
  })
  return steps.slice(0, over < 0 ? undefined : Math.max(1, over))
}

/** A step that is too large for one call is shortened, and its placeholders name what the summarizer did not see. */
function nodesOf(
  part: readonly PricedStep[],
  capacity: number,
  { counter, state }: PassInput,
): Pick<SummaryRequest, 'nodes' | 'isPrefix'> {
  const nodes = part.flatMap((step) => step.nodes)
  const excess = tokensOf(part) - capacity
  // To hit the cache, send the nodes as the conversation's next request would, which may be without their thinking.
  const shown = settled(state).nodes.slice(0, nodes.length)
  if (excess <= 0 && nodes.every(({ origin }, position) => origin === shown[position]?.origin))
    return { nodes: shown, isPrefix: true }
  const cuts = new Map(
    emergencyCut(nodes, { wanted: excess, needed: excess }, counter).map(({ origin, message }) => [origin, message]),
  )
  // Providers refuse thinking whose history has changed, and a later or shortened part is such a history.
  return {
    nodes: nodes.map((node) =>
      withoutReasoningThrough({ ...node, message: cuts.get(node.origin) ?? node.message }, state.head),
    ),
  }
}

/** Resumes after the longest part that is logged. With none, it starts from the summaries of the range's checkpoints. */
function resumePoint({ state, recipe }: PassInput, { steps }: Range): { done: number; prior: string | undefined } {
  // Compacting a region can leave more than one checkpoint.
  const summaries = steps.flatMap(
    ({ first: { message } }) => (message.role === 'user' && message.checkpoint?.summary) || [],
  )
  const start = { done: 0, prior: summaries.join('\n\n') || undefined }
  return state.drafts
    .filter((draft) => draft.purpose === 'part' && draft.recipe === recipe)
    .map((draft) => ({ done: stepsCovered(draft, steps), prior: draft.text }))
    .reduce((best, point) => (point.done > best.done && point.done < steps.length ? point : best), start)
}

/** The range's draft, or else a new summary, in as many calls as it takes. Each is logged, and builds on the last. */
export async function summarizeRange(job: SummaryJob, range: Range): Promise<Summary> {
  if (range.draft) {
    const { id, text, summarizer, model, recipe } = range.draft
    return { text, summarizer, model, recipe, draft: id }
  }
  const { input, summarizer, signal, deadline } = job
  const { state, counter, policy, recipe, options } = input
  const { header } = state
  const pace = paceOf(input)
  const index = await withPauses(indexFor(input, range), pace)
  await pace()
  const free = policy.budget - counter.header(header)
  const maxTokens = Math.max(
    1,
    Math.floor(Math.min(policy.maxSummary, free / 2, summarizer.free ? leavingTokens(range) / 2 : free)),
  )
  let limit = summarizer.capacity?.(header, maxTokens) ?? Number.POSITIVE_INFINITY
  let { done, prior } = resumePoint(input, range)

  for (let overflows = 0; ; ) {
    const capacity = limit - counter.text([index, prior, options.focus].join('\n'))
    if (capacity < SUMMARY.minPartTokens)
      throw new FoldbackError('bad-summary', "the summarizer's window has no room for messages")
    const part = nextPart(range.steps.slice(done), capacity)
    const request = {
      header,
      ...nodesOf(part, capacity, input),
      prior,
      index,
      focus: options.focus,
      maxTokens,
      counter,
      signal,
      deadline,
    }
    try {
      const { text, model, usage } = await callSummarizer(job, request)
      if (typeof text !== 'string' || !text.trim()) throw new FoldbackError('bad-summary', 'the summary was empty')
      const summary = { text, model, usage, summarizer: summarizer.name, ...(!summarizer.free && { recipe }) }
      done += part.length
      if (done === range.steps.length) return summary
      await logDraft(job, { ...summary, purpose: 'part', covers: originsOf(range.steps.slice(0, done)) })
      prior = text
    } catch (error) {
      if (!classifyOverflow(error) || ++overflows > SUMMARY.maxOverflows) throw error
      limit -= capacity - Math.min(capacity, tokensOf(part)) / 2
    }
  }
}
