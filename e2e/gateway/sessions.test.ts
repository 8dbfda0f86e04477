import { savingsOf } from 'foldback/gateway'
import { describe, expect, it } from 'vitest'
import { prose } from '../../packages/core/src/conformance/history.js'
import { EVERY_WAY, gatewayRig, historyOf } from '../support/gateway-rig.js'
import { declaredIn, long } from '../support/host-rig.js'

const READ = ['read', { path: 'a.txt' }]
const SEARCH = ['retrieve_context', { pattern: 'zebr.' }]
/** Searches when it is asked to recall, and then repeats what it found. */
const recalling = ({ lastText }) =>
  lastText === 'Recall.' ? { calls: [SEARCH] } : lastText.includes('[End]') ? 'Searched.' : 'Done.'

async function listed(ctx) {
  const sessions = []
  for await (const session of ctx.sessions.list({ everyTenant: true })) sessions.push(session)
  return sessions
}

it('keeps each credential to its own sessions under one id, and stores none', async () => {
  const { ctx, server, agent } = await gatewayRig(
    { reply: recalling },
    { tenant: undefined, window: 4000, summarizer: 'installed' },
  )
  const [alice, mallory] = ['key-of-alice', 'key-of-mallory'].map((apiKey) => agent('openai-chat', false, { apiKey }))
  alice.history = long.with(1, { role: 'assistant', content: `${prose(200)}\nthe zebra sleeps\n${prose(200)}` })
  await alice.step()
  await alice.say('Recall.').step()
  expect(JSON.stringify(historyOf(server.requests.at(-1)).at(-1))).toContain('the zebra sleeps')

  // She hands back the very request that was sent for the other, with its checkpoint and refs.
  mallory.history = structuredClone(historyOf(server.requests[0]))
  await mallory.step()
  await mallory.say('Recall.').step()
  expect(JSON.stringify(server.requests.at(-1).body)).not.toContain('zebra')
  const sessions = await listed(ctx)
  expect(new Set(sessions.map(({ tenant }) => tenant)).size).toBe(2)
  for (const { id, tenant } of sessions)
    for await (const page of (await ctx.forTenant(tenant).sessions.get(id)).log.read())
      expect(tenant + JSON.stringify(page)).not.toContain('key-of-')
})

it.each([
  [{ 'x-claude-code-session-id': 's' }, { 'x-claude-code-session-id': 's', 'x-claude-code-agent-id': 'b' }, 's/b'],
  [
    { 'thread-id': 's', 'session-id': 's' },
    { 'thread-id': 'b', 'session-id': 's', 'x-codex-parent-thread-id': 's' },
    'b',
  ],
  [{ 'x-session-id': 's' }, { 'x-session-id': 'b', 'x-parent-session-id': 's' }, 'b'],
])(
  "gives a sub-agent that repeats its parent's history a session of its own, and no second summary: %o",
  async (parent, child, id) => {
    const { ctx, server, agent, count, calls } = await gatewayRig({}, { window: 4000 })
    const [main, sub] = [parent, child].map((defaultHeaders) => agent('openai-chat', false, { defaultHeaders }))
    main.history = [...long]
    await main.step()
    const summaries = savingsOf(calls).summaries
    sub.history = [...main.history]
    for (const turn of [1, 2, 3]) {
      await sub.say(`Sub ${turn}.`).step()
      await main.say(`Main ${turn}.`).step()
    }
    expect(JSON.stringify(server.requests.at(-1).body)).not.toContain('Sub ')
    expect((await listed(ctx)).find((session) => session.id === id).parent.id).toBe('s')
    expect([await count('surface/revert', 's'), await count('surface/revert', id)]).toEqual([0, 0])
    expect([summaries > 0, savingsOf(calls).summaries]).toEqual([true, summaries])
  },
)

it.each([
  [{ 'user-agent': 'opencode/1.19.5' }, []],
  [{ 'x-claude-code-request-class': 'auxiliary' }, []],
  [{}, ['retrieve_context']],
])(
  "offers our tool to a plain chat, but not to an agent's request for a title: %o",
  async (defaultHeaders, offered) => {
    const { server, agent } = await gatewayRig()
    await agent('anthropic', true, { defaultHeaders }).say('Name this.').step('ok', { tools: undefined })
    await agent('anthropic', true, { defaultHeaders }).say('Go.').step()
    expect(server.requests.map(declaredIn)).toEqual([offered, ['read', 'retrieve_context']])
  },
)

it('tells conversations with no id apart, and follows one whose client drops its oldest messages', async () => {
  const { ctx, agent } = await gatewayRig({ reply: ({ lastText }) => `About ${lastText}` })
  const [one, other] = [0, 1].map(() => agent('openai-chat', false, { defaultHeaders: {} }))
  for (let turn = 0; turn < 8; turn++) {
    await one.say(`one ${turn}`).step()
    await other.say(`other ${turn}`).step()
    one.history = one.history.slice(-6)
  }
  expect(await listed(ctx)).toHaveLength(2)
})

it.each([
  ['Claude Code', { 'x-claude-code-session-id': 's' }, { 'x-claude-code-context-compacted': 'true' }, {}, true],
  [
    'Codex',
    { 'thread-id': 's', 'x-codex-window-id': 's:0' },
    { 'x-codex-window-id': 's:1' },
    { 'x-codex-window-id': 's:1' },
    true,
  ],
  ['a client that does not say so', { 'x-session-id': 's' }, {}, {}, false],
])('reaches back past the own summary of %s', async (_, named, first, later, finds) => {
  const { server, agent } = await gatewayRig({ reply: recalling })
  const client = (more) => agent('openai-chat', false, { defaultHeaders: { ...named, ...more } })
  await client({}).say('Note that the zebra sleeps.').step()
  const resumed = client(first).say('A summary of the work so far.')
  await resumed.step()
  await Object.assign(client(later), { history: resumed.history }).say('Recall.').step()
  expect(JSON.stringify(server.requests.at(-1).body).includes('the zebra sleeps')).toBe(finds)
})

describe.each(EVERY_WAY)('a shadow of $format, streamed: $stream', ({ format, stream }) => {
  it("sends the client's own requests, and records what would have been sent", async () => {
    const { ctx, server, agent, calls, count } = await gatewayRig(
      { reply: () => ({ calls: [READ] }) },
      { shadow: true, window: 6000 },
    )
    const client = agent(format, stream).say('Read it all.')
    for (let turn = 0; turn < 12; turn++) {
      const asked = structuredClone(client.history)
      await client.step(prose(700))
      expect(historyOf(server.requests.at(-1))).toEqual(JSON.parse(JSON.stringify(asked)))
    }
    await expect.poll(() => count('gateway/call', 'shadow:a')).toBe(12)
    expect(server.requests).toHaveLength(12)
    expect(JSON.stringify(server.requests.at(-1).body)).not.toContain('retrieve_context')
    const { inputTokens, passes } = savingsOf(calls)
    expect(inputTokens.without).toBe(server.requests.reduce((sum, { tokens }) => sum + tokens, 0))
    expect(passes).toBeGreaterThan(0)
    expect(inputTokens.with).toBeLessThan(0.8 * inputTokens.without)
    expect(ctx.tokenMeter.measure((await ctx.forTenant('t').sessions.get('shadow:a')).state)).toBeLessThan(6000)
  })
})

it("estimates the client's own request to within a tenth", async () => {
  const { server, agent, calls } = await gatewayRig(
    { reply: () => ({ calls: [READ] }) },
    { window: 8000, summarizer: 'installed' },
  )
  const client = agent('anthropic', true).say('Read it all.')
  for (let turn = 0; turn < 20; turn++) await client.step(prose(700))
  await Object.assign(agent('anthropic', true, { fetch }), { history: client.history.slice(0, -2) }).step()
  const { usage, spared } = calls.at(-1)
  expect(spared).toBeGreaterThan(usage.input)
  expect((usage.input + spared) / server.requests.at(-1).tokens).toBeCloseTo(1, 1)
})

it('states savings net of the cache, of summaries and of retrieval', () => {
  const reply = (usage, figures) => ({ purpose: 'reply', usage: { output: 0, ...usage }, ...figures })
  const hit = reply({ input: 21_000, cacheRead: 20_000, cacheWrite: 1000 }, { spared: 80_000 })
  expect(savingsOf([hit]).cost).toEqual({ with: 2000 + 1250, without: 10_000 + 1250 })
  // A pass costs more than it saves at first: the client's own request would have been read from the cache.
  const pass = reply({ input: 20_000, cacheWrite: 20_000 }, { spared: 80_000, fresh: 1000 })
  const summary = { purpose: 'summary', usage: { input: 90_000, cacheRead: 90_000, output: 1000 } }
  const round = { purpose: 'retrieval', usage: { input: 20_000, cacheRead: 20_000, output: 0 } }
  expect(savingsOf([summary, pass, round])).toMatchObject({
    calls: 1,
    passes: 1,
    summaries: 1,
    retrievals: 1,
    cost: { with: 14_000 + 25_000 + 2000, without: 9900 + 1250 },
  })
  expect(savingsOf([reply({ input: 1000 }, { spared: -150 })]).cost).toEqual({ with: 1000, without: 850 })
})
