import type { Options as DriverOptions, Sql } from 'postgres'
import { interval, merge, type Observable } from 'rxjs'
import { abortable, FoldbackError } from '#core'
import type { Backend, Connection } from './backend.js'
import { driver } from './driver.js'
import { within } from './faults.js'
import { Notifications } from './notifications.js'
import type { Options } from './options.js'
import { type Address, readUrl } from './url.js'

/** The encodings that give back any text as it was sent. */
const ENCODINGS = ['UTF8', 'SQL_ASCII']
/** The longest that the driver queues statements while it cannot connect. */
const CONNECT_MS = 5000
const RECONNECT_SECONDS = 0.1

/** A Postgres server, perhaps behind a pooler. */
export class Server implements Backend {
  readonly name: string
  readonly retryMs: number
  readonly timeoutMs: number
  readonly #address: Address
  readonly #options: Options
  readonly #routing: { target_session_attrs?: 'primary' } = {}
  readonly #notifications: Notifications

  constructor(url: string, options: Options) {
    this.#address = readUrl(url)
    this.#options = options
    this.retryMs = options.retryMs
    this.timeoutMs = options.timeoutMs
    this.#notifications = new Notifications(options.schema)
    const { host, port, database, target_session_attrs } = this.#pool().options
    // Of several hosts only the primary is of use, unless the URL says otherwise.
    if (host.length > 1 && !target_session_attrs) this.#routing = { target_session_attrs: 'primary' }
    this.name = `the database at ${host.map((name, index) => `${name}:${port[index]}`).join()}/${database}`
  }

  async exists(): Promise<boolean> {
    return true
  }

  async connect(signal: AbortSignal): Promise<Connection> {
    const { prepare, notify } = this.#options
    const pooled = (await this.#probe(signal)) || this.#address.pooled
    // Supavisor lends out a connection again at its first answer, and loses the statements that were sent behind that one.
    const sql = this.#pool({ prepare: prepare ?? !pooled, ...(pooled && { max_pipeline: 1 }) })
    // A pooler would hand the connection that listens to some other client.
    if (notify) this.#notifications.attach(sql, { listen: !pooled })
    return {
      sql,
      close: async () => {
        await this.#notifications.detach()
        await sql.end({ timeout: 0 })
      },
    }
  }

  didChange(session: string): void {
    this.#notifications.send(session)
  }

  changes(session: string): Observable<unknown> {
    return merge(this.#notifications.about(session), interval(this.#options.pollMs))
  }

  /** Checks the encoding, and returns true behind a pooler: the process id that it announces is not the backend's. */
  async #probe(signal: AbortSignal): Promise<boolean> {
    const sql = this.#pool()
    try {
      const question = sql`select pg_backend_pid() as pid, current_setting('server_encoding') as encoding`
      const answer = await within(this.timeoutMs, abortable(question, signal))
      const encoding = answer[0]?.encoding
      if (ENCODINGS.includes(encoding)) return answer[0]?.pid !== answer.state.pid
      const what = `${this.name} has the encoding ${encoding}, which cannot hold all text`
      throw new FoldbackError('database-refused', `${what}; use one created with ENCODING 'UTF8'`)
    } finally {
      await sql.end({ timeout: 0 })
    }
  }

  #pool(settings: DriverOptions = { prepare: false }): Sql {
    try {
      return driver(this.#address.url, {
        ...settings,
        max: Math.min(this.#options.poolSize, this.#address.maxConnections),
        connect_timeout: Math.min(this.timeoutMs, CONNECT_MS) / 1000,
        ...this.#routing,
        backoff: (attempt) => Math.min(attempt * RECONNECT_SECONDS, 1),
        unref_sockets: true,
        connection: { application_name: 'foldback' },
      })
    } catch {
      // The driver's own error quotes the URL.
      throw new FoldbackError(
        'bad-options',
        'the database URL cannot be read; check its host, port, parameters and % escapes',
      )
    }
  }
}
