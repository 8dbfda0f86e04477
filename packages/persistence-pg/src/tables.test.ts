import { randomUUID } from 'node:crypto'
import { readFileSync } from 'node:fs'
import postgres from 'postgres'
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest'
import { FORMAT_VERSION, stamp, userMessage, verifyLog } from '#core'
import { freshDb, noServer, skipIf } from '../../../e2e/support/postgres.js'
import { query } from '../../../e2e/support/postgres-cluster.js'
import { textsOf, workerOn } from '../../../e2e/support/postgres-log.js'

skipIf(noServer)
let url: string
beforeAll(async () => {
  url = await freshDb()
})

const chunks = (count: number, chunk: unknown = 'a') =>
  Array.from({ length: count }, () => ({ type: 'assistant/chunk', data: { format: 'test', chunk } }))

async function all<T>(items: AsyncIterable<T>) {
  const found = []
  for await (const item of items) found.push(item)
  return found
}

/** A session of two messages, in a schema of its own. */
async function stored() {
  const schema = `s${randomUUID().replaceAll('-', '')}`
  const ctx = await workerOn({ url, schema })
  const session = await ctx.sessions.open('a')
  await session.append([userMessage('one'), userMessage('two')])
  const sql = (text: string) => query(`${url}${url.includes('?') ? '&' : '?'}search_path=${schema}`, text)
  return { ctx, session, sql, schema, another: () => workerOn({ url, schema }) }
}

describe('the schema', () => {
  it('is created once by workers that start together', async () => {
    const workers = await Promise.all(Array.from({ length: 8 }, () => workerOn({ url, schema: 'together' })))
    await Promise.all(workers.map(async ({ sessions }) => (await sessions.open('a')).append(userMessage('hi'))))
    expect(await query(url, 'select head from together.sessions')).toEqual([{ head: '7' }])
  })

  it('is not created by looking', async () => {
    const { log } = await workerOn({ url, schema: 'unused' })
    const found = [await log.find('a'), await all(log.list()), await all(log.locked()), await log.delete('a')]
    expect(found).toEqual([undefined, [], [], false])
    expect(await query(url, `select from pg_namespace where nspname = 'unused'`)).toEqual([])
  })

  it('is refused if tables of those names belong to someone else', async () => {
    await query(url, 'create schema theirs; create table theirs.events ()')
    const { log } = await workerOn({ url, schema: 'theirs' })
    await expect(log.open('a')).rejects.toThrow(/refused: relation "events" already exists/)
    expect(await query(url, `select tablename from pg_tables where schemaname = 'theirs'`)).toHaveLength(1)
  })

  it('is refused if a later release has migrated it, and so is a session in a later format', async () => {
    const { sql, another } = await stored()
    await sql(`update sessions set format = ${FORMAT_VERSION + 1}`)
    await expect((await another()).sessions.open('a')).rejects.toMatchObject({ code: 'newer-format' })
    await sql('insert into foldback_migrations values (99)')
    await expect((await another()).sessions.open('b')).rejects.toMatchObject({ code: 'newer-format' })
  })

  it('is not put into a database whose encoding would lose text', async () => {
    const latin = new URL(`${url.split('?')[0]}_latin`)
    await query(url, `create database ${latin.pathname.slice(1)} encoding 'LATIN1' locale 'C' template template0`)
    await expect((await workerOn({ url: latin.href })).sessions.open('a')).rejects.toThrow(/encoding LATIN1/)
  })

  it('serves a worker whose role has only the rights that the manual lists', async () => {
    const { sql, schema } = await stored()
    await sql(`create role ${schema} login password 'test';
      grant usage on schema ${schema} to ${schema};
      grant select on foldback_migrations to ${schema};
      grant select, insert on events to ${schema};
      grant select, insert, update on sessions, snapshots to ${schema}`)
    onTestFinished(async () => void (await sql(`drop owned by ${schema}; drop role ${schema}`)))
    const ctx = await workerOn({
      url: Object.assign(new URL(url), { username: schema, password: 'test' }).href,
      schema,
    })
    await (await ctx.sessions.open('b')).append(chunks(300))
    expect(await sql('select session from snapshots')).toEqual([{ session: 'b' }])
    await expect(ctx.sessions.delete('b')).rejects.toMatchObject({ code: 'database-refused' })
    await sql(`grant delete on sessions to ${schema}`)
    expect(await ctx.sessions.delete('b')).toBe(true)
  })
})

describe('stored events', () => {
  it('cannot be changed, even by their owner, except by erasing a whole session', async () => {
    const { ctx, session, sql } = await stored()
    for (const text of [
      `update events set body = '{}'`,
      'delete from events where last_seq = 1',
      'truncate events',
      'truncate sessions cascade',
      `insert into events select * from events on conflict (session, last_seq) do update set body = '{}'`,
    ]) {
      await expect(sql(text), text).rejects.toThrow(/append-only/)
    }
    expect(await textsOf(session)).toEqual(['one', 'two'])
    await session.append(chunks(300))
    await ctx.sessions.delete('a')
    expect(await sql('select from events union all select from snapshots union all select from sessions')).toEqual([])
  })

  it('leave no row behind when appends race with the deletion', async () => {
    const { sql, ctx, another } = await stored()
    const rival = await another()
    for (let round = 0; round < 20; round++) {
      const session = await ctx.sessions.open('a')
      const appending = async () => {
        for (;;) await session.append(chunks(130))
      }
      await Promise.all([expect(appending()).rejects.toHaveProperty('code', 'session-deleted'), rival.log.delete('a')])
      expect(await sql('select from events')).toEqual([])
    }
  })

  it('share a row if they are consecutive chunks of a batch, within bounds', async () => {
    const { session, sql } = await stored()
    await session.append([...chunks(600), userMessage('between'), ...chunks(3, 'x'.repeat(100_000))])
    const rows = await sql('select (last_seq - first_seq + 1)::int as events from events order by last_seq')
    expect(rows.map(({ events }) => events)).toEqual([1, 1, 512, 88, 1, 2, 1])
  })

  it('come in pages of a few megabytes, however large each is', async () => {
    const { session } = await stored()
    await session.append(Array.from({ length: 5 }, () => userMessage('x'.repeat(3_000_000))))
    expect((await all(session.log.read({ from: 2 }))).map((page) => page.length)).toEqual([2, 2, 1])
  })

  it.each([
    ['is torn', `update events set body = left(body, 20) where last_seq = 1`, 1],
    ['is in the wrong place', `update events set body = replace(body, '"seq":1', '"seq":7') where last_seq = 1`, 1],
    ['is missing', 'delete from events where last_seq = 1', 1],
    ['is missing at the end', 'delete from events where first_seq = 2', 2],
  ])('are never skipped in silence when a row %s', async (_, damage, seq) => {
    const { session, sql } = await stored()
    await session.append(chunks(3))
    await sql(`alter table events disable trigger user; ${damage}`)
    expect(await verifyLog(session.log)).toMatchObject({ ok: false, seq })
    await expect(session.log.get([seq])).rejects.toThrow(`event ${seq} of session "a" is missing or damaged`)
  })
})

describe('at scale', () => {
  it('a session opens from its snapshot without reading its history, and the same without one', async () => {
    const { session, sql, another } = await stored()
    await session.append(chunks(1000))
    await session.append(userMessage('three'))
    const open = async () => (await (await another()).sessions.get('a')).state
    await sql('truncate snapshots')
    expect(await open()).toEqual(session.state)
    await sql(`alter table events disable trigger user; update events set body = '' where type = 'assistant/chunk'`)
    expect(await open()).toEqual(session.state)
  })

  it('lists sessions and locks beyond one page', async () => {
    const { ctx, sql } = await stored()
    await sql(`insert into sessions (id, format, compaction, lease_until)
      select n::text, 1, '"c"', now() from generate_series(1, 2000) as n`)
    expect(new Set((await all(ctx.log.list())).map(({ id }) => id)).size).toBe(2001)
    expect(await all(ctx.log.locked())).toHaveLength(2000)
  })

  it('works on tables partitioned as the manual shows, and keeps to the partitions of its session', async () => {
    const manual = readFileSync(new URL('../../../docs/operations.md', import.meta.url), 'utf8')
    const partitioning = /```sql\n(-- Partition.*?)```/s.exec(manual)?.[1] ?? ''
    const own = await freshDb()
    await (await workerOn({ url: own })).sessions.open('first')
    await query(own, partitioning)
    // Any statement that so much as plans to look at the other partition now waits, and fails.
    const [other] = await query(
      own,
      `select 1 - satisfies_hash_partition('foldback.events'::regclass, 2, 1, 'a'::text collate "C")::int as n`,
    )
    const blocker = postgres(own, { max: 1 })
    onTestFinished(() => blocker.end({ timeout: 0 }))
    const tables = ['sessions', 'events', 'snapshots'].map((table) => `foldback.${table}_${other?.n}`)
    await blocker.unsafe(`begin; lock ${tables.join()}`)

    const { log } = await workerOn({ url: own, prepare: false, retryMs: 0, timeoutMs: 5000 })
    const session = await log.open('a')
    const start = { type: 'compaction/start', data: { id: 'c', trigger: 'manual', owner: 'test' } }
    const batches = [stamp([start], -1, 0), stamp(chunks(2), 0, 0)].map((events) => ({ id: 'b', events, leaseMs: 1 }))
    for (const batch of [...batches, ...batches]) expect(await session.append(batch)).toBe('appended')
    await session.saveSnapshot('key', 0, 'saved')
    expect([await session.loadSnapshot('key'), await session.renew('c', 60_000)]).toEqual(['saved', true])
    expect(await session.lease()).toEqual({ compaction: 'c', live: true })
    expect(await all(session.read({ from: 2 }))).toEqual([await session.get([2])])
    await blocker`rollback`
    await expect(query(own, `delete from foldback.events`)).rejects.toThrow(/append-only/)
    expect(await log.delete('a')).toBe(true)
    expect(await query(own, 'select from foldback.events')).toEqual([])
  })
})
