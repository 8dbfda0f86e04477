import { defer, firstValueFrom, retry } from 'rxjs'
import { type Abortable, abortable, FoldbackError, sleep } from '#core'
import { classifyOverflow } from '#dialects'

const FIRST_WAIT_MS = 500
const LONGEST_WAIT_MS = 8000
const TRANSIENT_STATUSES = [408, 409, 429]

export interface RetryLimits extends Abortable {
  /** For the whole call, with its retries and the waits between them. */
  readonly timeoutMs: number
  readonly maxRetries: number
}

/** The official SDKs say `status` and `headers`; the AI SDK says `statusCode` and `responseHeaders`. */
function responseOf(error: unknown): { status: number | undefined; headers: Headers } {
  const { status, statusCode, headers, responseHeaders } = Object(error)
  return { status: status ?? statusCode, headers: new Headers(headers ?? responseHeaders) }
}

/** Whether the same call may succeed later. A 429 for an empty account or for too large a request will not. */
function isTransient(error: unknown): boolean {
  const { status } = responseOf(error)
  const { isRetryable, error: body, responseBody, constructor: kind } = Object(error)
  if (status === undefined) return isRetryable === true || kind?.name.startsWith('APIConnection')
  if (JSON.stringify([body, responseBody]).includes('insufficient_quota') || classifyOverflow(error)) return false
  return status >= 500 || TRANSIENT_STATUSES.includes(status)
}

/** The wait that the provider's `retry-after` headers ask for, or else exponential back-off with jitter. */
function waitAfter(failures: number, error: unknown): number {
  const { headers } = responseOf(error)
  const after = headers.get('retry-after') ?? ''
  const asked = [
    Number.parseFloat(headers.get('retry-after-ms') ?? ''),
    Number.parseFloat(after) * 1000,
    Date.parse(after) - Date.now(),
  ].find((ms) => ms >= 0)
  return asked ?? Math.min(LONGEST_WAIT_MS, FIRST_WAIT_MS * 2 ** (failures - 1)) * (1 - Math.random() / 4)
}

/**
 * Calls a model until it answers, or fails for good. The SDKs' own retries are turned off for this: OpenAI's waits
 * cannot be cancelled, none of them has a deadline for the whole call, and all retry calls that can never succeed.
 */
export async function withRetries<Result>(
  call: (signal: AbortSignal) => PromiseLike<Result>,
  { timeoutMs, maxRetries, signal: cancelled }: RetryLimits,
): Promise<Result> {
  const deadline = performance.now() + timeoutMs
  const late = new AbortController()
  const what = `the model did not answer within ${timeoutMs} ms; raise timeoutMs, or use a faster model`
  const timer = setTimeout(() => late.abort(new FoldbackError('model-timeout', what)), timeoutMs)
  const signal = AbortSignal.any(cancelled ? [cancelled, late.signal] : [late.signal])
  const attempt = defer(() => {
    signal.throwIfAborted()
    return abortable(call(signal), signal)
  })
  const delay = async (error: unknown, failures: number): Promise<void> => {
    if (signal.aborted || !isTransient(error)) throw error
    const wait = waitAfter(failures, error)
    if (performance.now() + wait >= deadline) throw error
    return sleep(wait, signal)
  }
  return firstValueFrom(attempt.pipe(retry({ count: maxRetries, delay }))).finally(() => clearTimeout(timer))
}
