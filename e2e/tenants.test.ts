import { withFoldback } from 'foldback/hosts/openai'
import OpenAI from 'openai'
import { beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest'
import { Context, type EventLog, MemoryLog, prepareHosted, type SessionInfo, textOf, userMessage } from '#core'
import { createFoldback } from '#foldback'
import { anthropic } from '#formats'
import { history } from '../packages/core/src/conformance/history.js'
import { plainCodec } from '../packages/core/src/conformance/plain-codec.js'
import { rig } from './support/engine-rig.js'
import { ModelServer } from './support/model-server.js'
import { freshDb, noServer } from './support/postgres.js'
import { textsOf } from './support/postgres-log.js'
import { gate, worker } from './support/workers.js'

let url: string
let schemas = 0
beforeAll(async () => {
  url = await freshDb()
})

async function idsOf(listing: AsyncIterable<SessionInfo>): Promise<string[]> {
  const ids = []
  for await (const { id, tenant } of listing) ids.push(tenant ? `${tenant}/${id}` : id)
  return ids
}

/** A host's call with one message under the id `chat`. It gives the session that took it. */
async function ask(ctx: Context, text: string, options: { labels?: Record<string, string> } = {}) {
  const hosted = { codec: anthropic, header: { model: 'claude-sonnet-4-5' }, onMismatch: 'link' as const, ...options }
  return (await prepareHosted(ctx, 'chat', [userMessage(text)], () => undefined, hosted)).session
}

describe.each(['memory', 'postgres'])('tenants and labels, in %s', (kind) => {
  async function context(options = {}): Promise<Context> {
    const place = { ...(noServer ? { folder: url } : { url }), schema: `s${schemas++}` }
    const ctx = await createFoldback({ db: kind === 'memory' ? kind : place, retrieval: true, ...options })
    onTestFinished(() => ctx.dispose())
    return ctx
  }

  it('gives each tenant, and nobody, a session of its own under one id', async () => {
    const ctx = await context()
    const scopes = [ctx, ctx.forTenant('a'), ctx.forTenant('b')]
    for (const scope of scopes) await (await scope.sessions.open('chat')).append(userMessage(`${scope.tenant}`))
    for (const scope of scopes) expect(await textsOf(await scope.sessions.get('chat'))).toEqual([`${scope.tenant}`])
    expect(await idsOf(ctx.sessions.list())).toEqual(['chat'])
    expect(await idsOf(ctx.forTenant('a').log.list())).toEqual(['a/chat'])
    expect((await idsOf(ctx.sessions.list({ everyTenant: true }))).sort()).toEqual(['a/chat', 'b/chat', 'chat'])
    expect(await ctx.forTenant('a').sessions.deleteAll()).toBe(1)
    expect((await idsOf(ctx.sessions.list({ everyTenant: true }))).sort()).toEqual(['b/chat', 'chat'])
  })

  it('keeps sessions in memory from one scope to the next, under one bound for all tenants', async () => {
    const ctx = await context({ maxIdleSessions: 2 })
    const open = (tenant: string) => ctx.forTenant(tenant).sessions.open('chat')
    const first = await open('a')
    await ctx.forTenant('a').dispose()
    expect(await open('a')).toBe(first)
    await open('b')
    await open('c')
    expect(await open('a')).not.toBe(first)
  })

  it('lets no scope widen itself', async () => {
    const ctx = await context()
    const scope = ctx.forTenant('a')
    const child = new Context({ parent: scope })
    const theirs = await ctx.forTenant('b').sessions.open('chat')
    const call = { type: 'tool-call' as const, id: 'c', name: 'retrieve_context', arguments: '{}' }
    for (const each of [scope, child]) {
      expect(() => each.forTenant('b')).toThrow('serves tenant "a"')
      await expect(each.sessions.page({ everyTenant: true })).rejects.toThrow('serves tenant "a"')
      await expect(each.tools.run(theirs, call)).rejects.toThrow('serves tenant "a"')
      expect([await each.get('log').find('chat'), each.log.catalogue]).toEqual([undefined, undefined])
    }
    await expect(scope.plugin(MemoryLog)).rejects.toThrow("cannot be installed in a tenant's scope")
    await expect(ctx.sessions.get('b\u001fchat')).rejects.toThrow('control character')
    expect(() => ctx.forTenant(undefined as never)).toThrow('tenant')
  })

  it('sets labels at an open, changes them later, and erases by them', async () => {
    const { sessions } = (await context()).forTenant('t')
    await sessions.open('a', undefined, { labels: { user: 'ann', plan: 'free' } })
    await sessions.open('b', undefined, { labels: { user: 'bob' } })
    await sessions.open('b', undefined, { labels: { plan: 'free' } })
    await sessions.label('a', { plan: null, title: 'Taxes' })
    expect((await sessions.info('a'))?.labels).toEqual({ user: 'ann', title: 'Taxes' })
    expect(await idsOf(sessions.list({ labels: { user: 'bob', plan: 'free' } }))).toEqual(['t/b'])
    expect(await sessions.deleteAll({ labels: { user: 'ann' }, idleMs: 60_000 })).toBe(0)
    expect(await sessions.deleteAll({ labels: { user: 'ann' } })).toBe(1)
    await expect(sessions.label('a', { user: 'x' })).rejects.toMatchObject({ code: 'not-found' })
    expect(await idsOf(sessions.list())).toEqual(['t/b'])
  })

  it.each([
    {},
    { labels: {} },
    { label: { a: 'b' } },
    { labels: { a: undefined } },
    JSON.parse('{"labels":{"__proto__":"x"}}'),
  ])('erases nothing for the selection %j', async (selection) => {
    const { sessions } = await context()
    await expect(sessions.deleteAll(selection)).rejects.toMatchObject({ code: 'bad-options' })
  })

  it('gives linked sessions and sub-agents the tenant and labels of their parent, and lists them under it', async () => {
    const ctx = (await context()).forTenant('t')
    await ask(ctx, 'Fix the bug', { labels: { user: 'ann' } })
    const link = await ask(ctx, 'Write a title', { labels: { user: 'ann' } })
    await ctx.sessions.open('agent', undefined, { parent: 'chat', labels: { role: 'search' } })
    await ctx.sessions.label('chat', { user: 'anne' })
    const { sessions } = await ctx.sessions.page({ parent: 'chat' })
    expect(sessions).toMatchObject([
      { id: 'agent', tenant: 't', labels: { user: 'ann', role: 'search' }, parent: { relation: 'sub-agent' } },
      { id: link.id, tenant: 't', labels: { user: 'anne' }, parent: { id: 'chat', relation: 'link' } },
    ])
  })
})

it('two tenants draft at once under one id, and each gets its own summary', async () => {
  const [asked, answering] = [[], gate()]
  const summarize = async ({ nodes }) => {
    const text = `gist of ${textOf(nodes[0].message)}`
    asked.push(text)
    await answering.opened
    return { text }
  }
  const { ctx } = await rig({ options: { draftAhead: true, summarizer: { name: 'slow', summarize } } })
  const sessions = []
  for (const tenant of ['a', 'b']) {
    const session = await ctx.forTenant(tenant).sessions.open('chat', { window: 10_000 })
    for (const message of history().user(tenant).reads(23, 280).messages)
      await (message.role === 'assistant' ? session.step(plainCodec, () => message) : session.append(message))
    sessions.push(session)
  }
  await vi.waitFor(() => expect(asked).toEqual(['gist of a', 'gist of b']))
  answering.open()
  await vi.waitFor(() => expect(sessions.map(({ state }) => state.drafts[0]?.text)).toEqual(asked))
})

it.each([Number.NaN, '30d', null])('a session is not erased for being idle for %s ms', async (idleMs) => {
  const { sessions } = await worker()
  await sessions.open('a')
  await expect(sessions.delete('a', { idleMs })).rejects.toMatchObject({ code: 'bad-options' })
  expect(await idsOf(sessions.list())).toEqual(['a'])
})

it('an adapter takes a scope and labels', async () => {
  await using server = await ModelServer.start({ reply: () => 'Hello.' })
  const ctx = (await worker()).forTenant('t')
  const client = new OpenAI({ baseURL: server.url, apiKey: 'dummy' })
  const { chat } = withFoldback(ctx, { session: 'a', client, labels: { user: 'ann' } })
  await chat.completions.create({ model: 'gpt-5', messages: [{ role: 'user', content: 'Hi.' }] })
  expect(await idsOf(ctx.sessions.list({ labels: { user: 'ann' } }))).toEqual(['t/a'])
})

describe('a log with no catalogue', () => {
  async function context(): Promise<Context> {
    const ctx = new Context()
    await ctx.plugin(MemoryLog)
    Object.assign<EventLog, object>(ctx.log, { catalogue: undefined })
    return ctx
  }

  it('still links, lists, recovers and erases', async () => {
    const ctx = await context()
    await ask(ctx, 'Fix the bug', { labels: {} })
    await ask(ctx, 'Write a title')
    expect(await idsOf(ctx.sessions.list())).toHaveLength(2)
    expect([await ctx.sessions.recover(), await ctx.sessions.delete('chat')]).toEqual([[], true])
    expect(await idsOf(ctx.sessions.list())).toEqual([])
  })

  it('says what it cannot do, and creates nothing', async () => {
    const ctx = await context()
    for (const use of [
      () => ctx.forTenant('t').sessions.open('a'),
      () => ctx.sessions.open('a', undefined, { labels: { user: 'ann' } }),
      () => ctx.sessions.deleteAll({ labels: { user: 'ann' } }),
      () => ctx.sessions.page(),
    ])
      await expect(use()).rejects.toThrow('the installed log has no catalogue')
    expect(await idsOf(ctx.sessions.list())).toEqual([])
  })
})
