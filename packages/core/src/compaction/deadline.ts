import { abortable } from '../base/waiting.js'
import { FoldbackError } from '../model/errors.js'
import type { Patience } from '../seams/llm.js'

/** The longest that one timer can wait. */
export const MAX_TIMER_MS = 2 ** 31 - 1
/** A timer may fire just before the clock has reached its time. */
const TIMER_SLACK_MS = 2

/** When a step of this session that began at `startedAt` stops waiting. */
export function deadlineOf({ maxWaitMs }: { readonly maxWaitMs: number }, startedAt = Date.now()): number {
  return startedAt + maxWaitMs
}

export function isOverdue({ deadline }: Patience): boolean {
  return deadline !== undefined && Date.now() >= deadline
}

function overdue(): FoldbackError {
  return new FoldbackError('model-timeout', 'no summary came in time; raise maxWaitMs, or use a faster model')
}

/**
 * Settles as `work` does, or fails with `model-timeout` at the deadline, even if `work` ignores its signal. After the
 * deadline `work` is not begun.
 */
export async function byDeadline<T>(
  { deadline, signal: given }: Patience,
  work: (signal: AbortSignal | undefined) => T | PromiseLike<T>,
): Promise<T> {
  given?.throwIfAborted()
  if (deadline === undefined) return abortable(work(given), given)
  if (isOverdue({ deadline })) throw overdue()
  const late = new AbortController()
  const timer = setTimeout(() => late.abort(overdue()), Math.min(deadline - Date.now() + TIMER_SLACK_MS, MAX_TIMER_MS))
  const signal = given ? AbortSignal.any([given, late.signal]) : late.signal
  try {
    return await abortable(work(signal), signal)
  } finally {
    clearTimeout(timer)
  }
}
