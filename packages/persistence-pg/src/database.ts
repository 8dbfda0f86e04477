import type { Logger } from 'pino'
import { type Abortable, abortable, FoldbackError, sleep } from '#core'
import type { Backend, Connection } from './backend.js'
import { codeOf, isTransient, needsNewConnections, typedError, within } from './faults.js'
import type { Send } from './migrations/migration.js'
import { migrate, schemaVersion } from './migrations.js'
import { inSchema, type Statements, statementsIn } from './statements.js'

const FIRST_PAUSE_MS = 20
const LONGEST_PAUSE_MS = 1000

type Work<T> = (link: Link, retried: boolean) => PromiseLike<T>
type Link = Connection & { readonly statements: Statements }

/** Runs statements on a backend: it connects when first needed, tries again after a fault, and types the errors. */
export class Database {
  readonly #logger: Logger
  readonly #closed = new AbortController()
  #connection: Promise<Link> | undefined
  #disconnected: Promise<unknown> = Promise.resolve()
  #running = 0
  #idleTimer: NodeJS.Timeout | undefined
  #migrated = false

  constructor(
    readonly backend: Backend,
    readonly schema: string,
    logger: Logger,
  ) {
    this.#logger = logger
  }

  /** Whether our tables exist. It creates nothing, but brings old tables up to date. */
  async exists(options?: Abortable): Promise<boolean> {
    options?.signal?.throwIfAborted()
    if (this.#migrated) return true
    const found = await this.backend.exists()
    if (!found || (await schemaVersion(this.#sender(options), this.schema)) === 0) return false
    await this.create(options)
    return true
  }

  async create(options?: Abortable): Promise<void> {
    if (!this.#migrated) await migrate(this.#sender(options), this.schema)
    this.#migrated = true
  }

  /** `work` runs again after a transient fault, so it must be idempotent: the failed attempt may have committed. */
  run<T>(work: (sql: Statements, retried: boolean) => PromiseLike<T>, options?: Abortable): Promise<T> {
    return this.#retry(({ statements }, retried) => work(statements, retried), options)
  }

  /** Runs a query that is put together for one use. It is not prepared, so the server plans it for these very values. */
  plan<Found extends object>(
    text: string,
    values: (string | number)[],
    options?: Abortable,
  ): Promise<readonly Found[]> {
    return this.#sender(options)<Found>(inSchema(this.schema, text), values)
  }

  async close(): Promise<void> {
    this.#closed.abort()
    clearTimeout(this.#idleTimer)
    this.#disconnect(this.#connection)
    await this.#disconnected
  }

  /** Each message of a migration has a timeout of its own, since the whole may take long on a large table. */
  #sender(options: Abortable | undefined): Send {
    return <Found extends object>(text: string, values?: (string | number)[]) =>
      this.#retry(({ sql }) => sql.unsafe<Found[]>(text, values), options)
  }

  async #retry<T>(work: Work<T>, { signal }: Abortable = {}): Promise<T> {
    let deadline: number | undefined
    for (let attempt = 0; ; attempt++) {
      signal?.throwIfAborted()
      try {
        return await abortable(this.#try(work, attempt > 0), signal)
      } catch (error) {
        signal?.throwIfAborted()
        this.#checkOpen()
        deadline ??= performance.now() + this.backend.retryMs
        const left = deadline - performance.now()
        if (!isTransient(error) || left <= 0) throw typedError(error, this.backend.name)
        this.#logger.warn({ error: codeOf(error), attempt }, 'a statement failed, and will be tried again')
        // The jitter keeps workers from all coming back at once.
        const pause = Math.min(FIRST_PAUSE_MS * 2 ** attempt, LONGEST_PAUSE_MS) * (0.5 + Math.random() / 2)
        await sleep(Math.min(pause, left), signal)
      }
    }
  }

  async #try<T>(work: Work<T>, retried: boolean): Promise<T> {
    this.#checkOpen()
    const { timeoutMs, holdMs } = this.backend
    const connection = this.#connection ?? this.#connect()
    this.#running++
    clearTimeout(this.#idleTimer)
    let link: Link | undefined
    try {
      link = await connection
      return await within(timeoutMs, work(link, retried))
    } catch (error) {
      if (needsNewConnections(error) || link?.isLost?.()) this.#disconnect(connection)
      throw error
    } finally {
      if (--this.#running === 0 && holdMs !== undefined) {
        this.#idleTimer = setTimeout(() => this.#disconnect(connection), holdMs).unref()
      }
    }
  }

  #connect(): Promise<Link> {
    const connection = this.#disconnected.then(async () => {
      const opened = await this.backend.connect(this.#closed.signal)
      return { ...opened, statements: statementsIn(this.schema, opened.sql) }
    })
    connection.catch(() => this.#disconnect(connection))
    this.#connection = connection
    return connection
  }

  #disconnect(connection: Promise<Link> | undefined): void {
    if (!connection || connection !== this.#connection) return
    this.#connection = undefined
    // The schema's version is checked again on reconnecting, since a later release may have migrated it meanwhile.
    this.#migrated = false
    this.#disconnected = connection
      .then(
        ({ close }) => close(),
        () => undefined,
      )
      .catch((error) => this.#logger.warn({ error: codeOf(error) }, 'the database did not close cleanly'))
  }

  #checkOpen(): void {
    if (!this.#closed.signal.aborted) return
    throw new FoldbackError('database-unavailable', `${this.backend.name} has been closed: its plugin was disposed`)
  }
}
