import { Observable, type Observer, type Operator, Subscriber, type Subscription } from 'rxjs'

type Handler<T> = ((value: T) => unknown) | null | undefined

/** rxjs rethrows a subscriber's error on a timer, which ends the process. This one reports it instead, also after `pipe`. */
export class GuardedObservable<T> extends Observable<T> {
  readonly #report: (error: unknown) => void

  constructor(source: Observable<T>, report: (error: unknown) => void) {
    super((subscriber) => source.subscribe(subscriber))
    this.#report = report
  }

  override lift<R>(operator?: Operator<T, R>): Observable<R> {
    return new GuardedObservable(super.lift(operator), this.#report)
  }

  override subscribe(
    first?: Partial<Observer<T>> | Handler<T>,
    error?: Handler<unknown>,
    complete?: (() => void) | null,
  ): Subscription {
    if (first instanceof Subscriber) return super.subscribe(first)
    const observer = typeof first === 'object' && first ? first : { next: first, error, complete }
    return super.subscribe({
      next: (value) => this.#guard(() => observer.next?.(value)),
      error: (cause) => this.#guard(() => (observer.error ? observer.error(cause) : this.#report(cause))),
      complete: () => this.#guard(() => observer.complete?.()),
    })
  }

  #guard(handle: () => unknown): void {
    new Promise((resolve) => resolve(handle())).catch(this.#report)
  }
}
