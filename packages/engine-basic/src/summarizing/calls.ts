import { type Event, FoldbackError, isEvent, type NewEvent, type Projection, projected, type SessionState } from '#core'
import type { Options } from '../deciding/options.js'
import { CALLS } from '../shared/tuning.js'

interface Calls {
  /** When the latest summary calls ended. */
  readonly times: readonly number[]
  /** How many failed in a row, and how many more replies must pass before the next try. */
  readonly failures: number
  readonly repliesToWait: number
}

const SUMMARY_FAILED = 'engine-basic/summary-failed'

export function summaryFailed(reason: string): NewEvent {
  return { type: SUMMARY_FAILED, data: { reason } }
}

/** Only a paid summarizer's text has a recipe. A summary taken from a draft was counted with that draft. */
function isBilledSummary(event: Event): boolean {
  if (!isEvent(event, 'compaction/draft') && !isEvent(event, 'compaction/summary')) return false
  return event.data.recipe !== undefined && event.data.draft === undefined
}

/** The cap and the back-off are folded from the log, so they hold across workers and restarts. */
export const summaryCalls: Projection<Calls> = {
  name: 'engine-basic/calls',
  version: 1,
  initial: { times: [], failures: 0, repliesToWait: 0 },
  apply(calls, event) {
    if (event.type === SUMMARY_FAILED || isBilledSummary(event)) {
      const failures = event.type === SUMMARY_FAILED ? calls.failures + 1 : 0
      const repliesToWait = failures && CALLS.backOff(failures)
      return { times: [...calls.times, event.time].slice(-CALLS.maxCount), failures, repliesToWait }
    }
    const isReply = isEvent(event, 'assistant/message') && event.surfaceOp === 'append'
    return isReply && calls.repliesToWait > 0 ? { ...calls, repliesToWait: calls.repliesToWait - 1 } : calls
  },
}

export function backingOff(state: SessionState): boolean {
  return projected(state, summaryCalls).repliesToWait > 0
}

export function capReached(state: SessionState, { count, perMs }: Options['maxCalls']): boolean {
  const since = Date.now() - perMs
  return projected(state, summaryCalls).times.filter((time) => time > since).length >= count
}

export function capError({ count, perMs }: Options['maxCalls']): FoldbackError {
  return new FoldbackError('call-cap', `the session has made its ${count} summary calls of the last ${perMs / 1000} s`)
}
