// The statements that write events. Each gives a row if it wrote, and none if the session's head had moved.
import type { Fragment } from 'postgres'
import { type Batch, lockChange, type Rewrite } from '#core'
import type { Identity, Row } from './rows.js'
import type { Statements } from './statements.js'

export type Written = PromiseLike<{ count: number }>

/** Rows as five arrays. JSON holds no raw line break, so the bodies travel as lines, unescaped. */
function arraysOf(sql: Statements, rows: readonly Row[]): Fragment {
  return sql`
    ${rows.map(({ first }) => first)}::bigint[], ${rows.map(({ last }) => last)}::bigint[],
    ${rows.map(({ type }) => type)}::text[], ${rows.map(({ bases }) => `{${bases}}`)}::text[],
    string_to_array(${rows.map(({ body }) => body).join('\n')}, chr(10))`
}

/** The part of a statement that adds rows to the session whose `id` the statement's own table `written` holds. */
export function addingRows(sql: Statements, batch: string, rows: readonly Row[]): Fragment {
  return sql`
    insert into foldback.events (session, batch, first_seq, last_seq, type, bases, body)
    select id, ${batch}, first, last, type, nullif(bases, '{}')::bigint[], body
    from written, unnest(${arraysOf(sql, rows)}) as added (first, last, type, bases, body)`
}

function seenBy({ events }: Batch): number {
  return (events[0]?.seq ?? 0) - 1
}

/** Moving the head is the compare-and-swap: of writers that saw the same head, one finds it still there. */
export function appendRows(
  sql: Statements,
  { id, incarnation }: Identity,
  batch: Batch,
  rows: readonly Row[],
): Written {
  const lock = lockChange(batch.events)
  const seen = seenBy(batch)
  const [row] = rows
  // Most appends are one row and leave the lock alone, and the server runs this form of the statement faster.
  if (row && rows.length === 1 && row.bases.length === 0 && !lock) {
    return sql`
      with written as (
        update foldback.sessions set head = ${row.last}, updated_at = now()
        where id = ${id} and incarnation = ${incarnation} and head = ${seen}
        returning id
      )
      insert into foldback.events (session, batch, first_seq, last_seq, type, body)
      select id, ${batch.id}, ${row.first}, ${row.last}, ${row.type}, ${row.body} from written`
  }
  const holder = lock?.kind === 'take' ? JSON.stringify(lock.compaction) : null
  return sql`
    with written as (
      update foldback.sessions set head = ${seen + batch.events.length}, updated_at = now(),
        compaction = case when ${lock !== undefined} then ${holder} else compaction end,
        lease_until = coalesce(clock_timestamp() + ${holder ? batch.leaseMs : null} * interval '1 ms', lease_until)
      where id = ${id} and incarnation = ${incarnation} and head = ${seen}
      returning id
    ) ${addingRows(sql, batch.id, rows)}`
}

/** `rows` are those that replace stored ones, and then those of the batch. */
export function rewriteRows(
  sql: Statements,
  { id, incarnation }: Identity,
  { batch, labels }: Rewrite,
  rows: readonly Row[],
): Written {
  return sql`
    select where foldback.rewrite(
      ${id}, ${incarnation}, ${seenBy(batch)}, ${batch.id}, ${lockChange(batch.events)?.kind === 'release'},
      ${JSON.stringify(labels)}::text::json, ${arraysOf(sql, rows)}
    )`
}

/**
 * After a statement that wrote nothing, finds out whether an earlier attempt stored its batch. If so, it makes an empty
 * update: only a write waits for a synchronous standby, and the earlier attempt's wait may have been cut short.
 * Undefined if there is no such session. With no incarnation, any session of the id will do.
 */
export async function confirmStored(
  sql: Statements,
  { id, incarnation }: Pick<Identity, 'id'> & Partial<Identity>,
  batch: Batch,
): Promise<boolean | undefined> {
  const isNamed = sql`id = ${id} and incarnation = coalesce(${incarnation ?? null}, incarnation)`
  const [session] = await sql<{ stored: boolean }[]>`
    with stored as (
      update foldback.sessions set head = head
      where ${isNamed} and exists (
        select from foldback.events
        where session = ${id} and last_seq = ${batch.events.at(-1)?.seq ?? -1} and batch = ${batch.id}
      )
      returning id
    )
    select exists (select from stored) as stored from foldback.sessions where ${isNamed}`
  return session?.stored
}
