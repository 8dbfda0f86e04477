import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import postgres from 'postgres'
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest'
import { Context, isEvent, type Session } from '#core'
import { openaiChat } from '#formats'
import { PostgresLog } from '#persistence-pg'
import { history } from '../../packages/core/src/conformance/history.js'
import { freshDb, noServer, skipIf } from '../support/postgres.js'
import { query } from '../support/postgres-cluster.js'
import { until } from '../support/postgres-log.js'
import { HEADER, LEASE_MS, startAgent } from './agent.js'
import { audit, eventsIn } from './audit.js'
import { type Bundle, bundleWorker } from './bundle.js'
import { auditFork } from './forks.js'
import type { Orders } from './reports.js'
import { WorkerProcess } from './worker-process.js'

const NEEDS_SUMMARY = history().user('Fix the build.').reads(12, 200).messages
const NEEDS_PRUNING = history().user('Fix the build.').reads(1, 40_000).reads(2, 10).messages

skipIf(noServer)
let url: string
let bundle: Bundle
let agent: Context
/** Has no engine, meter or model. */
const bare = new Context()

beforeAll(async () => {
  if (noServer) return
  ;[url, bundle] = await Promise.all([freshDb(), bundleWorker()])
  agent = await startAgent({ url })
  await bare.plugin(PostgresLog, { url })
})
afterAll(() => Promise.all([bundle?.remove(), agent?.dispose(), bare.dispose()]))

async function haltedWorker(halt: NonNullable<Orders['halt']>, from = bundle) {
  const session = await bare.sessions.open(randomUUID(), halt.trigger ? { ...HEADER, window: 32_000 } : HEADER)
  await session.append(halt.trigger ? NEEDS_PRUNING : NEEDS_SUMMARY)
  const old = await session.replay(openaiChat)
  const worker = new WorkerProcess(from, { log: { url }, sessions: [session.id], seed: 1, halt })
  onTestFinished(async () => void (await worker.kill()))
  await worker.reported('halting')
  expect(worker.reports.at(-1)).toEqual({ kind: 'halting' })
  return { session, old, worker }
}

async function leaseRunsOut({ id }: Session) {
  const log = await bare.log.open(id)
  while ((await log.lease())?.live) await sleep(LEASE_MS / 10)
}

async function endings({ id }: Session) {
  return (await eventsIn(bare, id)).flatMap((event) => (isEvent(event, 'compaction/end') ? event.data.outcome : []))
}

describe('a worker that is killed', () => {
  it.each([
    { at: 'before compaction/start', ends: [] },
    { at: 'after compaction/start', ends: ['interrupted'] },
    { at: 'in the summarizer', ends: ['interrupted'] },
    { at: 'before compaction/summary', ends: ['interrupted'] },
    { at: 'after compaction/summary', ends: ['committed'] },
    { at: 'before compaction/end', ends: ['committed'] },
    { at: 'after compaction/end', ends: ['committed'] },
    { at: 'before compaction/prune', trigger: 'pressure', ends: ['interrupted'] },
    { at: 'after compaction/prune', trigger: 'pressure', ends: ['committed'] },
  ] as const)('$at leaves a log that the next open, with no engine, ends as $ends', async ({ ends, ...halt }) => {
    const { session, old, worker } = await haltedWorker({ ...halt, signal: 'SIGKILL' })
    expect(await worker.ended).toBe('SIGKILL')
    await leaseRunsOut(session)

    const request = await (await bare.sessions.open(session.id)).replay(openaiChat)

    expect(await endings(session)).toEqual(ends)
    if (ends[0] === 'committed') expect(JSON.stringify(request).length).toBeLessThan(JSON.stringify(old).length / 2)
    else expect(request).toEqual(old)
    expect(await audit(agent, session.id, worker.all('acknowledged'))).toEqual([])
  })
})

describe('a worker that is killed while the server copies its fork', () => {
  it.each([
    { server: 'goes on', forks: 1 },
    { server: 'gives up', forks: 0 },
  ])('leaves $forks whole forks and nothing else if the server $server', async ({ forks }) => {
    const session = await bare.sessions.open(randomUUID(), HEADER)
    await session.append(NEEDS_SUMMARY)
    const fork = { id: randomUUID(), at: session.state.head }
    // An uncommitted row with the key of one of the copies stops the statement halfway.
    const blocker = postgres(url, { max: 1 })
    onTestFinished(() => blocker.end({ timeout: 0 }))
    await blocker.unsafe(`begin; insert into foldback.events values ('${fork.id}', 9, 9, '', '', '')`)
    const worker = new WorkerProcess(bundle, { log: { url }, sessions: [session.id], seed: 1, fork })
    onTestFinished(async () => void (await worker.kill()))
    const copying = `from pg_stat_activity where datname = current_database() and query like '%with source as%' and pid <> pg_backend_pid()`
    await until(async () => (await query(url, `select ${copying} and wait_event_type = 'Lock'`)).length > 0)
    await worker.kill()
    expect(await bare.log.find(fork.id)).toBeUndefined()
    if (forks === 0) await query(url, `select pg_terminate_backend(pid) ${copying}`)
    else await blocker`rollback`
    await until(async () => (await query(url, `select ${copying}`)).length === 0)

    const { sessions } = await bare.sessions.page({ parent: session.id })
    const rows = await query(url, `select from foldback.events where session = '${fork.id}'`)
    expect([sessions.length, rows.length]).toEqual([forks, forks * (fork.at + 2)])
    for (const info of sessions) expect(await auditFork(bare, info)).toEqual([])
  })
})

describe('a worker that is stopped past its lease, and wakes', () => {
  async function overtaken(at: NonNullable<Orders['halt']>['at'], from?: Bundle) {
    const { session, worker } = await haltedWorker({ at, signal: 'SIGSTOP' }, from)
    await leaseRunsOut(session)
    const successor = await agent.sessions.open(session.id)
    if (successor.state.lastBracket?.outcome !== 'committed') await agent.compaction.compactNow(successor)
    const { head } = successor.state
    worker.signal('SIGCONT')
    await worker.ended
    const added = (await eventsIn(agent, session.id)).slice(head + 1).map(({ type }) => type)
    return { session, worker, added }
  }

  it.each([
    { at: 'in the summarizer', ends: ['interrupted', 'committed'], says: 'interrupted', logs: ['summary/result'] },
    { at: 'before compaction/summary', ends: ['interrupted', 'committed'], says: 'interrupted', logs: [] },
    { at: 'before compaction/end', ends: ['committed'], says: 'committed', logs: [] },
  ] as const)('$at logs at most what it paid for, and there is one commit', async ({ at, ends, says, logs }) => {
    const { session, worker, added } = await overtaken(at)
    expect({ added, ends: await endings(session) }).toEqual({ added: logs, ends })
    expect(worker.reports.at(-1)).toMatchObject({ kind: 'compacted', outcome: says })
    expect(await audit(agent, session.id, worker.all('acknowledged'))).toEqual([])
  })

  it.each([
    {
      without: 'fence',
      meanwhile: async ({ id }: Session) => agent.compaction.compactNow(await agent.sessions.open(id)),
      problem: /does not verify: event \d+ \(compaction\/summary\)/,
    },
    {
      without: 'edit-check',
      meanwhile: (session: Session) => session.pin(session.state.nodes.at(-1)?.origin ?? -1),
      problem: /does not verify: .* had made void/,
    },
  ] as const)(
    'is caught breaking the log once the $without is cut out of it',
    async ({ without, meanwhile, problem }) => {
      const sabotaged = await bundleWorker(without)
      onTestFinished(sabotaged.remove)
      const { session, worker } = await haltedWorker({ at: 'before compaction/summary', signal: 'SIGSTOP' }, sabotaged)
      await leaseRunsOut(session)
      await meanwhile(session)
      worker.signal('SIGCONT')
      await worker.ended
      expect((await audit(agent, session.id, worker.all('acknowledged'))).join()).toMatch(problem)
    },
  )
})
