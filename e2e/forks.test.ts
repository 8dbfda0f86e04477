import { sumUsage } from 'foldback'
import { describe, expect, it, vi } from 'vitest'
import { assistantMessage, isEvent, MemoryEventLog, prepareHosted, refOf, textOf, userMessage, verifyLog } from '#core'
import { anthropic, openaiChat } from '#formats'
import { RetrieveContext } from '#tools'
import { history } from '../packages/core/src/conformance/history.js'
import { plainCodec } from '../packages/core/src/conformance/plain-codec.js'
import { seeded } from './crash/agent.js'
import { rig } from './support/engine-rig.js'
import { freshDb, noServer } from './support/postgres.js'
import { workerOn } from './support/postgres-log.js'
import { eventsOf, worker } from './support/workers.js'

const LONG = history().user('Fix the build.').reads(14, 900).messages
const complete = async () => 'The build was looked into.'
const seqOf = async (session, type) => (await eventsOf(session)).find((event) => event.type === type).seq

async function logOn(kind: string) {
  if (kind === 'memory') return new MemoryEventLog()
  const db = await freshDb()
  return (await workerOn(noServer ? { folder: db } : { url: db })).log
}

describe.each(['memory', 'postgres'])('a fork, in %s', (kind) => {
  it("gives its parent's request at every event: in a bracket, before a result, among chunks, after an undo", async () => {
    const { ctx, session, pressure } = await rig({ messages: LONG, complete, pruner: true, log: await logOn(kind) })
    await pressure()
    await session.append([0, 1, 2].map((chunk) => ({ type: 'assistant/chunk', data: { format: 'test', chunk } })))
    await session.undo()
    await ctx.compaction.compactNow(session)
    await session.append(history().user('Go on.').calls('a', 'b').results().messages)
    for (let at = 26; at <= session.state.head; at++) {
      await ctx.sessions.fork('a', `at${at}`, { at })
      const fork = await ctx.sessions.open(`at${at}`)
      for (const codec of [anthropic, openaiChat])
        expect(JSON.stringify(await fork.replay(codec))).toBe(JSON.stringify(await session.replay(codec, { at })))
      expect(await verifyLog(fork.log)).toMatchObject({ ok: true, openCompaction: undefined })
    }
  })

  it('from before a redaction lacks the text, and keeps it out', async () => {
    const secret = 'sk-live-4f9a81c07be2d635'
    const { ctx } = await rig({ messages: [userMessage(`Use ${secret}.`)], log: await logOn(kind) })
    const { catalogue } = ctx.log
    const copy = catalogue.fork.bind(catalogue)
    // The redaction comes after the parent has been read, and before it is copied.
    vi.spyOn(catalogue, 'fork').mockImplementationOnce(async (...given) => {
      await ctx.sessions.redact(secret, { sessions: ['a'] })
      return copy(...given)
    })
    const fork = await ctx.sessions.fork('a', 'b', { at: 1 })
    await fork.append(userMessage(`I said ${secret}.`))
    expect(JSON.stringify(await eventsOf(fork))).not.toContain(secret.slice(-8))
  })

  it('outlives its parent, with its refs, its labels and its lineage', async () => {
    const { ctx, session, pressure } = await rig({ messages: LONG, complete, log: await logOn(kind) })
    await ctx.plugin(RetrieveContext)
    await pressure()
    await ctx.sessions.label('a', { user: 'ann', title: 'Build' })
    const [request, at] = [(await session.prepare(anthropic)).body, session.state.head]
    const ref = refOf((await session.stateAt(3)).nodes[2])
    await ctx.sessions.fork('a', 'b', { labels: { title: 'Another try' } })
    await ctx.sessions.delete('a')
    const fork = await ctx.sessions.open('b')
    expect(JSON.stringify((await fork.prepare(anthropic)).body)).toBe(JSON.stringify(request))
    const call = { type: 'tool-call' as const, id: 'c', name: 'retrieve_context', arguments: JSON.stringify({ ref }) }
    expect(textOf(await ctx.tools.run(fork, call))).toContain('src/file1.ts:1 ')
    expect(await ctx.sessions.info('b')).toMatchObject({
      labels: { user: 'ann', title: 'Another try' },
      parent: { id: 'a', relation: 'fork', at },
    })
  })
})

describe('a fork', () => {
  it.each(['compaction/start', 'compaction/summary', 'compaction/end'])(
    'at %s pays for no summary again',
    async (type) => {
      const { ctx, session, pressure, llm } = await rig({ messages: LONG, complete })
      await pressure()
      llm.mockClear()
      const fork = await ctx.sessions.fork('a', 'b', { at: await seqOf(session, type) })
      const [theirs, ours] = [await session.prepare(plainCodec), await fork.prepare(plainCodec)]
      expect(llm).not.toHaveBeenCalled()
      expect(JSON.stringify(ours.body)).toContain('The build was looked into.')
      expect(fork.state.nodes).toHaveLength(session.state.nodes.length)
      if (type === 'compaction/end') expect(ours.body).toEqual(theirs.body)
    },
  )

  it.each(['compaction/start', 'compaction/end'])('at %s is billed only for its own calls', async (type) => {
    const usage = { input: 900, output: 40 }
    const paid = (text) => ({ ...assistantMessage(text), usage })
    const { ctx, session, pressure } = await rig({ messages: LONG, complete: async () => paid('Looked into.') })
    await pressure()
    const before = (await sumUsage(ctx)).total
    await ctx.sessions.fork('a', 'b', { at: await seqOf(session, type) })
    await (await ctx.sessions.fork('b', 'c')).step(plainCodec, () => paid('Done.'))
    const { total } = await sumUsage(ctx)
    expect([total.foldback, total.agent.input]).toEqual([before.foldback, usage.input])
    expect(before.foldback.input).toBeGreaterThan(0)
  })

  it('has the drafts of its parent', async () => {
    const { ctx, session, llm } = await rig({ messages: LONG, complete })
    const preview = await ctx.previews.create(session)
    llm.mockClear()
    await ctx.previews.apply(await ctx.sessions.fork('a', 'b'), preview.id)
    expect(llm).not.toHaveBeenCalled()
  })

  it("has no part in its parent's linked sessions", async () => {
    const ctx = await worker()
    const hosted = { codec: anthropic, header: {}, onMismatch: 'link' as const }
    const ask = async (id, text) =>
      (await prepareHosted(ctx, id, [userMessage(text)], () => undefined, hosted)).session.id
    await ask('a', 'Fix the bug')
    const link = await ask('a', 'Write a title')
    await ctx.sessions.fork('a', 'b')
    expect(await ask('b', 'Write a title')).toMatch(/^b~/)
    await ctx.sessions.delete('b')
    expect((await ctx.sessions.page()).sessions.map(({ id }) => id)).toEqual([link, 'a'])
  })

  it.each([
    ['a', 'a', {}, 'session-mismatch'],
    ['nobody', 'b', {}, 'not-found'],
    ['a', 'b', { at: 2 }, 'not-found'],
    ['a', 'b', { at: 0.5 }, 'bad-options'],
    ['a', 'b\n', {}, 'bad-options'],
  ])('of %j to %j with %j fails with %s, and makes nothing', async (id, newId, options, code) => {
    const { ctx } = await rig({ messages: [userMessage('hi')] })
    await expect(ctx.sessions.fork(id, newId, options)).rejects.toMatchObject({ code })
    expect((await ctx.sessions.page()).sessions).toHaveLength(1)
  })
})

describe('the history of a session', () => {
  async function paged(session, limit: number) {
    const entries = []
    let cursor: number | undefined
    do {
      const page = await session.history({ limit, cursor })
      entries.unshift(...page.entries)
      cursor = page.cursor
    } while (cursor !== undefined)
    return entries
  }

  it('keeps its ids and times across a compaction, a fork and a new process', async () => {
    const { ctx, log, session, pressure } = await rig({ messages: LONG, complete })
    const before = await paged(session, 1000)
    await pressure()
    await ctx.sessions.fork('a', 'b')
    const after = await paged(await (await worker(log)).sessions.get('b'), 4)
    expect(after.map((entry) => ({ ...entry, shown: 'whole' }))).toEqual(before)
    expect([after[4].shown, after.at(-1).shown]).toEqual(['hidden', 'whole'])
  })

  it.each([1, 2, 3, 4, 5])(
    'holds just the messages that still count, whatever the host took back (seed %i)',
    async (seed) => {
      const random = seeded(seed)
      const session = await (await worker()).sessions.open('a')
      const arrays = [[userMessage('start'), assistantMessage('ok')]]
      await session.sync(arrays[0])
      for (let turn = 0; turn < 30; turn++) {
        const base = arrays[Math.floor(random() * arrays.length)]
        const kept = base.slice(0, base.length > 2 && random() < 0.4 ? -2 : undefined)
        arrays.push([...kept, userMessage(`question ${turn}`), assistantMessage(`answer ${turn}`)])
        await session.sync(arrays.at(-1))
        await session.append(Array.from({ length: random() * 40 }, () => ({ type: 'test/note', data: 0 })))
        const entries = await paged(session, 1 + Math.floor(random() * 4))
        expect(entries.map(({ message }) => message)).toEqual(arrays.at(-1))
      }
      expect((await eventsOf(session)).filter((event) => isEvent(event, 'surface/revert')).length).toBeGreaterThan(10)
    },
  )
})
