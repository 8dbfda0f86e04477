import { filter, map, merge, type Observable, type Subject } from 'rxjs'
import {
  type Abortable,
  type Batch,
  type Event,
  FoldbackError,
  type Lease,
  lockChange,
  nameOfKey,
  type ReadOptions,
  type Rewrite,
  type SessionLog,
} from '#core'
import type { Database } from './database.js'
import { type Found, readingOf, rowsFrom, rowsHolding, rowsRepeating } from './reading.js'
import { Repeats } from './repeats.js'
import { columnsOf, damaged, pack, type Row } from './rows.js'
import { type Reading, SessionRows } from './session-rows.js'
import type { Statements } from './statements.js'

/** Rows that repeat others are small to read, and large once they are whole. */
const MAX_PAGE_LENGTH = 4 * 1024 * 1024

export interface Identity {
  readonly id: string
  /** Tells a session from an earlier or later one of the same id. */
  readonly incarnation: string
}

/** Every method is one statement at a time, keyed by the session's id, so a pooler or a router may stand in between. */
export class PostgresSessionLog implements SessionLog {
  readonly changes$: Observable<void>
  readonly #database: Database
  readonly #rows = new SessionRows()
  readonly #session: Identity
  readonly #id: string
  readonly #incarnation: string
  readonly #changed: Subject<string>

  /** `changed` carries the ids of the sessions that this process changes. */
  constructor(database: Database, session: Identity, changed: Subject<string>) {
    this.#database = database
    this.#session = session
    this.#id = session.id
    this.#incarnation = session.incarnation
    this.#changed = changed
    const own = changed.pipe(filter((id) => id === session.id))
    this.changes$ = merge(own, database.backend.changes(session.id)).pipe(map(() => undefined))
  }

  async append(batch: Batch, options?: Abortable): Promise<'appended' | 'conflict'> {
    const { rows, stored } = this.#rows.pack(batch.events)
    const outcome = await this.#write(batch, (sql) => this.#insert(sql, batch, rows), options)
    if (outcome === 'appended') stored()
    return outcome
  }

  /** A row that repeats a part of a changed one is written anew too, and repeats only others that are. */
  async rewrite({ events, labels, batch }: Rewrite, options?: Abortable): Promise<'appended' | 'conflict'> {
    const changed = new Map(events.map((event) => [event.seq, event]))
    const seqs = [...changed.keys()]
    const dependents = await this.#database.run((sql) => rowsRepeating(sql, this.#session, seqs), options)
    const old = await this.#read((sql) => rowsHolding(sql, this.#session, [...seqs, ...dependents]), options)
    const [repeats, rows] = [new Repeats(), [] as Row[]]
    for (const { row, events: held } of this.#rows.unpack(old)) {
      if (!held) throw damaged(this.#id, row.first)
      const now = held.map((event) => changed.get(event.seq) ?? event)
      rows.push(repeats.without({ ...row, body: JSON.stringify(now.length === 1 ? now[0] : now), bases: [] }))
    }
    const [firsts, lasts, types, bases, bodies] = columnsOf([...rows, ...pack(batch.events)])
    const statement = (sql: Statements) => sql`
      select where foldback.rewrite(
        ${this.#id}, ${this.#incarnation}, ${(batch.events[0]?.seq ?? 0) - 1}, ${batch.id},
        ${lockChange(batch.events)?.kind === 'release'}, ${JSON.stringify(labels)}::text::json,
        ${firsts}::bigint[], ${lasts}::bigint[], ${types}::text[], ${bases}::text[], string_to_array(${bodies}, chr(10))
      )`
    return this.#write(batch, statement, options)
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
      if (page.length === 0) throw damaged(this.#id, next)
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
        if (!event) throw damaged(this.#id, seq)
        return event
      })
  }

  /** A compaction's id is stored as JSON, since an imported one may hold what a text column cannot. */
  async lease(options?: Abortable): Promise<Lease | undefined> {
    const [lease] = await this.#database.run(
      (sql) => sql<Lease[]>`
        select compaction::json, lease_until > now() as live from foldback.sessions
        where id = ${this.#id} and incarnation = ${this.#incarnation} and compaction is not null`,
      options,
    )
    return lease
  }

  async leaseEnd(options?: Abortable): Promise<number | undefined> {
    const [lease] = await this.#database.run(
      (sql) => sql<{ ms: number }[]>`
        select (extract(epoch from lease_until) * 1000)::float8 as ms from foldback.sessions
        where id = ${this.#id} and incarnation = ${this.#incarnation} and compaction is not null`,
      options,
    )
    return lease?.ms
  }

  async renew(compaction: string, leaseMs: number, options?: Abortable): Promise<boolean> {
    const { count } = await this.#database.run(
      (sql) => sql`
        update foldback.sessions set lease_until = clock_timestamp() + ${leaseMs} * interval '1 ms'
        where id = ${this.#id} and incarnation = ${this.#incarnation} and compaction = ${JSON.stringify(compaction)}`,
      options,
    )
    return count > 0
  }

  async loadSnapshot(key: string, options?: Abortable): Promise<string | undefined> {
    const [row] = await this.#database.run(
      (sql) => sql<{ body: string }[]>`
        select body from foldback.sessions join foldback.snapshots on session = id
        where id = ${this.#id} and incarnation = ${this.#incarnation} and key = ${key}`,
      options,
    )
    return row?.body
  }

  /** The lock makes it wait for a redaction under way, after which a snapshot from before that is not saved. */
  async saveSnapshot(key: string, seq: number, snapshot: string, options?: Abortable): Promise<void> {
    await this.#database.run(
      (sql) => sql`
        insert into foldback.snapshots as saved (session, key, seq, body)
        select id, ${key}, ${seq}, ${snapshot} from foldback.sessions
        where id = ${this.#id} and incarnation = ${this.#incarnation} and rewritten_at <= ${seq} for share
        on conflict (session, key) do update set seq = excluded.seq, body = excluded.body
        where excluded.seq >= saved.seq`,
      options,
    )
  }

  /** `statement` gives a row unless the head has moved. */
  async #write(
    batch: Batch,
    statement: (sql: Statements) => PromiseLike<{ count: number }>,
    options: Abortable | undefined,
  ): Promise<'appended' | 'conflict'> {
    const outcome = await this.#database.run(async (sql) => {
      this.#database.backend.willChange?.()
      return (await statement(sql)).count > 0 ? 'appended' : this.#confirmStored(sql, batch)
    }, options)
    if (outcome === 'appended') this.#changed.next(this.#id)
    return outcome
  }

  /** Moving the head is the compare-and-swap: of writers that saw the same head, one finds it still there. */
  #insert(sql: Statements, { id, events, leaseMs }: Batch, rows: readonly Row[]): PromiseLike<{ count: number }> {
    const lock = lockChange(events)
    const seen = (events[0]?.seq ?? 0) - 1
    const [row] = rows
    // Most appends are one row and leave the lock alone, and the server runs this form of the statement faster.
    if (row && rows.length === 1 && row.bases.length === 0 && !lock) {
      return sql`
        with moved as (
          update foldback.sessions set head = ${row.last}, updated_at = now()
          where id = ${this.#id} and incarnation = ${this.#incarnation} and head = ${seen}
          returning id
        )
        insert into foldback.events (session, batch, first_seq, last_seq, type, body)
        select id, ${id}, ${row.first}, ${row.last}, ${row.type}, ${row.body} from moved`
    }
    const holder = lock?.kind === 'take' ? JSON.stringify(lock.compaction) : null
    const [firsts, lasts, types, bases, bodies] = columnsOf(rows)
    return sql`
      with moved as (
        update foldback.sessions set head = ${seen + events.length}, updated_at = now(),
          compaction = case when ${lock !== undefined} then ${holder} else compaction end,
          lease_until = coalesce(clock_timestamp() + ${holder ? leaseMs : null} * interval '1 ms', lease_until)
        where id = ${this.#id} and incarnation = ${this.#incarnation} and head = ${seen}
        returning id
      )
      insert into foldback.events (session, batch, first_seq, last_seq, type, bases, body)
      select id, ${id}, first, last, type, nullif(bases, '{}')::bigint[], body from moved, unnest(
        ${firsts}::bigint[], ${lasts}::bigint[], ${types}::text[], ${bases}::text[], string_to_array(${bodies}, chr(10))
      ) as added (first, last, type, bases, body)`
  }

  /**
   * After a failed compare-and-swap, finds out whether an earlier attempt stored this batch. If so, it makes an empty
   * update: only a write waits for a synchronous standby, and the earlier attempt's wait may have been cut short.
   */
  async #confirmStored(sql: Statements, { id, events }: Batch): Promise<'appended' | 'conflict'> {
    const [session] = await sql<{ stored: boolean }[]>`
      with stored as (
        update foldback.sessions set head = head
        where id = ${this.#id} and incarnation = ${this.#incarnation} and exists (
          select from foldback.events
          where session = ${this.#id} and last_seq = ${events.at(-1)?.seq ?? -1} and batch = ${id}
        )
        returning id
      )
      select exists (select from stored) as stored from foldback.sessions
      where id = ${this.#id} and incarnation = ${this.#incarnation}`
    if (!session) throw this.#deleted()
    return session.stored ? 'appended' : 'conflict'
  }

  async #read(statement: (sql: Statements) => PromiseLike<Found[]>, options: Abortable | undefined): Promise<Reading> {
    const reading = readingOf(await this.#database.run(statement, options))
    if (!reading) throw this.#deleted()
    return reading
  }

  #deleted(): FoldbackError {
    return new FoldbackError('session-deleted', `session "${nameOfKey(this.#id).id}" has been deleted`)
  }
}
