// The statements that read events.
import type { Fragment } from 'postgres'
import { MAX_QUOTED, MAX_QUOTED_IN_ALL, type Stored } from './repeats.js'
import { type Identity, MAX_EVENTS_PER_ROW, type Row } from './rows.js'
import type { Reading } from './session-rows.js'
import type { Statements } from './statements.js'

const PAGE_EVENTS = 2 * MAX_EVENTS_PER_ROW
const PAGE_BYTES = 4 * 1024 * 1024

/** A row of a read, joined with its session. If no events match, there is one row, with a null body. */
export interface Found extends Omit<Row, 'body' | 'bases'> {
  readonly head: number
  readonly rewrittenAt: number
  readonly isBase: boolean
  readonly body: string | null
  readonly bases: number[] | null
}

/**
 * Looks each row up by its whole key. Given `last_seq = any (…)`, the planner reads all rows of a session that its
 * statistics take for a short one, such as a new fork.
 */
function rowsAt(sql: Statements, id: string, seqs: Fragment): Fragment {
  return sql`(
    select stored.* from (select distinct unnest(${seqs}) as seq) as wanted, lateral (
      select first_seq, last_seq, type, bases, body from foldback.events
      where session = ${id} and last_seq = seq limit 1
    ) as stored
  )`
}

/**
 * Gets the rows that are `asked` for and their bases together, so that no redaction can come between the two. Bases
 * have bases, and `needed` holds one array for each generation: with a row for each base the planner would expect
 * thousands, and have the statement compiled at every run.
 */
function withBases(sql: Statements, { id, incarnation }: Identity, asked: Fragment): PromiseLike<Found[]> {
  return sql<Found[]>`
    with recursive asked as (${asked}), needed (seqs) as (
      select array(select unnest(bases) from asked except select last_seq from asked)
      union all
      select array(
        select base from ${rowsAt(sql, id, sql`seqs`)} as younger, unnest(bases) as base where base < last_seq
      ) from needed where seqs <> '{}'
    )
    select head, rewritten_at as "rewrittenAt", is_base as "isBase",
      first_seq as first, last_seq as last, type, to_json(bases) as bases, body
    from foldback.sessions left join (
      select false as is_base, * from asked
      union all
      select true, * from ${rowsAt(sql, id, sql`array(select unnest(seqs) from needed)`)} as base
    ) as found on true
    where id = ${id} and incarnation = ${incarnation}`
}

/**
 * Every step runs this, mostly to find nothing, and planning it takes several times as long as that. The seqs stand in
 * subqueries, where they cannot make one plan look better than another, so the server keeps its plan.
 */
export function rowsFrom(sql: Statements, session: Identity, from: number, to: number): PromiseLike<Found[]> {
  const [lastStart, end] = [Math.min(to, from + PAGE_EVENTS), Math.min(from + PAGE_EVENTS, to + MAX_EVENTS_PER_ROW)]
  const asked = sql`
    select first_seq, last_seq, type, bases, body from (
      select *, sum(octet_length(body)) over (order by last_seq) - octet_length(body) as bytes_before
      from foldback.events
      where session = ${session.id} and first_seq <= (select ${lastStart}::bigint)
        and last_seq >= (select ${from}::bigint) and last_seq < (select ${end}::bigint)
    ) as page where bytes_before < ${PAGE_BYTES}`
  return withBases(sql, session, asked)
}

export function rowsHolding(sql: Statements, session: Identity, seqs: number[]): PromiseLike<Found[]> {
  const asked = sql`
    select distinct on (last_seq) holder.* from unnest(${seqs}::bigint[]) as wanted, lateral (
      select first_seq, last_seq, type, bases, body from foldback.events
      where session = ${session.id} and last_seq >= wanted and last_seq < wanted + ${MAX_EVENTS_PER_ROW}
      order by last_seq limit 1
    ) as holder`
  return withBases(sql, session, asked)
}

/** The newest of these events that a summary may quote, as many as it is compared with. */
export function rowsToQuote(sql: Statements, { id }: Identity, seqs: number[]): PromiseLike<Stored[]> {
  return sql<Stored[]>`
    select last_seq as last, body from (
      select last_seq, body, sum(octet_length(body)) over (order by last_seq desc) as bytes
      from ${rowsAt(sql, id, sql`${seqs}::bigint[]`)} as covered
      where first_seq = last_seq and octet_length(body) <= ${MAX_QUOTED}
    ) as newest where bytes <= ${MAX_QUOTED_IN_ALL} order by last_seq`
}

/** The seqs of the rows that have one of these among their bases. */
export async function rowsRepeating(sql: Statements, { id }: Identity, seqs: number[]): Promise<number[]> {
  const rows = await sql<{ seq: number }[]>`
    select last_seq as seq from foldback.events where session = ${id} and bases && ${seqs}::bigint[]`
  return rows.map(({ seq }) => seq)
}

/** Undefined if there is no such session. */
export function readingOf(found: readonly Found[]): Reading | undefined {
  const [rows, bases]: [Row[], Row[]] = [[], []]
  for (const { isBase, first, last, type, body, bases: own } of found) {
    if (body !== null) (isBase ? bases : rows).push({ first, last, type, body, bases: own ?? [] })
  }
  rows.sort((a, b) => a.last - b.last)
  return found[0] && { head: found[0].head, rewrittenAt: found[0].rewrittenAt, rows, bases }
}
