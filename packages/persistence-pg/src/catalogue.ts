import {
  type Abortable,
  type Batch,
  type Catalogue,
  type CatalogueQuery,
  type Entry,
  type EventLog,
  type ForkSource,
  type LabelChanges,
  pageOf,
  type SessionLog,
  type SessionPage,
} from '#core'
import { insertFork, insertSession, startOfRow } from './creating.js'
import type { Database } from './database.js'
import { type Listed, listing, readListed } from './listing.js'
import { confirmStored } from './writing.js'

export class PostgresCatalogue implements Catalogue {
  readonly #database: Database
  readonly #log: Pick<EventLog, 'find'>

  constructor(database: Database, log: Pick<EventLog, 'find'>) {
    this.#database = database
    this.#log = log
  }

  async open(key: string, entry: Entry, options?: Abortable): Promise<SessionLog> {
    await this.#database.create(options)
    for (;;) {
      const found = await this.#log.find(key, options)
      if (found) return found
      await this.#database.run((sql) => insertSession(sql, key, entry), options)
    }
  }

  /** Labels that are as they should be are not written. The session's row is locked against being erased meanwhile. */
  async label(key: string, changes: LabelChanges, options?: Abortable): Promise<boolean> {
    if (!(await this.#database.exists(options))) return false
    const rows = await this.#database.run(
      (sql) => sql`
        with entry as (
          select session, tenant, created from foldback.catalogue
          where session = ${key} and exists (select from foldback.sessions where id = ${key} for key share)
        ), changes as (
          select * from entry, json_each_text(${JSON.stringify(changes)}::text::json)
        ), removed as (
          delete from foldback.labels
          where session = ${key} and key in (select key from changes where value is null)
        ), written as (
          insert into foldback.labels
          select session, key, value, tenant, created from changes
          where value is not null and (key, value) not in (select key, value from foldback.labels where session = ${key})
          order by key
          on conflict (session, key) do update set value = excluded.value
        )
        select from entry`,
      options,
    )
    return rows.count > 0
  }

  async fork(key: string, entry: Entry, source: ForkSource, batch: Batch, options?: Abortable) {
    const parent = await this.#log.find(source.key, options)
    if (!parent) return 'stale'
    const first = batch.events[0]?.seq ?? 0
    const from = await this.#database.run((sql) => startOfRow(sql, source, first), options)
    const seqs = Array.from({ length: Math.max(0, first - from) }, (_, at) => from + at)
    const chunks = seqs.length > 0 ? await parent.get(seqs, options) : []
    const own = { id: batch.id, events: [...chunks, ...batch.events] }
    const isStored = await this.#database.run(async (sql) => {
      this.#database.backend.willChange?.()
      return (await insertFork(sql, key, entry, source, own)).count > 0 || confirmStored(sql, { id: key }, batch)
    }, options)
    if (isStored === undefined) return 'stale'
    return isStored ? 'forked' : 'taken'
  }

  async list(query: CatalogueQuery, options?: Abortable): Promise<SessionPage> {
    const [text, values] = listing(query)
    if (!(await this.#database.exists(options))) return { sessions: [] }
    return pageOf((await this.#database.plan<Listed>(text, values, options)).map(readListed), query.limit)
  }
}
