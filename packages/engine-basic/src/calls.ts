import { type Event, FoldbackError, isEvent, type NewEvent, type Projection, projected, type SessionState } from '#core'
import type { Options } from './options.js'

interface Calls {
  /** When the latest summary calls ended. */
  readonly times: readonly number[]
  /** How many failed in a row, and how many more replies must pass before the next try. */
  readonly failures: number
  readonly repliesToWait: number
}

const SUMMARY_FAILED = 'engine-basic/summary-failed'
const MAX_TIMES = 1000
const MAX_REPLIES_TO_WAIT = 32

export function summaryFailed(reason: string): NewEvent {
  return { type: SUMMARY_FAILED, data: { reason } }
}

function isPaidFor(event: Event): boolean {
  if (!isEvent(event, 'compaction/draft') && !isEvent(event, 'compaction/summary')) return false
  return event.data.recipe !== undefined && event.data.draft === undefined
}

/** The cap and the back-off are folded from the log, so they hold across workers and restarts. */
export const summaryCalls: Projection<Calls> = {
  name: 'engine-basic/calls',
  version: 1,
  initial: { times: [], failures: 0, repliesToWait: 0 },
  apply(calls, event) {
    if (event.type === SUMMARY_FAILED || isPaidFor(event)) {
      const failures = event.type === SUMMARY_FAILED ? calls.failures + 1 : 0
      const repliesToWait = failures && Math.min(2 ** (failures + 1), MAX_REPLIES_TO_WAIT)
      return { times: [...calls.times, event.time].slice(-MAX_TIMES), failures, repliesToWait }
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
