import { type Abortable, abortable, FoldbackError, sleep } from '#core'
import { classifyOverflow } from '#dialects'

const FIRST_WAIT_MS = 500
const LONGEST_WAIT_MS = 8000
const PASSING_STATUSES = [408, 409, 429]

export interface Patience extends Abortable {
  /** For the whole call, with its retries and the waits between them. */
  readonly timeoutMs: number
  readonly maxRetries: number
}

/** The official SDKs say `status` and `headers`; the AI SDK says `statusCode` and `responseHeaders`. */
function responseOf(error: unknown): { status: number | undefined; headers: Headers } {
  const { status, statusCode, headers, responseHeaders } = Object(error)
  return { status: status ?? statusCode, headers: new Headers(headers ?? responseHeaders) }
}

/** Whether waiting may cure it. An empty account and a request that is too large also come as a 429. */
function mayPass(error: unknown): boolean {
  const { status } = responseOf(error)
  const { isRetryable, error: body, responseBody, constructor: kind } = Object(error)
  if (status === undefined) return isRetryable === true || kind?.name.startsWith('APIConnection')
  if (JSON.stringify([body, responseBody]).includes('insufficient_quota') || classifyOverflow(error)) return false
  return status >= 500 || PASSING_STATUSES.includes(status)
}

/** As long as the provider asks, in any of the three ways to ask; or else twice as long each time, with jitter. */
function waitBefore(retry: number, error: unknown): number {
  const { headers } = responseOf(error)
  const after = headers.get('retry-after') ?? ''
  const asked = [
    Number.parseFloat(headers.get('retry-after-ms') ?? ''),
    Number.parseFloat(after) * 1000,
    Date.parse(after) - Date.now(),
  ].find((ms) => ms >= 0)
  return asked ?? Math.min(LONGEST_WAIT_MS, FIRST_WAIT_MS * 2 ** retry) * (1 - Math.random() / 4)
}

/**
 * Calls a model until it answers, or fails for good. The SDKs' own retries are turned off for this: OpenAI's waits
 * cannot be cancelled, none of them has a deadline for the whole call, and all retry what can never pass.
 */
export async function withRetries<Result>(
  call: (signal: AbortSignal) => PromiseLike<Result>,
  { timeoutMs, maxRetries, signal: cancelled }: Patience,
): Promise<Result> {
  const deadline = performance.now() + timeoutMs
  const late = new AbortController()
  const what = `the model did not answer within ${timeoutMs} ms; raise timeoutMs, or use a faster model`
  const timer = setTimeout(() => late.abort(new FoldbackError('model-timeout', what)), timeoutMs)
  const signal = AbortSignal.any(cancelled ? [cancelled, late.signal] : [late.signal])
  try {
    for (let retry = 0; ; retry++) {
      signal.throwIfAborted()
      try {
        return await abortable(call(signal), signal)
      } catch (error) {
        if (signal.aborted || retry >= maxRetries || !mayPass(error)) throw error
        const wait = waitBefore(retry, error)
        if (performance.now() + wait >= deadline) throw error
        await sleep(wait, signal)
      }
    }
  } finally {
    clearTimeout(timer)
  }
}
