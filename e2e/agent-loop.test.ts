import Anthropic from '@anthropic-ai/sdk'
import { createFoldback } from 'foldback'
import { AnthropicLlm } from 'foldback/hosts/anthropic'
import { OpenAILlm } from 'foldback/hosts/openai'
import OpenAI from 'openai'
import { describe, expect, it, onTestFinished } from 'vitest'
import { toolCalls, toolResult, userMessage } from '#core'
import { codecs } from '#formats'
import { prose } from '../packages/core/src/conformance/history.js'
import { ModelServer, REFUSALS } from './support/model-server.js'

const SUMMARY = 'The agent has read some files.'

/** For each format: a model, the plugin that summarizes with it, and how its own SDK sends a request. */
const HOSTS = {
  'openai-chat': {
    model: 'gpt-5',
    llm: [OpenAILlm, {}],
    send: (connection, body) =>
      new OpenAI(connection).chat.completions.create({ ...body, stream_options: { include_usage: true } }),
  },
  'openai-responses': {
    model: 'gpt-5',
    llm: [OpenAILlm, { api: 'responses' }],
    send: (connection, body) => new OpenAI(connection).responses.create(body),
  },
  anthropic: {
    model: 'claude-opus-5-5',
    llm: [AnthropicLlm, {}],
    send: (connection, body) => new Anthropic(connection).messages.create(body),
  },
}

const isSummary = ({ headers }) => !headers['x-agent']
const thinkAndRead = (request, turn) =>
  isSummary(request) ? SUMMARY : { thinking: 'One more.', calls: [['read', { path: `file${turn}.ts` }]] }

/** An agent that reads one file after another, against a server with the given rules. */
async function startAgent(format, { window, stream = false, ...rules }, serverWindow = window) {
  const { model, llm, send } = HOSTS[format]
  const server = await ModelServer.start({ reply: thinkAndRead, window: serverWindow, ...rules })
  const ctx = await createFoldback({ db: 'memory' })
  onTestFinished(() => ctx.dispose().then(() => server.close()))
  const connection = { baseURL: server.url, apiKey: 'test', maxRetries: 0 }
  await ctx.plugin(llm[0], { ...connection, ...llm[1] })
  const tools = [{ name: 'read', parameters: { type: 'object' } }]
  const session = await ctx.sessions.open('agent', { model, window, system: 'Read on.', tools })
  await session.append(userMessage('Read every file.'))

  const own = { ...connection, defaultHeaders: { 'x-agent': 'yes' } }
  async function run(steps) {
    for (let step = 0; step < steps; step++) {
      const reply = await session.step(codecs[format], (body) => send(own, { ...body, stream }))
      await session.append(toolCalls(reply).map(({ id }) => toolResult(id, prose(300, id))))
    }
  }
  async function logged(type) {
    const events = []
    for await (const page of session.log.read()) events.push(...page)
    return events.filter((event) => event.type === type).map(({ data }) => data)
  }
  const lastRequest = () => server.requests.findLast((request) => !isSummary(request))
  return { server, ctx, session, run, logged, lastRequest }
}

describe.each(Object.keys(HOSTS))('an agent on %s', (format) => {
  it.each([false, true])("outlives its window on the model's summaries, unrefused (stream: %s)", async (stream) => {
    const { server, ctx, session, run, logged, lastRequest } = await startAgent(format, { window: 6000, stream })
    await run(24)
    expect(server.refusals).toEqual([])
    expect((await logged('compaction/summary')).map(({ text }) => text)).toContain(SUMMARY)
    expect(JSON.stringify(lastRequest().body)).toContain(SUMMARY)

    // Usage holds only for a request that extends the one that it was reported for.
    await session.prepare(codecs[format])
    while (session.state.rewrittenAt > session.state.answeredAt) {
      await run(1)
      await session.prepare(codecs[format])
    }
    const foreseen = ctx.tokenMeter.measure(session.state)
    await run(1)
    expect(foreseen / lastRequest().tokens).toBeCloseTo(1, 1)
  })

  it('does not compact when it is throttled', async () => {
    const reply = (request, turn) => (turn < 4 ? thinkAndRead(request, turn) : REFUSALS.throttling)
    const { run, logged } = await startAgent(format, { window: 100_000, reply })
    await expect(run(5)).rejects.toMatchObject({ status: 429 })
    expect(await logged('compaction/start')).toEqual([])
  })
})

describe('a server with a smaller window than the header gives', () => {
  it.each([
    ['openai-chat', {}],
    ['openai-chat', { overflow: 'llama.cpp' }],
    ['openai-chat', { overflow: 'openrouter', stream: true, refusesInStream: true }],
    ['anthropic', {}],
    ['anthropic', { stream: true, refusesInStream: true }],
  ])('refuses one request on %s %j, and the limit that it states is kept to from then on', async (format, rules) => {
    const { server, session, run } = await startAgent(format, { window: 100_000, ...rules }, 5000)
    await run(24)
    expect(server.requests.filter((request) => request.refusal && !isSummary(request))).toHaveLength(1)
    expect(session.state.header.learnedWindow).toBe(5000)
  })

  it("is compacted under a minute's allowance, which does not become its window", async () => {
    const { server, session, run } = await startAgent(
      'openai-chat',
      { window: 100_000, overflow: 'openai-allowance' },
      5000,
    )
    await run(24)
    const refusedAt = server.requests
      .filter((request) => !isSummary(request))
      .flatMap(({ refusal }, at) => (refusal ? at : []))
    expect(refusedAt.length).toBeGreaterThan(0)
    expect(refusedAt.filter((at, index) => at - refusedAt[index - 1] < 4)).toEqual([])
    expect(session.state.header.learnedWindow).toBeUndefined()
  })

  it('is recovered from each time if it states no limit', async () => {
    const { server, run, logged } = await startAgent('openai-responses', { window: 100_000 }, 5000)
    await run(24)
    expect(server.refusals.length).toBeGreaterThan(0)
    expect(await logged('compaction/start')).toContainEqual(expect.objectContaining({ trigger: 'context-overflow' }))
  })
})

describe('thinking that is bound to its history', () => {
  const thoughts = ({ body }) =>
    body.messages.flatMap(({ content }) => content).filter(({ type }) => type === 'thinking')

  it('goes at a compaction in the middle of a tool round, and again at an undo, and nothing is refused', async () => {
    const { server, ctx, session, run, logged, lastRequest } = await startAgent('anthropic', { window: 20_000 })
    await run(12)
    expect(thoughts(lastRequest())).toHaveLength(11)

    expect(await ctx.compaction.compactNow(session)).toMatchObject({ outcome: 'committed' })
    await run(3)
    expect(thoughts(lastRequest())).toHaveLength(2)

    await session.undo()
    await run(2)
    expect(thoughts(lastRequest())).toHaveLength(1)
    expect(JSON.stringify(lastRequest().body)).toContain('file0.ts')
    expect(await logged('surface/drop-reasoning')).toHaveLength(2)
    expect(server.refusals).toEqual([])
  })

  it('would be refused if it were kept', async () => {
    const { ctx, session, run } = await startAgent('anthropic', { window: 20_000 })
    await session.setHeader({ boundThinking: false })
    await run(12)
    await ctx.compaction.compactNow(session)
    await expect(run(1)).rejects.toThrow(/bound to a different conversation/)
  })
})
