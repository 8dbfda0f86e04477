// The statements that create a session. Each is one, so that no session is ever without the labels by which it is to be erased.
import type { Fragment } from 'postgres'
import { type Entry, type Event, FORMAT_VERSION, type ForkSource, nameOfKey } from '#core'
import { MAX_EVENTS_PER_ROW, pack } from './rows.js'
import type { Statements } from './statements.js'
import { addingRows, type Written } from './writing.js'

/** The parts of a statement that enter the session in its own table `written` into the catalogue. */
function entering(sql: Statements, key: string, { labels, parent }: Entry): Fragment {
  const { id, tenant = '' } = nameOfKey(key)
  return sql`
    entered as (
      insert into foldback.catalogue
      select id, ${tenant}, ${id}, (extract(epoch from created_at) * 1000000)::bigint,
        ${parent?.id ?? null}, ${parent?.relation ?? null}, ${parent?.at ?? null}
      from written returning session, tenant, created
    ), labelled as (
      insert into foldback.labels
      select session, key, value, tenant, created from entered, json_each_text(${JSON.stringify(labels)}::text::json)
    )`
}

export function insertSession(sql: Statements, key: string, entry: Entry): Written {
  const insert = sql`insert into foldback.sessions (id, format) values (${key}, ${FORMAT_VERSION}) on conflict do nothing`
  // A trigger writes an entry that holds only the name.
  if (!entry.parent && Object.keys(entry.labels).length === 0) return insert
  return sql`with written as (${insert} returning id, created_at), ${entering(sql, key, entry)} select from written`
}

/** The first seq of the source's row that holds `seq`, if there is one. A fork may begin inside a row of chunks. */
export async function startOfRow(sql: Statements, { key }: ForkSource, seq: number): Promise<number> {
  const [row] = await sql<{ first: number }[]>`
    select first_seq as first from foldback.events
    where session = ${key} and last_seq >= ${seq} and last_seq < ${seq + MAX_EVENTS_PER_ROW} order by last_seq limit 1`
  return row?.first ?? seq
}

/**
 * The server copies the source's rows before `events`. The lock on the source puts the fork wholly before or after a
 * redaction: one that comes later finds the fork.
 */
export function insertFork(
  sql: Statements,
  key: string,
  entry: Entry,
  source: ForkSource,
  { id: batch, events }: { id: string; events: readonly Event[] },
): Written {
  const [first = 0, head = 0] = [events[0]?.seq, events.at(-1)?.seq]
  return sql`
    with source as (
      select from foldback.sessions
      where id = ${source.key} and rewritten_at <= ${source.head}
        and (extract(epoch from created_at) * 1000000)::bigint / 1000 = ${source.createdAt}
      for share
    ), written as (
      insert into foldback.sessions (id, format, head) select ${key}, ${FORMAT_VERSION}, ${head} from source
      on conflict do nothing returning id, created_at
    ), ${entering(sql, key, entry)}, copied as (
      insert into foldback.events
      select copy.* from written, foldback.events, jsonb_populate_record(events, jsonb_build_object('session', id)) as copy
      where events.session = ${source.key} and events.last_seq < ${first}
    ), added as (${addingRows(sql, batch, pack(events))}), cached as (
      insert into foldback.snapshots (session, key, seq, body)
      select id, key, seq, body from written, foldback.snapshots where session = ${source.key} and seq < ${first}
    )
    select from written`
}
