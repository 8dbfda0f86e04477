import { type Batch, type Entry, type Event, FORMAT_VERSION, type ForkSource, nameOfKey } from '#core'
import { MAX_EVENTS_PER_ROW, pack } from './rows.js'
import type { Statements } from './statements.js'

/** The first seq of the source's row that holds `seq`, if there is one. A fork may begin inside a row of chunks. */
export async function startOfRow(sql: Statements, { key }: ForkSource, seq: number): Promise<number> {
  const [row] = await sql<{ first: number }[]>`
    select first_seq as first from foldback.events
    where session = ${key} and last_seq >= ${seq} and last_seq < ${seq + MAX_EVENTS_PER_ROW} order by last_seq limit 1`
  return row?.first ?? seq
}

/**
 * One statement, in which the server copies the source's rows before `events`. It gives a row if it made the fork.
 * The lock on the source puts it wholly before or after a redaction: one that comes later finds the fork.
 */
export function insertFork(
  sql: Statements,
  key: string,
  { labels, parent }: Entry,
  source: ForkSource,
  { id: batch, events }: { id: string; events: readonly Event[] },
): PromiseLike<{ count: number }> {
  const { id, tenant = '' } = nameOfKey(key)
  const rows = pack(events)
  const [first = 0, head = 0] = [events[0]?.seq, events.at(-1)?.seq]
  return sql`
    with source as (
      select from foldback.sessions
      where id = ${source.key} and rewritten_at <= ${source.head}
        and (extract(epoch from created_at) * 1000000)::bigint / 1000 = ${source.createdAt}
      for share
    ), made as (
      insert into foldback.sessions (id, format, head) select ${key}, ${FORMAT_VERSION}, ${head} from source
      on conflict do nothing returning id, created_at
    ), entered as (
      insert into foldback.catalogue
      select id, ${tenant}, ${id}, (extract(epoch from created_at) * 1000000)::bigint,
        ${parent?.id ?? null}, ${parent?.relation ?? null}, ${parent?.at ?? null}
      from made returning session, tenant, created
    ), labelled as (
      insert into foldback.labels
      select session, key, value, tenant, created from entered, json_each_text(${JSON.stringify(labels)}::text::json)
    ), copied as (
      insert into foldback.events
      select copy.* from made, foldback.events, jsonb_populate_record(events, jsonb_build_object('session', made.id)) as copy
      where events.session = ${source.key} and events.last_seq < ${first}
    ), added as (
      insert into foldback.events (session, batch, first_seq, last_seq, type, body)
      select id, ${batch}, own.* from made, unnest(
        ${rows.map(({ first }) => first)}::bigint[],
        ${rows.map(({ last }) => last)}::bigint[],
        ${rows.map(({ type }) => type)}::text[],
        string_to_array(${rows.map(({ body }) => body).join('\n')}, chr(10))
      ) as own
    ), cached as (
      insert into foldback.snapshots (session, key, seq, body)
      select id, key, seq, body from made, foldback.snapshots where session = ${source.key} and seq < ${first}
    )
    select from made`
}

/** After a statement that made no fork: whether an earlier attempt did. Its empty update waits for a standby. */
export async function outcomeOfFork(
  sql: Statements,
  key: string,
  { id, events }: Batch,
): Promise<'forked' | 'taken' | 'stale'> {
  const [session] = await sql<{ stored: boolean }[]>`
    with stored as (
      update foldback.sessions set head = head
      where id = ${key} and exists (
        select from foldback.events where session = ${key} and last_seq = ${events.at(-1)?.seq ?? -1} and batch = ${id}
      )
      returning id
    )
    select exists (select from stored) as stored from foldback.sessions where id = ${key}`
  return session ? (session.stored ? 'forked' : 'taken') : 'stale'
}
