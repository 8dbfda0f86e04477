// `npx tsx e2e/fixtures/format-2/write.ts` makes the fixtures. Once format 2 is released, they are never made anew.
// e2e/released/upgrade.ts tries the fence against the real 0.1.0; here its statements stand in for it.
import { readFileSync } from 'node:fs'
import { Readable } from 'node:stream'
import postgres from 'postgres'
import { describe, expect, it, onTestFinished } from 'vitest'
import { exporting, FENCE, isFormat1, MemoryEventLog, textOf, userMessage, verifyLog } from '#core'
import { createFoldback } from '#foldback'
import { openaiChat, readTranscript } from '#formats'
import { foldback } from './support/cli.js'
import { freshDb, noServer, skipIf } from './support/postgres.js'
import { query } from './support/postgres-cluster.js'
import { textsOf, until, workerOn } from './support/postgres-log.js'
import { violations } from './support/validate.js'
import { eventsOf, typesOf, worker } from './support/workers.js'

const fixture = (name) => readFileSync(new URL(`./fixtures/${name}`, import.meta.url), 'utf8')
const exportOf = (text) => readTranscript(Readable.from([Buffer.from(text)])) as Promise<{ events; format; warnings }>

async function restored(format: number): Promise<string> {
  const url = await freshDb()
  await query(url, fixture(`format-${format}/dump.sql`))
  return url
}

describe('what 0.1.0 understands', () => {
  const revert = { to: 3, later: 'drop', reason: 'the host has changed its history from here', surface: [] }
  const checkpoint = (ledger) => ({ ...userMessage('x', 'checkpoint'), checkpoint: { ref: 'r', summary: 's', ledger } })

  it('is all that it wrote, whose export keeps its bytes', async () => {
    const text = fixture('format-1/log.jsonl')
    expect(`${(await exportOf(text)).events.map(exporting({})).join('\n')}\n`).toBe(text)
  })

  it.each([
    ['session/link', {}],
    ['summary/call', {}],
    ['surface/redact', {}],
    ['request/header', { hostOwned: true }],
    ['request/header', { pluginTools: [] }],
    ['request/header', { alternates: true }],
    ['surface/revert', { ...revert, reasoningDroppedThrough: 1 }],
    ['surface/revert', { ...revert, reason: 'the host has returned to an earlier branch' }],
    ['user/message', checkpoint({ facts: [] })],
    ['user/message', checkpoint({ actions: [{ what: 'x', receipt: true }] })],
    ['user/message', { ...userMessage('x'), native: { format: 'f', unsent: { attached: true } } }],
    ['compaction/summary', { batch: [{ type: 'user/message', data: checkpoint({ turns: [] }) }] }],
  ])('is not %s with %j', (type, data) => {
    expect(isFormat1({ type, data })).toBe(false)
  })
})

describe('a log with no catalogue', () => {
  const open = async (log) => (await worker(Object.assign(log, { catalogue: undefined }))).sessions.open('a')

  it('gets an event that 0.1.0 refuses, once, with the first that it would misread', async () => {
    const log = new MemoryEventLog()
    const session = await open(log)
    await session.append(userMessage('hi'))
    await session.setHeader({ hostOwned: true })
    await (await open(log)).setHeader({ alternates: true })
    expect(await typesOf(session)).toEqual(['user/message', 'request/header', FENCE.type, 'request/header'])
  })

  it('gets it after an import of several batches, whose seqs stay', async () => {
    const source = await (await worker()).sessions.open('a', { hostOwned: true })
    await source.append(Array.from({ length: 600 }, () => userMessage('hi')))
    const [session, events] = [await open(new MemoryEventLog()), await eventsOf(source)]
    await session.import({ format: 'foldback', events, warnings: [] })
    expect(await eventsOf(session)).toEqual([...events, expect.objectContaining(FENCE)])
  })
})

describe('a database of format 1', () => {
  skipIf(noServer)

  /** Every statement of 0.1.0 about an open session has this condition. */
  async function heldBy010(url: string): Promise<() => Promise<boolean>> {
    const [{ incarnation }] = await query(url, 'select incarnation from foldback.sessions')
    const text = `update foldback.sessions set head = head where id = 'format-1' and incarnation = '${incarnation}' returning id`
    return async () => (await query(url, text)).length > 0
  }

  it('shuts a running worker of 0.1.0 out of a session at our first write, and none of our own', async () => {
    const url = await restored(1)
    const stillWorks = await heldBy010(url)
    const [writer, other] = [await workerOn({ url }), await workerOn({ url })]
    const [first, second] = [await writer.sessions.get('format-1'), await other.sessions.get('format-1')]
    const [reading, leasing] = [await other.log.open('format-1'), await other.log.open('format-1')]
    expect([await stillWorks(), (await writer.sessions.info('format-1')).format]).toEqual([true, 1])
    await first.append(userMessage('one'))
    expect([await stillWorks(), (await writer.sessions.info('format-1')).format]).toEqual([false, 2])
    await second.append(userMessage('two'))
    expect((await textsOf(first)).slice(-2)).toEqual(['one', 'two'])
    expect([(await verifyLog(reading)).ok, await leasing.lease()]).toEqual([
      true,
      expect.objectContaining({ live: false }),
    ])
  })

  it('does so at a redaction too, and still tells a deleted session from the next of its id', async () => {
    const url = await restored(1)
    const stillWorks = await heldBy010(url)
    const { sessions, log } = await workerOn({ url })
    const stale = await log.open('format-1')
    await sessions.redact('Never commit. NUL', { sessions: ['format-1'] })
    expect(await stillWorks()).toBe(false)
    await sessions.delete('format-1')
    await sessions.open('format-1')
    await expect(stale.get([0])).rejects.toMatchObject({ code: 'session-deleted' })
  })

  it('is migrated beside a long transaction without stopping a writer, and with every session in the catalogue', async () => {
    const url = await restored(1)
    const stillWorks = await heldBy010(url)
    await query(url, `insert into foldback.sessions (id, format) select n::text, 1 from generate_series(1, 5500) as n`)
    const blocker = postgres(url, { max: 1 })
    onTestFinished(() => blocker.end({ timeout: 0 }))
    await blocker.unsafe(`begin; insert into foldback.sessions (id, format) values ('late', 1)`)
    const { sessions } = await workerOn({ url, retryMs: 60_000 })
    const migrating = sessions.page({ limit: 1 })
    const waiting = `select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`
    await until(async () => (await query(url, waiting)).length > 0)
    expect(await stillWorks()).toBe(true)
    await blocker`commit`
    expect((await migrating).sessions).toMatchObject([{ id: 'late' }])
    await query(url, `insert into foldback.sessions (id, format) values ('later', 1)`)
    expect(await query(url, 'select count(*)::int from foldback.catalogue')).toEqual([{ count: 5503 }])
  })
})

describe('the fixtures of format 2', () => {
  const EXPORT = () => fixture('format-2/log.jsonl')

  async function expectWhole(db: string): Promise<void> {
    const ctx = await createFoldback({ db, retrieval: true })
    onTestFinished(() => ctx.dispose())
    const { sessions, tools } = ctx.forTenant('acme')
    const session = await sessions.get('fork')
    expect(await eventsOf(session)).toEqual((await exportOf(EXPORT())).events)
    expect(await verifyLog(session.log)).toMatchObject({ ok: true })
    expect(await sessions.info('fork')).toMatchObject({
      format: 2,
      labels: { user: 'ann', title: 'Another try' },
      parent: { id: 'chat', relation: 'fork', at: (await typesOf(session)).indexOf('session/fork') - 1 },
    })
    expect(`${JSON.stringify(await session.replay(openaiChat))}\n`).toBe(fixture('format-2/request.json'))
    const { ref } = session.state.nodes.find(({ message }) => message.source === 'checkpoint').message.checkpoint
    const call = { type: 'tool-call' as const, id: 'a', name: 'retrieve_context', arguments: JSON.stringify({ ref }) }
    expect(textOf(await tools.run(session, call))).toContain('src/file1.ts')
    await session.append(userMessage('The key is sk-fixture-5b1e9c7d20af.'))
    expect((await textsOf(session)).at(-1)).toBe('The key is [redacted].')
    expect(violations('openai-chat', (await session.prepare(openaiChat)).body)).toEqual([])
  }

  it('use every type of event that is new', async () => {
    expect((await exportOf(EXPORT())).events.map(({ type }) => type)).toEqual(
      expect.arrayContaining(['session/fork', 'session/link', 'summary/call', 'summary/result', 'surface/redact']),
    )
  })

  it('open whole from an export, which comes out as it went in', async () => {
    const db = await freshDb()
    expect(await foldback(['import', '-', '--session', 'fork', '--db', db], { input: EXPORT() })).toMatchObject({
      code: 0,
    })
    expect((await foldback(['log', 'acme/fork', '--db', db])).stdout).toBe(EXPORT())
    await expectWhole(db)
  })

  it('would be refused in a later format', async () => {
    await expect(exportOf(EXPORT().replace('"format":2', '"format":3'))).rejects.toMatchObject({ code: 'newer-format' })
  })

  it.skipIf(noServer)('open whole from a dump', async () => {
    const url = await restored(2)
    await expectWhole(url)
    const ctx = await workerOn({ url })
    const { sessions } = await ctx.sessions.page({ everyTenant: true, labels: { user: 'ann' } })
    expect(sessions.map(({ parent }) => parent?.relation)).toEqual(['fork', 'sub-agent', 'link', undefined])
    expect((await query(url, 'select from foldback.events where bases is not null')).length).toBeGreaterThan(0)
    expect(await textsOf(await ctx.forTenant('globex').sessions.get('proxied'))).toEqual([
      'Go.',
      'Looking.',
      expect.any(String),
      'Found it.',
    ])
    for await (const { id } of ctx.log.list())
      expect(await verifyLog(await ctx.log.open(id))).toMatchObject({ ok: true })
  })
})
