import { type Context, hasCode } from '#core'

export function isOutage(error: unknown): boolean {
  return hasCode(error, 'database-unavailable', 'database-locked')
}

/** After this long without asking, an outage may well be over. */
const BELIEVED_MS = 5000

/** A log tries for seconds before it gives up. Once one request has waited for that, the others need not. */
export class OutageWatch {
  readonly #ctx: Context
  #error: unknown
  #seenAt = 0
  #probe: Promise<void> | undefined

  constructor(ctx: Context) {
    this.#ctx = ctx
  }

  note(error: unknown): void {
    this.#error = error
    this.#ask()
  }

  /** The error of an outage that is not known to be over. */
  get error(): unknown {
    if (!this.#probe && Date.now() - this.#seenAt > BELIEVED_MS) this.#error = undefined
    if (this.#error) this.#ask()
    return this.#error
  }

  #ask(): void {
    this.#probe ??= this.#tryLog()
      .then(
        () => undefined,
        (error) => (isOutage(error) ? error : undefined),
      )
      .then((error) => {
        this.#error = error
        this.#seenAt = Date.now()
        this.#probe = undefined
      })
  }

  async #tryLog(): Promise<void> {
    await this.#ctx.log.find('any session')
  }
}
