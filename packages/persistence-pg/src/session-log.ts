import { filter, map, merge, type Observable, type Subject } from 'rxjs'
import {
  type Abortable,
  type Batch,
  type Event,
  FoldbackError,
  type Lease,
  lockChange,
  type ReadOptions,
  type Rewrite,
  type SessionLog,
} from '#core'
import type { Database } from './database.js'
import { bodyOf, damaged, MAX_EVENTS_PER_ROW, pack, type Row, unpack } from './rows.js'
import type { Statements } from './statements.js'

const PAGE_EVENTS = 2 * MAX_EVENTS_PER_ROW
const PAGE_BYTES = 4 * 1024 * 1024

export interface Identity {
  readonly id: string
  /** Tells a session from an earlier or later one of the same id. */
  readonly incarnation: string
}

/** A row of a read, joined with the session's head. If no events match, there is one row, with a null body. */
type Found = { head: number } & (Row | { body: null })

/** Every method is one statement at a time, keyed by the session's id, so a pooler or a router may stand in between. */
export class PostgresSessionLog implements SessionLog {
  readonly changes$: Observable<void>
  readonly #database: Database
  readonly #id: string
  readonly #incarnation: string
  readonly #changed: Subject<string>

  /** `changed` carries the ids of the sessions that this process changes. */
  constructor(database: Database, session: Identity, changed: Subject<string>) {
    this.#database = database
    this.#id = session.id
    this.#incarnation = session.incarnation
    this.#changed = changed
    const own = changed.pipe(filter((id) => id === session.id))
    this.changes$ = merge(own, database.backend.changes(session.id)).pipe(map(() => undefined))
  }

  append(batch: Batch, options?: Abortable): Promise<'appended' | 'conflict'> {
    return this.#write(batch, (sql) => this.#insert(sql, batch), options)
  }

  async rewrite({ events, labels, batch }: Rewrite, options?: Abortable): Promise<'appended' | 'conflict'> {
    const changed = new Map(events.map((event) => [event.seq, event]))
    const { rows: old } = this.#found(
      await this.#database.run((sql) => this.#rowsHolding(sql, [...changed.keys()]), options),
    )
    const rewritten = old.map((row) => {
      const texts = unpack(row)?.map((event) => JSON.stringify(changed.get(event.seq) ?? event))
      if (!texts) throw damaged(this.#id, row.first)
      return { ...row, type: '', body: bodyOf(texts) }
    })
    const rows = [...rewritten, ...pack(batch.events)]
    const statement = (sql: Statements) => sql`
      select where foldback.rewrite(
        ${this.#id}, ${this.#incarnation}, ${(batch.events[0]?.seq ?? 0) - 1}, ${batch.id},
        ${lockChange(batch.events)?.kind === 'release'}, ${JSON.stringify(labels)}::text::json,
        ${rows.map(({ first }) => first)}::bigint[], ${rows.map(({ last }) => last)}::bigint[],
        ${rows.map(({ type }) => type)}::text[], ${rows.map(() => '{}')}::text[],
        string_to_array(${rows.map(({ body }) => body).join('\n')}, chr(10))
      )`
    return this.#write(batch, statement, options)
  }

  async *read(options: ReadOptions = {}): AsyncIterable<readonly Event[]> {
    const { from = 0, to = Number.MAX_SAFE_INTEGER } = options
    for (let next = Math.max(from, 0); ; ) {
      const { head, rows } = this.#found(await this.#database.run((sql) => this.#page(sql, next, to), options))
      const last = Math.min(head, to)
      if (next > last) return
      const page: Event[] = []
      for (const row of rows) {
        const events = row.first <= next + page.length && unpack(row)
        if (!events) break
        page.push(...events.filter(({ seq }) => seq >= next && seq <= last))
      }
      if (page.length === 0) throw damaged(this.#id, next)
      next += page.length
      yield page
      if (next > last) return
    }
  }

  async get(seqs: readonly number[], options?: Abortable): Promise<readonly Event[]> {
    const wanted = [...new Set(seqs)].filter((seq) => Number.isSafeInteger(seq) && seq >= 0).sort((a, b) => a - b)
    const { head, rows } = this.#found(await this.#database.run((sql) => this.#rowsHolding(sql, wanted), options))
    const events = new Map(rows.flatMap((row) => unpack(row) ?? []).map((event) => [event.seq, event]))
    return wanted
      .filter((seq) => seq <= head)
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
  #insert(sql: Statements, { id, events, leaseMs }: Batch): PromiseLike<{ count: number }> {
    const rows = pack(events)
    const lock = lockChange(events)
    const seen = (events[0]?.seq ?? 0) - 1
    const [row] = rows
    // Most appends are one row and leave the lock alone, and the server runs this form of the statement faster.
    if (row && rows.length === 1 && !lock) {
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
    // JSON holds no raw line break, so the bodies travel as lines and need no escaping.
    return sql`
      with moved as (
        update foldback.sessions set head = ${seen + events.length}, updated_at = now(),
          compaction = case when ${lock !== undefined} then ${holder} else compaction end,
          lease_until = coalesce(clock_timestamp() + ${holder ? leaseMs : null} * interval '1 ms', lease_until)
        where id = ${this.#id} and incarnation = ${this.#incarnation} and head = ${seen}
        returning id
      )
      insert into foldback.events (session, batch, first_seq, last_seq, type, body)
      select id, ${id}, added.* from moved, unnest(
        ${rows.map(({ first }) => first)}::bigint[],
        ${rows.map(({ last }) => last)}::bigint[],
        ${rows.map(({ type }) => type)}::text[],
        string_to_array(${rows.map(({ body }) => body).join('\n')}, chr(10))
      ) as added`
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

  #page(sql: Statements, from: number, to: number): PromiseLike<Found[]> {
    return sql<Found[]>`
      select head, first_seq as first, last_seq as last, body from foldback.sessions
      left join (
        select *, sum(octet_length(body)) over (order by last_seq) - octet_length(body) as bytes_before
        from foldback.events
        where session = ${this.#id} and first_seq <= ${Math.min(to, from + PAGE_EVENTS)}
          and last_seq >= ${from} and last_seq < ${Math.min(from + PAGE_EVENTS, to + MAX_EVENTS_PER_ROW)}
      ) as page on bytes_before < ${PAGE_BYTES}
      where id = ${this.#id} and incarnation = ${this.#incarnation} order by last_seq`
  }

  #rowsHolding(sql: Statements, seqs: number[]): PromiseLike<Found[]> {
    return sql<Found[]>`
      select head, first_seq as first, last_seq as last, body from foldback.sessions
      left join (
        select distinct on (last_seq) holder.* from unnest(${seqs}::bigint[]) as wanted, lateral (
          select * from foldback.events
          where session = ${this.#id} and last_seq >= wanted and last_seq < wanted + ${MAX_EVENTS_PER_ROW}
          order by last_seq limit 1
        ) as holder
      ) as holders on true
      where id = ${this.#id} and incarnation = ${this.#incarnation}`
  }

  #found(found: readonly Found[]): { head: number; rows: Row[] } {
    if (!found[0]) throw this.#deleted()
    return { head: found[0].head, rows: found.filter((row) => row.body !== null) }
  }

  #deleted(): FoldbackError {
    return new FoldbackError('session-deleted', `session "${this.#id}" has been deleted`)
  }
}
