import { setImmediate, setTimeout } from 'node:timers/promises'

/** Settles as `work` does, or with the signal's reason as soon as it aborts, even if `work` ignores it. */
export function abortable<T>(work: T | PromiseLike<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return Promise.resolve(work)
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason)
    if (signal.aborted) abort()
    signal.addEventListener('abort', abort, { once: true })
    Promise.resolve(work)
      .then(resolve, reject)
      .finally(() => signal.removeEventListener('abort', abort))
  })
}

export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return abortable(setTimeout(ms, undefined, { signal }), signal)
}

/** Runs jobs one at a time, in the order in which they came. */
export class Queue {
  #last: Promise<unknown> = Promise.resolve()

  run<T>(job: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const result = this.#last.then(() => {
      signal?.throwIfAborted()
      return job()
    })
    // Not the result itself, which may hold a whole request and its credential.
    const forget = (): void => undefined
    this.#last = result.then(forget, forget)
    return abortable(result, signal)
  }
}

export interface Abortable {
  signal?: AbortSignal | undefined
}

/** Runs every job in turn, then throws the first failure. */
export async function runAll(jobs: readonly (() => unknown)[]): Promise<void> {
  const failures: unknown[] = []
  for (const job of jobs) {
    try {
      await job()
    } catch (error) {
      failures.push(error)
    }
  }
  if (failures.length > 0) throw failures[0]
}

/** What `work` gives, or undefined if it fails. */
export function unlessFailed<T>(work: Promise<T>): Promise<T | undefined> {
  return work.catch(() => undefined)
}

const TURN_MS = 8

export type Pace = () => Promise<void> | undefined

/** For work of the usual size. A pause depends on the clock, and the order of a step and a draft should not. */
export const NO_PAUSES: Pace = () => undefined

/**
 * For a long job that shares its thread with other sessions. Await the result between small pieces of the job: it gives
 * the event loop a turn whenever the job has run for a few milliseconds, counted from `startedAt`.
 */
export function pacer(signal?: AbortSignal, startedAt: number = performance.now()): Pace {
  let since = startedAt
  async function pause(): Promise<void> {
    // After an I/O callback the first comes before any timer or other I/O, so only the second gives them a turn.
    await setImmediate()
    await setImmediate()
    signal?.throwIfAborted()
    since = performance.now()
  }
  return () => (performance.now() - since < TURN_MS ? undefined : pause())
}

/** `items.map`, with pauses for the event loop. */
export async function mapPaced<Item, Result>(
  items: readonly Item[],
  map: (item: Item, index: number) => Result,
  pace: Pace,
): Promise<Result[]> {
  const results: Result[] = []
  for (const item of items) {
    results.push(map(item, results.length))
    const pause = pace()
    if (pause) await pause
  }
  return results
}

/** Work that yields between its stages, so that its caller chooses whether to pause there. */
export type Stages<Result> = Generator<undefined, Result>

export function atOnce<Result>(stages: Stages<Result>): Result {
  for (;;) {
    const { done, value } = stages.next()
    if (done) return value
  }
}

export async function withPauses<Result>(stages: Stages<Result>, pace: Pace): Promise<Result> {
  for (;;) {
    await pace()
    const { done, value } = stages.next()
    if (done) return value
  }
}
