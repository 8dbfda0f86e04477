import { randomUUID } from 'node:crypto'
import {
  type Abortable,
  abortable,
  belowWatermark,
  type Draft,
  FoldbackError,
  type Node,
  type PricedStep,
  type Session,
  type Summarizer,
  type Summary,
  settled,
} from '#core'
import { classifyOverflow } from '#dialects'
import { indexOf } from './checkpoint.js'
import { emergencyCut } from './emergency-cut.js'
import { leavingTokens, type Range, stepsCovered } from './plan.js'
import { tokensOf } from './select-range.js'
import type { Situation } from './situation.js'

const MAX_OVERFLOWS = 4
/** A summarizer that takes less than this at a time would need more calls than the summary is worth. */
const MIN_PART_TOKENS = 200

export interface SummaryJob extends Abortable {
  readonly session: Session
  readonly situation: Situation
  readonly summarizer: Summarizer
  /** Runs before each call, and throws if no more may be made. */
  beforeCall?(): void
}

export function originsOf(steps: readonly PricedStep[]): number[] {
  return steps.flatMap(({ nodes }) => nodes.map(({ origin }) => origin))
}

export function summaryOf({ id, text, summarizer, model, recipe }: Draft): Summary {
  return { text, summarizer, model, recipe, draft: id }
}

/** Logs text that has been paid for. It is void if the surface it was written for has been replaced or reverted. */
export async function logDraft(job: SummaryJob, draft: Omit<Draft, 'id'>): Promise<string> {
  const id = randomUUID()
  const { session, situation, signal } = job
  await session.transact(
    ({ undoneAt }) => [
      {
        type: 'compaction/draft',
        data: { ...draft, id, ...(undoneAt > situation.state.head && { recipe: undefined }) },
      },
    ],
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
function nodesOf(part: readonly PricedStep[], capacity: number, { counter, state }: Situation): Node[] {
  const nodes = part.flatMap((step) => step.nodes)
  const excess = tokensOf(part) - capacity
  // As the conversation's next request would show them, which may be without their thinking.
  const shown = settled(state).nodes.slice(0, nodes.length)
  if (excess <= 0 && nodes.every(({ origin }, position) => origin === shown[position]?.origin)) return shown
  const cuts = new Map(
    emergencyCut(nodes, { wanted: excess, needed: excess }, counter).map(({ origin, message }) => [origin, message]),
  )
  // This is not the history that the model thought about, so its thinking would be refused.
  return nodes.map((node) => belowWatermark({ ...node, message: cuts.get(node.origin) ?? node.message }, state.head))
}

/** Where to begin: after the most that logged parts already cover, or else at the start, from the range's checkpoints. */
function resumePoint({ state, recipe }: Situation, { steps }: Range): { done: number; prior: string | undefined } {
  // Compacting a region can leave more than one.
  const summaries = steps.flatMap(
    ({ first: { message } }) => (message.role === 'user' && message.checkpoint?.summary) || [],
  )
  const start = { done: 0, prior: summaries.join('\n\n') || undefined }
  return state.drafts
    .filter((draft) => draft.purpose === 'part' && draft.recipe === recipe)
    .map((draft) => ({ done: stepsCovered(draft, steps), prior: draft.text }))
    .reduce((best, point) => (point.done > best.done && point.done < steps.length ? point : best), start)
}

/** Summarizes a range in as many calls as the summarizer needs, each building on the one before and each logged. */
export async function summarizeRange(job: SummaryJob, range: Range): Promise<Summary> {
  const { situation, summarizer, signal } = job
  const { state, counter, policy, recipe, options } = situation
  const { header } = state
  const { index } = indexOf(situation, range)
  const free = policy.budget - counter.header(header)
  const maxTokens = Math.max(
    1,
    Math.floor(Math.min(policy.maxSummary, free / 2, summarizer.free ? leavingTokens(range) / 2 : free)),
  )
  let limit = summarizer.capacity?.(header, maxTokens) ?? Number.POSITIVE_INFINITY
  let { done, prior } = resumePoint(situation, range)

  for (let overflows = 0; ; ) {
    const capacity = limit - counter.text([index, prior, options.focus].join('\n'))
    if (capacity < MIN_PART_TOKENS)
      throw new FoldbackError('bad-summary', "the summarizer's window has no room for messages")
    const part = nextPart(range.steps.slice(done), capacity)
    const request = {
      header,
      nodes: nodesOf(part, capacity, situation),
      prior,
      index,
      focus: options.focus,
      maxTokens,
      counter,
      signal,
    }
    job.beforeCall?.()
    try {
      const { text, model, usage } = await abortable(summarizer.summarize(request), signal)
      if (typeof text !== 'string' || !text.trim()) throw new FoldbackError('bad-summary', 'the summary was empty')
      const summary = { text, model, usage, summarizer: summarizer.name, ...(!summarizer.free && { recipe }) }
      done += part.length
      if (done === range.steps.length) return summary
      await logDraft(job, { ...summary, purpose: 'part', covers: originsOf(range.steps.slice(0, done)) })
      prior = text
    } catch (error) {
      if (!classifyOverflow(error) || ++overflows > MAX_OVERFLOWS) throw error
      limit -= capacity - Math.min(capacity, tokensOf(part)) / 2
    }
  }
}
