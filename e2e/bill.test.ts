import { OpenAILlm } from 'foldback/hosts/openai'
import { Offload } from 'foldback/pruner'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { assistantMessage, MemoryEventLog, sumUsage, userMessage } from '#core'
import { history } from '../packages/core/src/conformance/history.js'
import { plainCodec } from '../packages/core/src/conformance/plain-codec.js'
import { rig } from './support/engine-rig.js'
import { ModelServer, REFUSALS, retryAfter } from './support/model-server.js'
import { gate } from './support/workers.js'

const reading = (steps) => history().user('Fix the build.').reads(steps, 280)
const cap = (count) => ({ maxCalls: { count, perMs: 3_600_000 } })
const paid = (input, more = {}) => ({ ...assistantMessage('gist'), usage: { input, output: 10, ...more } })

describe('a summary call', () => {
  it('is in the log before it is sent', async () => {
    const made = await rig({
      messages: reading(24).messages,
      header: { model: 'm' },
      complete: async () => JSON.stringify(await made.dataOf('summary/call')),
    })
    await made.pressure()
    expect(made.checkpoint()).toContain('[{"purpose":"pass","summarizer":"model","model":"m"}]')
  })

  it('counts against the cap when it is aborted', async () => {
    let stop: AbortController
    const complete = () => stop.abort() ?? gate().opened
    const { ctx, session, llm, dataOf } = await rig({ messages: reading(24).messages, options: cap(3), complete })
    for (let tries = 0; tries < 6; tries++) {
      stop = new AbortController()
      await ctx.compaction.compactIfNeeded(session, 'pressure', stop.signal).catch(() => undefined)
    }
    expect(llm).toHaveBeenCalledTimes(3)
    expect(await dataOf('summary/result')).toMatchObject(Array(3).fill({ outcome: 'aborted' }))
  })

  it('keeps the usage of a reply that was refused as a summary', async () => {
    const { ctx, pressure } = await rig({
      messages: reading(24).messages,
      complete: () => ({ ...paid(70), stop: 'length' }),
    })
    expect((await pressure()).outcome).toBe('failed')
    expect((await sumUsage(ctx)).total.foldback).toMatchObject({ calls: 1, input: 70 })
  })

  it('is logged and capped at each retry of our own Llm', async () => {
    const server = await ModelServer.start({ reply: () => retryAfter(REFUSALS.rateLimit, 0) })
    onTestFinished(() => server.close())
    const { ctx, pressure, dataOf } = await rig({
      messages: reading(24).messages,
      header: { model: 'm' },
      options: cap(3),
    })
    await ctx.plugin(OpenAILlm, { baseURL: server.url, apiKey: 'test', maxRetries: 9 })
    await pressure()
    expect(server.requests).toHaveLength(3)
    expect(await dataOf('summary/result')).toMatchObject(Array(3).fill({ outcome: 'failed', error: '429' }))
  })

  it('is logged and capped when a pruner makes it', async () => {
    const { messages } = history().user('go').reads(5, 2000).says('ok')
    const { ctx, pressure, llm, dataOf } = await rig({ messages, options: cap(2), complete: () => 'gist' })
    await ctx.plugin(Offload, { strategies: [{ method: 'summarize', target: 'tool-results' }] })
    expect((await pressure()).code).toBe('pruned')
    expect(llm).toHaveBeenCalledTimes(2)
    expect(await dataOf('summary/call')).toMatchObject(Array(2).fill({ purpose: 'prune' }))
  })

  it('keeps to the cap among workers that draft at the same moment', async () => {
    const [log, options] = [new MemoryEventLog(), { draftAhead: true, ...cap(1) }]
    const complete = vi.fn(() => gate().opened)
    const workers = []
    for (let count = 0; count < 3; count++) {
      workers.push(await rig({ log, options, complete }))
      await workers[count].play(reading(1))
    }
    await workers[0].session.append(history().reads(20, 280).messages)
    await Promise.all(workers.map(({ session }) => session.prepare(plainCodec)))
    await vi.waitFor(() => expect(complete).toHaveBeenCalled())
    expect([complete.mock.calls.length, (await workers[0].dataOf('summary/call')).length]).toEqual([1, 1])
  })
})

describe('a context that lives for one request', () => {
  it.each([
    [1, 0],
    [3, 1],
  ])('of %i steps throws away %i drafts in a session of several passes', async (steps, thrownAway) => {
    const log = new MemoryEventLog()
    let made = await rig({ log, messages: reading(1).messages })
    for (let request = 0; request < 66 / steps; request++) {
      // A pass gets its answer, and a draft is still waiting for its own when the request ends.
      const complete = () => (made.session.state.bracket ? 'gist' : gate().opened)
      made = await rig({ log, options: { draftAhead: true }, complete })
      await made.play(history().reads(steps, 280))
      await made.ctx.dispose()
    }
    const outcomes = (await made.dataOf('summary/result')).map(({ outcome }) => outcome)
    expect(outcomes.filter((outcome) => outcome === 'answered').length).toBeGreaterThan(1)
    expect(outcomes.filter((outcome) => outcome === 'aborted')).toHaveLength(thrownAway)
  })
})

describe('sumUsage', () => {
  async function answered(scope, id, input, labels = undefined) {
    const session = await scope.sessions.open(id, { model: 'm', window: 10_000 }, { labels })
    await session.append(userMessage('hi'))
    await session.step(plainCodec, () => paid(input))
    return session
  }

  it("keeps the agent's tokens and ours apart, and counts a drafted summary once", async () => {
    const complete = () => paid(500, { cacheRead: 400, cacheWrite: 50 })
    const { ctx, session } = await rig({ messages: reading(20).messages, complete })
    await ctx.previews.apply(session, (await ctx.previews.create(session)).id)
    await session.step(plainCodec, () => paid(300))
    expect((await sumUsage(ctx, { session: 'a' })).total).toEqual({
      agent: { calls: 1, unreported: 0, input: 300, output: 10, cacheRead: 0, cacheWrite: 0 },
      foldback: { calls: 1, unreported: 0, input: 500, output: 10, cacheRead: 400, cacheWrite: 50 },
    })
  })

  it('counts a summary from before calls were logged, and a call whose worker died', async () => {
    const { ctx, session } = await rig({ messages: [userMessage('hi')] })
    const old = {
      id: 'd',
      purpose: 'ahead',
      covers: [],
      text: 't',
      summarizer: 'model',
      usage: { input: 7, output: 1 },
    }
    await session.append([
      { type: 'compaction/draft', data: old },
      { type: 'summary/call', data: { purpose: 'pass', summarizer: 'model' } },
    ])
    expect((await sumUsage(ctx)).total.foldback).toMatchObject({ calls: 2, unreported: 1, input: 7 })
  })

  it.each([{ labels: { plan: 'free' } }, { price: {} }])('refuses %j beside a session', async (more) => {
    const { ctx } = await rig({ messages: [] })
    await expect(sumUsage(ctx, { session: 'a', ...more })).rejects.toMatchObject({ code: 'bad-options' })
  })

  it('counts a reply that was taken back', async () => {
    const { ctx } = await rig({})
    const session = await answered(ctx, 'b', 100)
    await session.sync([userMessage('hi')])
    await session.step(plainCodec, () => paid(20))
    expect(session.state.nodes).toHaveLength(2)
    expect((await sumUsage(ctx)).total.agent).toMatchObject({ calls: 2, input: 120 })
  })

  it('does not count what a fork inherited', async () => {
    const { ctx, session } = await rig({ messages: reading(24).messages, complete: () => paid(500) })
    await session.step(plainCodec, () => paid(100))
    const fork = await ctx.sessions.fork('a', 'b')
    await fork.append(userMessage('hi'))
    await fork.step(plainCodec, () => paid(20))
    expect((await sumUsage(ctx)).rows).toMatchObject([
      { key: 'a', agent: { input: 100 }, foldback: { input: 500 } },
      { key: 'b', agent: { input: 20 }, foldback: { calls: 0 } },
    ])
  })

  it('groups by tenant and by label, and shows a tenant only its own', async () => {
    const { ctx } = await rig({})
    await answered(ctx.forTenant('acme'), 's', 1, { user: 'ann' })
    await answered(ctx.forTenant('acme'), 't', 20)
    await answered(ctx.forTenant('other'), 's', 300, { user: 'ann' })
    const inputs = async (scope, options) =>
      (await sumUsage(scope, options)).rows.map(({ key, agent }) => `${key} ${agent.input}`)
    expect(await inputs(ctx, { everyTenant: true, by: 'tenant' })).toEqual(['other 300', 'acme 21'])
    expect(await inputs(ctx, { everyTenant: true, by: { label: 'user' } })).toEqual(['ann 301', 'null 20'])
    expect(await inputs(ctx.forTenant('acme'), { labels: { user: 'ann' } })).toEqual(['s 1'])
    expect(await inputs(ctx.forTenant('acme'), { since: Date.now() + 1 })).toEqual([])
    await expect(sumUsage(ctx.forTenant('acme'), { everyTenant: true })).rejects.toThrow()
    await expect(sumUsage(ctx.forTenant('other'), { session: 't' })).rejects.toMatchObject({ code: 'not-found' })
  })

  it('prices what it is given a price for, and names the rest', async () => {
    const { ctx, session } = await rig({ header: { model: 'm' } })
    for (const [model, asked] of [
      ['m-2026', 'm'],
      ['n', 'n'],
    ]) {
      await session.setHeader({ model: asked })
      await session.append(userMessage('hi'))
      await session.step(plainCodec, () => ({ ...paid(1000, { cacheRead: 600, cacheWrite: 100 }), model }))
    }
    const { total, unpriced } = await sumUsage(ctx, { prices: { m: { input: 2, output: 10, cacheRead: 0.2 } } })
    expect([total.agent.cost, unpriced]).toEqual([(400 * 2 + 600 * 0.2 + 10 * 10) / 1e6, ['n']])
  })
})
