import type { Logger } from 'pino'
import { defer, filter, type Observable, Subject, startWith } from 'rxjs'
import { GuardedObservable } from '../base/guarded-observable.js'
import { kindOf } from '../model/errors.js'

/** A step, and so a user, starts or stops waiting for something other than the model's reply. */
export interface Waiting {
  readonly type: 'start' | 'stop'
  /** The same on a start and its stop. */
  readonly id: number
  readonly session: string
  readonly tenant?: string | undefined
  /** For a pass of its own, for a summary that is being drafted, or for the pass of whoever holds the lock. */
  readonly why: 'pass' | 'draft' | 'lock'
  /** What began the pass. */
  readonly trigger?: string | undefined
  /** On a stop: how long the wait was. */
  readonly ms?: number | undefined
}

let lastId = 0

/** The waits that are under way in a context. Every start that is told is followed by its stop. */
export class Waits {
  readonly #logger: Logger
  readonly #changes = new Subject<Waiting>()
  readonly #open = new Map<Waiting, () => void>()

  constructor(closed: AbortSignal, logger: Logger) {
    this.#logger = logger
    closed.addEventListener('abort', () => {
      for (const stop of this.#open.values()) stop()
      this.#changes.complete()
    })
  }

  /** One tenant's, or everyone's. A new subscriber is first told of those that have started and not stopped. */
  of(tenant: string | undefined): Observable<Waiting> {
    const all = defer(() => this.#changes.pipe(startWith(...this.#open.keys())))
    return new GuardedObservable(all.pipe(filter((wait) => tenant === undefined || wait.tenant === tenant)), (error) =>
      this.#logger.warn({ error: kindOf(error) }, 'a subscriber of waiting$ failed'),
    )
  }

  /** Returns the function that stops it. */
  start(what: Omit<Waiting, 'type' | 'id' | 'ms'>): () => void {
    const start: Waiting = { type: 'start', id: ++lastId, ...what }
    const startedAt = performance.now()
    const stop = (): void => {
      if (this.#open.delete(start)) this.#changes.next({ ...start, type: 'stop', ms: performance.now() - startedAt })
    }
    this.#open.set(start, stop)
    this.#changes.next(start)
    return stop
  }
}
