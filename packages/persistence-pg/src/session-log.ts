import { filter, map, merge, type Observable, type Subject } from 'rxjs'
import {
  type Abortable,
  type Batch,
  type Event,
  FoldbackError,
  type Lease,
  nameOfKey,
  type ReadOptions,
  type Rewrite,
  type SessionLog,
} from '#core'
import type { Database } from './database.js'
import { type Found, readingOf, rowsFrom, rowsHolding, rowsRepeating, rowsToQuote } from './reading.js'
import { Repeats } from './repeats.js'
import { damaged, type Identity, pack, type Row } from './rows.js'
import { quotedBy, type Reading, SessionRows } from './session-rows.js'
import type { Statements } from './statements.js'
import { appendRows, confirmStored, rewriteRows, type Written } from './writing.js'

/** Rows that repeat others are small to read, and large once they are whole. */
const MAX_PAGE_LENGTH = 4 * 1024 * 1024

/** Every method is one statement at a time, keyed by the session's id, so a pooler or a router may stand in between. */
export class PostgresSessionLog implements SessionLog {
  readonly changes$: Observable<void>
  readonly #database: Database
  readonly #rows = new SessionRows()
  readonly #session: Identity
  readonly #changed: Subject<string>

  /** `changed` carries the ids of the sessions that this process changes. */
  constructor(database: Database, session: Identity, changed: Subject<string>) {
    this.#database = database
    this.#session = session
    this.#changed = changed
    const own = changed.pipe(filter((id) => id === session.id))
    this.changes$ = merge(own, database.backend.changes(session.id)).pipe(map(() => undefined))
  }

  async append(batch: Batch, options?: Abortable): Promise<'appended' | 'conflict'> {
    const covered = batch.events.flatMap(quotedBy)
    // They cannot be stale: a redaction moves the head, and the append then fails.
    const earlier =
      covered.length > 0 ? await this.#database.run((sql) => rowsToQuote(sql, this.#session, covered), options) : []
    const { rows, stored } = this.#rows.pack(batch.events, earlier)
    const outcome = await this.#write(batch, (sql) => appendRows(sql, this.#session, batch, rows), options)
    if (outcome === 'appended') stored()
    return outcome
  }

  /** A row that repeats a part of a changed one is written anew too, and repeats only others that are. */
  async rewrite(rewrite: Rewrite, options?: Abortable): Promise<'appended' | 'conflict'> {
    const { events, batch } = rewrite
    const changed = new Map(events.map((event) => [event.seq, event]))
    const seqs = [...changed.keys()]
    const dependents = await this.#database.run((sql) => rowsRepeating(sql, this.#session, seqs), options)
    const old = await this.#read((sql) => rowsHolding(sql, this.#session, [...seqs, ...dependents]), options)
    const [repeats, rows] = [new Repeats(), [] as Row[]]
    for (const { row, events: held } of this.#rows.unpack(old)) {
      if (!held) throw damaged(this.#session.id, row.first)
      const now = held.map((event) => changed.get(event.seq) ?? event)
      rows.push(repeats.without({ ...row, body: JSON.stringify(now.length === 1 ? now[0] : now), bases: [] }))
    }
    const added = pack(batch.events)
    return this.#write(batch, (sql) => rewriteRows(sql, this.#session, rewrite, [...rows, ...added]), options)
  }

  async *read(options: ReadOptions = {}): AsyncIterable<readonly Event[]> {
    const { from = 0, to = Number.MAX_SAFE_INTEGER } = options
    for (let next = Math.max(from, 0); ; ) {
      const reading = await this.#read((sql) => rowsFrom(sql, this.#session, next, to), options)
      const last = Math.min(reading.head, to)
      const page: Event[] = []
      let size = 0
      for (const { row, events, length } of this.#rows.unpack(reading)) {
        if (!events || row.first > next + page.length) break
        page.push(...events.filter(({ seq }) => seq >= next && seq <= last))
        size += length
        if (size > MAX_PAGE_LENGTH) break
      }
      if (next > last) return
      if (page.length === 0) throw damaged(this.#session.id, next)
      next += page.length
      yield page
      if (next > last) return
    }
  }

  async get(seqs: readonly number[], options?: Abortable): Promise<readonly Event[]> {
    const wanted = [...new Set(seqs)].filter((seq) => Number.isSafeInteger(seq) && seq >= 0).sort((a, b) => a - b)
    const reading = await this.#read((sql) => rowsHolding(sql, this.#session, wanted), options)
    const found = [...this.#rows.unpack(reading)].flatMap(({ events = [] }) => events)
    const events = new Map(found.map((event) => [event.seq, event]))
    return wanted
      .filter((seq) => seq <= reading.head)
      .map((seq) => {
        const event = events.get(seq)
        if (!event) throw damaged(this.#session.id, seq)
        return event
      })
  }

  async lease(options?: Abortable): Promise<Lease | undefined> {
    const lease = await this.#lease(options)
    return lease && { compaction: lease.compaction, live: lease.live }
  }

  async leaseEnd(options?: Abortable): Promise<number | undefined> {
    return (await this.#lease(options))?.endsAt
  }

  async renew(compaction: string, leaseMs: number, options?: Abortable): Promise<boolean> {
    const { id, incarnation } = this.#session
    const { count } = await this.#database.run(
      (sql) => sql`
        update foldback.sessions set lease_until = clock_timestamp() + ${leaseMs} * interval '1 ms'
        where id = ${id} and incarnation = ${incarnation} and compaction = ${JSON.stringify(compaction)}`,
      options,
    )
    return count > 0
  }

  async loadSnapshot(key: string, options?: Abortable): Promise<string | undefined> {
    const { id, incarnation } = this.#session
    const [row] = await this.#database.run(
      (sql) => sql<{ body: string }[]>`
        select body from foldback.sessions join foldback.snapshots on session = id
        where id = ${id} and incarnation = ${incarnation} and key = ${key}`,
      options,
    )
    return row?.body
  }

  /** The lock makes it wait for a redaction under way, after which a snapshot from before that is not saved. */
  async saveSnapshot(key: string, seq: number, snapshot: string, options?: Abortable): Promise<void> {
    const { id, incarnation } = this.#session
    await this.#database.run(
      (sql) => sql`
        insert into foldback.snapshots as saved (session, key, seq, body)
        select id, ${key}, ${seq}, ${snapshot} from foldback.sessions
        where id = ${id} and incarnation = ${incarnation} and rewritten_at <= ${seq} for share
        on conflict (session, key) do update set seq = excluded.seq, body = excluded.body
        where excluded.seq >= saved.seq`,
      options,
    )
  }

  /** A compaction's id is stored as JSON, since an imported one may hold what a text column cannot. */
  async #lease(options: Abortable | undefined): Promise<(Lease & { endsAt: number }) | undefined> {
    const { id, incarnation } = this.#session
    const [lease] = await this.#database.run(
      (sql) => sql<(Lease & { endsAt: number })[]>`
        select compaction::json, lease_until > now() as live, (extract(epoch from lease_until) * 1000)::float8 as "endsAt"
        from foldback.sessions where id = ${id} and incarnation = ${incarnation} and compaction is not null`,
      options,
    )
    return lease
  }

  async #write(
    batch: Batch,
    statement: (sql: Statements) => Written,
    options: Abortable | undefined,
  ): Promise<'appended' | 'conflict'> {
    const isStored = await this.#database.run(async (sql) => {
      this.#database.backend.willChange?.()
      return (await statement(sql)).count > 0 || confirmStored(sql, this.#session, batch)
    }, options)
    if (isStored === undefined) throw this.#deleted()
    if (isStored) this.#changed.next(this.#session.id)
    return isStored ? 'appended' : 'conflict'
  }

  async #read(statement: (sql: Statements) => PromiseLike<Found[]>, options: Abortable | undefined): Promise<Reading> {
    const reading = readingOf(await this.#database.run(statement, options))
    if (!reading) throw this.#deleted()
    return reading
  }

  #deleted(): FoldbackError {
    return new FoldbackError('session-deleted', `session "${nameOfKey(this.#session.id).id}" has been deleted`)
  }
}
