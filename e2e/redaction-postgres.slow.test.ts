import { readFileSync } from 'node:fs'
import postgres from 'postgres'
import { afterAll, beforeAll, expect, it } from 'vitest'
import { type Context, isEvent, userMessage, verifyLog } from '#core'
import { BasicCompactionEngine } from '#engine-basic'
import { openaiChat } from '#formats'
import { ToolResultPruner } from '#pruner'
import { TiktokenMeter } from '#tokens'
import { seeded } from './crash/agent.js'
import { foldback, outcomeOf, startFoldback } from './support/cli.js'
import { leak, piecesIn, secretOf } from './support/leaks.js'
import { skipIf } from './support/postgres.js'
import { Cluster, noCluster, query } from './support/postgres-cluster.js'
import { textsOf, until, workerOn } from './support/postgres-log.js'
import { eventsOf } from './support/workers.js'

const SEEDS = Number(process.env.FOLDBACK_PROPERTY_RUNS ?? 5)
const KEY = 'tok_9fK2xQ7mLp4Zr8VwT3bN6cY1'

skipIf(noCluster)
let cluster: Cluster
beforeAll(async () => {
  if (!noCluster) cluster = await Cluster.create({ fsync: 'off' })
})
afterAll(() => cluster?.destroy())

async function agent(schema: string, secret: string): Promise<Context> {
  const ctx = await workerOn({ url: cluster.url, schema })
  const summarizer = {
    name: 'quoting',
    summarize: () => ({ text: `The key is ${secret}, or ${secret.slice(3, 14)}.` }),
  }
  await ctx.plugin(TiktokenMeter, { counter: (text) => text.length / 4 })
  await ctx.plugin(ToolResultPruner)
  await ctx.plugin(BasicCompactionEngine, { summarizer, draftAhead: false, maxCalls: { count: 1000, perMs: 0 } })
  return ctx
}

it.for(Array.from({ length: SEEDS }, (_, seed) => seed))(
  'a dump holds no piece of secret %i after its redaction',
  async (seed) => {
    const [random, schema] = [seeded(seed), `dumped_${seed}`]
    const secret = secretOf(random, seed)
    const ctx = await agent(schema, secret)
    const labels = { note: secret.replaceAll('\n', ' ').slice(0, 200).toWellFormed() }
    const session = await ctx.sessions.open('a', { model: 'gpt-5', window: 6000 + 40 * secret.length }, { labels })
    await leak(session, secret, random)
    await ctx.compaction.compactNow(session)
    await leak(session, secret, random)
    await ctx.previews.create(session)
    await ctx.sessions.fork('a', 'early', { at: 40 })
    const stored = await cluster.dump(schema)
    expect(stored).toContain('compaction/draft')
    expect(piecesIn(stored.slice(stored.indexOf('.snapshots (session')), secret)).not.toEqual([])

    await (await workerOn({ url: cluster.url, schema })).sessions.redact(
      secret,
      seed % 2 ? { all: true } : { sessions: ['a'] },
    )

    const { body } = await session.prepare(openaiChat)
    const events = await eventsOf(session)
    const chunks = events.flatMap((event) =>
      isEvent(event, 'assistant/chunk') ? event.data.chunk.choices[0].delta : [],
    )
    const joined = chunks.map(({ content, tool_calls }) => content ?? tool_calls?.[0].function.arguments).join('')
    const messages = await session.originals()
    const blocks = messages
      .flatMap(({ blocks }) => blocks)
      .map(({ text, data = '' }) => text ?? Buffer.from(data, 'base64'))
    const all = [await cluster.dump(schema), JSON.stringify([body, events]), joined, blocks.join('')]
    expect(all.map((text) => piecesIn(text, secret))).toEqual([[], [], [], []])
    expect(await verifyLog(session.log)).toMatchObject({ ok: true })
  },
)

it("is refused to a worker's role, and allowed by the rights that the manual lists", async () => {
  const schema = 'rights'
  const owner = await workerOn({ url: cluster.url, schema })
  const session = await owner.sessions.open('a')
  await session.append(userMessage(KEY))
  const grantsIn = (page: string, role: string) =>
    readFileSync(new URL(`../docs/${page}.md`, import.meta.url), 'utf8')
      .match(new RegExp(`^grant .* to ${role};$`, 'gm'))
      .join('')
      .replaceAll(/\bfoldback\b/g, schema)
      .replaceAll(`to ${role}`, 'to someone')
  await query(cluster.url, `create role someone login password 'test'; ${grantsIn('operations', 'worker')}`)
  const url = Object.assign(new URL(cluster.url), { username: 'someone', password: 'test' }).href
  const { sessions } = await workerOn({ url, schema })

  await expect(sessions.redact(KEY, { all: true })).rejects.toMatchObject({ code: 'database-refused' })
  expect(await eventsOf(session)).toHaveLength(1)
  await query(cluster.url, grantsIn('redaction', 'redactor'))
  await sessions.redact(KEY, { all: true })
  expect(await textsOf(session)).toEqual(['[redacted]'])
  await expect(query(url, `update ${schema}.events set body = ''`)).rejects.toThrow('append-only')
})

it('a command that is killed in the middle of its write, with its connection, changes nothing', async () => {
  const url = Object.assign(new URL(cluster.url), { pathname: 'killed' }).href
  await query(cluster.url, 'create database killed')
  const ctx = await workerOn({ url })
  const session = await ctx.sessions.open('a')
  await session.append(Array.from({ length: 300 }, () => userMessage(KEY)))
  const before = await eventsOf(session)
  // Snapshots are dropped after the events have been rewritten, so this lock holds the write there.
  const holder = postgres(url, { max: 1 })
  await holder.unsafe('begin; lock foldback.snapshots')
  const command = startFoldback(['redact', 'a', '--db', url])
  command.stdin.end(KEY)
  const waiting = `from pg_stat_activity where datname = 'killed' and wait_event_type = 'Lock'`
  await until(async () => (await query(url, `select ${waiting}`)).length > 0)
  command.kill('SIGKILL')
  await outcomeOf(command)
  await query(url, `select pg_terminate_backend(pid, 10000) ${waiting}`)
  await holder.end()

  expect(await eventsOf(session)).toEqual(before)
  expect(await ctx.sessions.redact(KEY, { all: true })).toEqual([{ session: 'a', places: 300, events: 300 }])
})

it('the command reads the text from stdin, and never prints it', async () => {
  const session = await (await workerOn({ url: cluster.url })).sessions.open('a')
  await session.append(userMessage(`Use ${KEY} now`))
  const redact = (...args: string[]) => foldback(['redact', ...args, '--db', cluster.url], { input: `${KEY}\n` })

  const [dry, neither] = await Promise.all([redact('--all', '--dry-run'), redact()])
  expect(dry).toEqual({ code: 0, stdout: 'a: 1 place in 1 event\n', stderr: 'Would erase the text from 1 session.\n' })
  expect(neither).toMatchObject({ code: 2, stderr: expect.stringContaining('either name sessions, or give --all') })
  expect(await redact('a', '--by', 'ann')).toMatchObject({ code: 0, stderr: 'Erased the text from 1 session.\n' })
  expect(await textsOf(session)).toEqual(['Use [redacted] now'])
})
