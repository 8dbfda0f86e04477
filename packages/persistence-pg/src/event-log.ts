import { Subject } from 'rxjs'
import {
  type Abortable,
  type Catalogue,
  type EventLog,
  FORMAT_VERSION,
  FoldbackError,
  type Lease,
  nameOfKey,
  type SessionInfo,
  type SessionLog,
} from '#core'
import { PostgresCatalogue } from './catalogue.js'
import type { Database } from './database.js'
import { raisedAtFirstWrite } from './raising.js'
import type { Identity } from './rows.js'
import { PostgresSessionLog } from './session-log.js'
import type { Statements } from './statements.js'

const PAGE_SESSIONS = 1000

type Stored = Identity & { readonly format: number }

export class PostgresEventLog implements EventLog {
  readonly catalogue: Catalogue
  readonly #database: Database
  readonly #changed = new Subject<string>()

  constructor(database: Database) {
    this.#database = database
    this.catalogue = new PostgresCatalogue(database, this)
    this.#changed.subscribe((id) => database.backend.didChange?.(id))
  }

  /** If the tables are not there, a clause that says so. It creates nothing. */
  async missingTables(options?: Abortable): Promise<string | undefined> {
    const { backend, schema } = this.#database
    return (await this.#database.exists(options)) ? undefined : `${backend.name} has no tables in schema "${schema}"`
  }

  async find(id: string, options?: Abortable): Promise<SessionLog | undefined> {
    const stored = await this.#lookUp(id, options)
    return stored && this.#logOf(stored)
  }

  open(id: string, options?: Abortable): Promise<SessionLog> {
    return this.catalogue.open(id, { labels: {} }, options)
  }

  list(options?: Abortable): AsyncIterable<SessionInfo> {
    return this.#paged<SessionInfo>(
      (sql, after) => sql`
        select id, format, head,
          floor(extract(epoch from created_at) * 1000)::bigint as "createdAt",
          floor(extract(epoch from updated_at) * 1000)::bigint as "updatedAt"
        from foldback.sessions where id > ${after?.id ?? ''} order by id limit ${PAGE_SESSIONS}`,
      options,
    )
  }

  locked(options?: Abortable): AsyncIterable<Lease & { readonly session: string }> {
    return this.#paged<Lease & { session: string }>(
      (sql, after) => sql`
        select id as session, compaction::json, lease_until > now() as live from foldback.sessions
        where compaction is not null and id > ${after?.session ?? ''} order by id limit ${PAGE_SESSIONS}`,
      options,
    )
  }

  /** Deleting the session's row is the one way to make the database erase its events. */
  async delete(id: string, options: Abortable & { idleMs?: number } = {}): Promise<boolean> {
    const { idleMs = 0 } = options
    const stored = await this.#lookUp(id, options)
    if (!stored) return false
    const erased = await this.#database.run(async (sql, retried) => {
      this.#database.backend.willChange?.()
      const { count } = await sql`
        delete from foldback.sessions where id = ${id} and incarnation = ${stored.incarnation}
          and greatest(extract(epoch from now() - updated_at) * 1000, 0) >= ${idleMs}`
      return count > 0 || (retried && (await this.#select(sql, id))?.incarnation !== stored.incarnation)
    }, options)
    if (erased) this.#changed.next(id)
    return erased
  }

  async #lookUp(id: string, options: Abortable | undefined): Promise<Stored | undefined> {
    if (!(await this.#database.exists(options))) return undefined
    return this.#database.run((sql) => this.#select(sql, id), options)
  }

  async #select(sql: Statements, id: string): Promise<Stored | undefined> {
    const rows = await sql<Stored[]>`select id, incarnation, format from foldback.sessions where id = ${id}`
    return rows[0]
  }

  #logOf({ format, ...identity }: Stored): SessionLog {
    const logOf = (each: Identity): SessionLog => new PostgresSessionLog(this.#database, each, this.#changed)
    if (format === FORMAT_VERSION) return logOf(identity)
    if (format < FORMAT_VERSION) return raisedAtFirstWrite(this.#database, identity, logOf)
    const what = `session "${nameOfKey(identity.id).id}" is in format ${format}, and this release knows only ${FORMAT_VERSION}`
    throw new FoldbackError('newer-format', `${what}; upgrade foldback`)
  }

  /** Each page is a statement of its own, so a slow consumer holds no connection. */
  async *#paged<Item>(
    page: (sql: Statements, after: Item | undefined) => PromiseLike<readonly Item[]>,
    options: Abortable | undefined,
  ): AsyncIterable<Item> {
    if (!(await this.#database.exists(options))) return
    for (let after: Item | undefined; ; ) {
      const items = await this.#database.run((sql) => page(sql, after), options)
      yield* items
      if (items.length < PAGE_SESSIONS) return
      after = items.at(-1)
    }
  }
}
