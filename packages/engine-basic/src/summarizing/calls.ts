import {
  callIn,
  type Event,
  FoldbackError,
  isEvent,
  type NewEvent,
  type Projection,
  projected,
  type SessionState,
} from '#core'
import type { Options } from '../deciding/options.js'
import { CALLS, DRAFT } from '../shared/tuning.js'

interface Calls {
  /** When the latest summary calls were sent. */
  readonly times: readonly number[]
  /** How many failed in a row, and how many more replies must pass before the next try. */
  readonly failures: number
  readonly repliesToWait: number
  /** The most steps that a context had served when it was disposed in the middle of a draft. */
  readonly droppedAfter: number
}

const SUMMARY_FAILED = 'engine-basic/summary-failed'
const DRAFT_DROPPED = 'engine-basic/draft-dropped'

export function summaryFailed(reason: string): NewEvent {
  return { type: SUMMARY_FAILED, data: { reason } }
}

export function draftDropped(steps: number): NewEvent {
  return { type: DRAFT_DROPPED, data: { steps } }
}

/** Only a paid summarizer's text has a recipe. A summary taken from a draft tells nothing new of the summarizer. */
function isPaidSummary(event: Event): boolean {
  if (!isEvent(event, 'compaction/draft') && !isEvent(event, 'compaction/summary')) return false
  return event.data.recipe !== undefined && event.data.draft === undefined
}

/** The cap and the back-off are folded from the log, so they hold across workers and restarts. */
export const summaryCalls: Projection<Calls> = {
  name: 'engine-basic/calls',
  version: 2,
  initial: { times: [], failures: 0, repliesToWait: 0, droppedAfter: 0 },
  apply(calls, event) {
    if (callIn(event)) return { ...calls, times: [...calls.times, event.time].slice(-CALLS.maxCount) }
    if (event.type === DRAFT_DROPPED)
      return { ...calls, droppedAfter: Math.max(calls.droppedAfter, Number(Object(event.data).steps) || 0) }
    if (event.type === SUMMARY_FAILED || isPaidSummary(event)) {
      const failures = event.type === SUMMARY_FAILED ? calls.failures + 1 : 0
      return { ...calls, failures, repliesToWait: failures && CALLS.backOff(failures) }
    }
    const isReply = isEvent(event, 'assistant/message') && event.surfaceOp === 'append'
    return isReply && calls.repliesToWait > 0 ? { ...calls, repliesToWait: calls.repliesToWait - 1 } : calls
  },
}

export function backingOff(state: SessionState): boolean {
  return projected(state, summaryCalls).repliesToWait > 0
}

/**
 * Whether a context that has served so many steps is likely to outlive a draft. One that is made for a request is
 * not, so it must have outlived a step, and twice as many as any that threw a draft of this session away.
 */
export function willLast(state: SessionState, steps: number): boolean {
  return steps > Math.min(Math.max(1, 2 * projected(state, summaryCalls).droppedAfter), DRAFT.lastingSteps)
}

export function capReached(state: SessionState, { count, perMs }: Options['maxCalls']): boolean {
  const since = Date.now() - perMs
  return projected(state, summaryCalls).times.filter((time) => time > since).length >= count
}

export function capError({ count, perMs }: Options['maxCalls']): FoldbackError {
  return new FoldbackError('call-cap', `the session has made its ${count} summary calls of the last ${perMs / 1000} s`)
}
