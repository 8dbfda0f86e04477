import { once } from 'node:events'
import { createAnthropic } from '@ai-sdk/anthropic'
import Anthropic from '@anthropic-ai/sdk'
import { AiSdkLlm } from 'foldback/hosts/ai'
import { AnthropicLlm } from 'foldback/hosts/anthropic'
import { OpenAILlm } from 'foldback/hosts/openai'
import OpenAI from 'openai'
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest'
import { Context, textOf, userMessage } from '#core'
import { anthropic, codecs } from '#formats'
import { history } from '../packages/core/src/conformance/history.js'
import { ModelServer, OVERFLOWS, REFUSALS, retryAfter } from './support/model-server.js'

const header = {
  model: 'claude-opus-5-5',
  system: 'Be brief.',
  tools: [{ name: 'read', parameters: { type: 'object' } }],
  maxOutputTokens: 32_000,
}
const conversation = { header, messages: history().user('Read them.').reads(2, 30).messages }
const summaryOf = (messages, maxOutputTokens = 500) => ({
  header,
  messages: [...messages, userMessage('Summarize.', 'engine')],
  maxOutputTokens,
})
const request = summaryOf(conversation.messages)

const PLUGINS = {
  chat: (baseURL, options) => [OpenAILlm, { baseURL, apiKey: 'test', ...options }],
  responses: (baseURL, options) => [OpenAILlm, { baseURL, apiKey: 'test', api: 'responses', ...options }],
  anthropic: (baseURL, options) => [AnthropicLlm, { baseURL, apiKey: 'test', ...options }],
  ai: (baseURL, { model = header.model, ...options } = {}) => [
    AiSdkLlm,
    { model: createAnthropic({ baseURL, apiKey: 'test' })(model), ...options },
  ],
}

async function start(kind, serverOptions = {}, options = {}) {
  const server = await ModelServer.start(serverOptions)
  const ctx = new Context()
  onTestFinished(() => ctx.dispose().then(() => server.close()))
  await ctx.plugin(...(PLUGINS[kind] ?? kind)(server.url, options))
  return { server, ctx, llm: ctx.llm }
}

/** A server's `reply` that never answers, and the first request that reaches it. */
function silence() {
  let reply: (received) => Promise<never>
  const reached = new Promise((resolve) => {
    reply = (received) => new Promise(() => resolve(received))
  })
  return { reply, reached }
}

const hungUp = ({ signal }) => signal.aborted || once(signal, 'abort')

afterEach(() => vi.unstubAllEnvs())

describe.each(Object.keys(PLUGINS))('ctx.llm on %s', (kind) => {
  it('sends its own cap, whatever the parameters and the header say, and reads the usage', async () => {
    const parameters = { user: 'u', max_tokens: 9, maxOutputTokens: 9, maxSummaryTokens: 9, stream: true }
    const { server, llm } = await start(kind, { reply: () => 'A summary.' }, { parameters })
    const reply = await llm.complete(request)
    const [{ body, tokens }] = server.requests
    expect(Object.entries(body).flatMap(([key, value]) => (/^max/.test(key) ? value : []))).toEqual([500])
    expect([textOf(reply), reply.stop, reply.usage.input]).toEqual(['A summary.', 'end', tokens])
  })

  it('says when a reply stopped at its cap', async () => {
    const { llm } = await start(kind, { reply: () => ({ text: 'A sum', cutOff: true }) })
    expect((await llm.complete(request)).stop).toBe('length')
  })

  it('tries again after throttling, a bounded number of times', async () => {
    const { server, llm } = await start(kind, { reply: () => retryAfter(REFUSALS.rateLimit, 0) }, { maxRetries: 3 })
    await expect(llm.complete(request)).rejects.toThrow(/Rate limit reached/)
    expect(server.requests).toHaveLength(4)
  })

  it('gives up at once when it is asked to wait beyond its time-out', async () => {
    const { server, llm } = await start(kind, { reply: () => retryAfter(REFUSALS.overloaded, 3600) })
    await expect(llm.complete(request)).rejects.toThrow(/Overloaded/)
    expect(server.requests).toHaveLength(1)
  })

  it('does not try again what can never pass', async () => {
    const hopeless = [REFUSALS.badKey, REFUSALS.quota, OVERFLOWS['openai-allowance'](90, 9)]
    const { server, llm } = await start(kind, { reply: (_, turn) => hopeless[turn] })
    for (const { body } of hopeless) await expect(llm.complete(request)).rejects.toThrow(body.error.message)
    expect(server.requests).toHaveLength(hopeless.length)
  })

  it('times out', async () => {
    const { llm } = await start(kind, silence(), { timeoutMs: 20 })
    await expect(llm.complete(request)).rejects.toMatchObject({ code: 'model-timeout' })
  })

  it('hangs up when it is cancelled', async () => {
    const { reply, reached } = silence()
    const { llm } = await start(kind, { reply })
    const cancel = new AbortController()
    const failure = llm.complete(request, { signal: cancel.signal }).catch((error) => error)
    const received = await reached
    cancel.abort('stop')
    expect(await failure).toBe('stop')
    await hungUp(received)
  })
})

describe('a summary request', () => {
  it.each([
    ['chat', 'openai-chat', 'messages'],
    ['responses', 'openai-responses', 'input'],
  ])("on %s opens with the conversation's own request, and forbids calls", async (kind, format, key) => {
    const { server, llm } = await start(kind)
    await llm.complete(request)
    const [{ body }, own] = [server.requests[0], codecs[format].request(conversation)]
    const prefix = (sent, history) => JSON.stringify([sent.model, sent.instructions, sent.tools, history])
    expect(prefix(body, body[key].slice(0, -1))).toBe(prefix(own, own[key]))
    expect(body.tool_choice).toBe('none')
  })

  it.each(['anthropic', 'ai'])('on %s has a breakpoint at the end of the history', async (kind) => {
    const { server, llm } = await start(kind)
    await llm.complete(request)
    const marks = server.requests[0].body.messages.flatMap(({ content }) => content.map((block) => block.cache_control))
    expect(marks.slice(-3)).toEqual([undefined, { type: 'ephemeral' }, undefined])
  })

  it('keeps within the four breakpoints that Anthropic allows', async () => {
    const native = { format: 'anthropic', sent: { cache_control: { type: 'ephemeral' } } }
    const marked = [1, 2, 3, 4].map((n) => userMessage([{ type: 'text', text: `${n}`, native }]))
    const { server, llm } = await start('anthropic')
    await llm.complete(summaryOf([...marked, ...conversation.messages]))
    expect(JSON.stringify(server.requests[0].body).match(/cache_control/g)).toHaveLength(4)
  })

  it('takes the other name for its cap if the server asks for it, and remembers', async () => {
    const reply = ({ body }) => ('max_tokens' in body ? REFUSALS.oldCapName : 'A summary.')
    const { server, llm } = await start('chat', { reply }, { model: 'prod-alias' })
    await llm.complete(request)
    await llm.complete(request)
    expect(server.requests.map(({ body }) => body.max_completion_tokens)).toEqual([undefined, 500, 500])
  })

  it.each([
    ['anthropic', { thinking: { type: 'enabled', budget_tokens: 16_000 } }],
    ['ai', { providerOptions: { anthropic: { thinking: { type: 'enabled', budgetTokens: 16_000 } } } }],
  ])('on %s keeps a thinking budget within its cap', async (kind, parameters) => {
    const { server, llm } = await start(kind, {}, { parameters, model: 'claude-haiku-4-5' })
    for (const cap of [4000, 500]) await llm.complete(summaryOf(conversation.messages, cap))
    const sent = server.requests.map(({ body }) => [body.max_tokens, body.thinking?.budget_tokens])
    expect(sent).toEqual([
      [4000, 2000],
      [500, undefined],
    ])
  })
})

describe('thinking in a summary request', () => {
  async function afterThinking(options) {
    const { server, llm } = await start('anthropic', { reply: () => ({ thinking: 'Hm.', text: 'Yes.' }) }, options)
    const client = new Anthropic({ baseURL: server.url, apiKey: 'test' })
    const response = await client.messages.create(anthropic.request(conversation), { timeout: 60_000 })
    const sent = () => server.requests.slice(1).map(({ body }) => JSON.stringify(body).includes('signature'))
    return { server, llm, sent, messages: [...conversation.messages, anthropic.reply(response)] }
  }

  it('goes back to the model that wrote it', async () => {
    const { llm, sent, messages } = await afterThinking()
    await llm.complete(summaryOf(messages))
    expect(sent()).toEqual([true])
  })

  it('never goes to another model, which also gets no breakpoint', async () => {
    const { server, llm, sent, messages } = await afterThinking({ model: 'claude-haiku-4-5', window: 9000 })
    await llm.complete(summaryOf(messages))
    expect(sent()).toEqual([false])
    expect(JSON.stringify(server.requests[1].body)).not.toContain('cache_control')
    expect(llm.header).toEqual({ model: 'claude-haiku-4-5', window: 9000 })
  })

  it('is left out once the provider says that its history is missing', async () => {
    const { llm, sent, messages } = await afterThinking()
    expect(textOf(await llm.complete(summaryOf(messages.toSpliced(1, 2))))).toBe('Yes.')
    expect(sent()).toEqual([true, false])
  })
})

describe('the connection', () => {
  it('waits as long as retry-after says, and then succeeds', async () => {
    const times = []
    const reply = () => (times.push(performance.now()) > 1 ? 'A summary.' : retryAfter(REFUSALS.throttling, 0.6))
    const { llm } = await start('chat', { reply })
    expect(textOf(await llm.complete(request))).toBe('A summary.')
    expect(times[1] - times[0]).toBeGreaterThan(590)
  })

  it('stops waiting when the context is disposed', async () => {
    const { server, ctx, llm } = await start('chat', { reply: () => retryAfter(REFUSALS.throttling, 200) })
    const failure = llm.complete(request).catch((error) => error)
    await vi.waitFor(() => expect(server.refusals).toHaveLength(1), { timeout: 60_000 })
    await ctx.dispose()
    expect(await failure).toMatchObject({ name: 'AbortError' })
  })

  it("takes a ready client, and leaves out that client's own retries", async () => {
    const ready = (baseURL) => [OpenAILlm, { client: new OpenAI({ baseURL, apiKey: 'mine' }), maxRetries: 0 }]
    const { server, llm } = await start(ready, { reply: () => REFUSALS.overloaded })
    await expect(llm.complete(request)).rejects.toThrow(/Overloaded/)
    expect(server.requests.map(({ headers }) => headers.authorization)).toEqual(['Bearer mine'])
  })

  it('reads the usual variables, and needs no key for a server of your own', async () => {
    vi.stubEnv('ANTHROPIC_AUTH_TOKEN', '')
    for (const [key, sent] of [
      ['from-env', 'from-env'],
      ['', 'none'],
    ]) {
      vi.stubEnv('ANTHROPIC_API_KEY', key)
      const { server, llm } = await start((baseURL) => [AnthropicLlm, { baseURL }])
      await llm.complete(request)
      expect(server.requests[0].headers.authorization).toBe(`Bearer ${sent}`)
    }
  })

  it('is refused on installing without a key, or with options that contradict each other', async () => {
    vi.stubEnv('OPENAI_API_KEY', '')
    vi.stubEnv('OPENAI_BASE_URL', '')
    const ctx = new Context()
    await expect(ctx.plugin(OpenAILlm)).rejects.toThrow(/set OPENAI_API_KEY/)
    await expect(ctx.plugin(OpenAILlm, { client: { chat: {} }, apiKey: 'k' })).rejects.toThrow(/not both/)
    await expect(ctx.plugin(AiSdkLlm, { model: 'openai/gpt-5' })).rejects.toThrow(/expected a language model/)
  })
})
