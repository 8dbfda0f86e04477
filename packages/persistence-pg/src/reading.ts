// The statements that read events. Each gets the rows that it asks for and their bases together, so that no redaction
// can come between the two.
import { MAX_EVENTS_PER_ROW, type Row } from './rows.js'
import type { Identity } from './session-log.js'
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

export function rowsFrom(
  sql: Statements,
  { id, incarnation }: Identity,
  from: number,
  to: number,
): PromiseLike<Found[]> {
  return sql<Found[]>`
    with asked as (
      select first_seq, last_seq, type, bases, body from (
        select *, sum(octet_length(body)) over (order by last_seq) - octet_length(body) as bytes_before
        from foldback.events
        where session = ${id} and first_seq <= ${Math.min(to, from + PAGE_EVENTS)}
          and last_seq >= ${from} and last_seq < ${Math.min(from + PAGE_EVENTS, to + MAX_EVENTS_PER_ROW)}
      ) as page where bytes_before < ${PAGE_BYTES}
    )
    select head, rewritten_at as "rewrittenAt", is_base as "isBase",
      first_seq as first, last_seq as last, type, to_json(bases) as bases, body
    from foldback.sessions left join (
      select false as is_base, * from asked
      union all
      select true, first_seq, last_seq, type, bases, body from foldback.events where session = ${id}
        and last_seq = any (array(select base from asked, unnest(bases) as base where base < ${from}))
    ) as found on true
    where id = ${id} and incarnation = ${incarnation}`
}

export function rowsHolding(sql: Statements, { id, incarnation }: Identity, seqs: number[]): PromiseLike<Found[]> {
  return sql<Found[]>`
    with asked as (
      select distinct on (last_seq) holder.* from unnest(${seqs}::bigint[]) as wanted, lateral (
        select first_seq, last_seq, type, bases, body from foldback.events
        where session = ${id} and last_seq >= wanted and last_seq < wanted + ${MAX_EVENTS_PER_ROW}
        order by last_seq limit 1
      ) as holder
    )
    select head, rewritten_at as "rewrittenAt", is_base as "isBase",
      first_seq as first, last_seq as last, type, to_json(bases) as bases, body
    from foldback.sessions left join (
      select false as is_base, * from asked
      union all
      select true, first_seq, last_seq, type, bases, body from foldback.events where session = ${id}
        and last_seq = any (array(select unnest(bases) from asked except select last_seq from asked))
    ) as found on true
    where id = ${id} and incarnation = ${incarnation}`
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
