import { createAnthropic } from '@ai-sdk/anthropic'
import Anthropic from '@anthropic-ai/sdk'
import { betaTool } from '@anthropic-ai/sdk/helpers/beta/json-schema'
import { AIMessage, HumanMessage, SystemMessage, ToolMessage } from '@langchain/core/messages'
import { ChatOpenAI } from '@langchain/openai'
import { generateText, stepCountIs, streamText } from 'ai'
import { compactMessages, FoldbackError, textOf } from 'foldback'
import * as ai from 'foldback/hosts/ai'
import * as anthropic from 'foldback/hosts/anthropic'
import { foldbackMiddleware, langChain } from 'foldback/hosts/langchain'
import * as openai from 'foldback/hosts/openai'
import { createAgent } from 'langchain'
import OpenAI from 'openai'
import { Stream } from 'openai/streaming'
import { describe, expect, it, vi } from 'vitest'
import { z } from 'zod'
import { prose } from '../packages/core/src/conformance/history.js'
import { hi, hostRig, long, user } from './support/host-rig.js'
import { REFUSALS } from './support/model-server.js'
import { typesOf } from './support/workers.js'

const [GPT, CLAUDE] = ['gpt-5', 'claude-sonnet-5']

async function rig(serving = {}, given = {}) {
  const { ctx, server, connection } = await hostRig(serving)
  const options = { session: 'a', ...given }
  return {
    ctx,
    server,
    session: () => ctx.sessions.get('a'),
    gpt: () => openai.withFoldback(ctx, { ...options, client: new OpenAI(connection) }),
    claude: () => anthropic.withFoldback(ctx, { ...options, client: new Anthropic(connection) }),
    sdk: () => ({
      ...ai.withFoldback(ctx, { ...options, model: createAnthropic(connection)(CLAUDE) }),
      maxRetries: 0,
      maxOutputTokens: 200,
      allowSystemInMessages: true,
    }),
    agent: () =>
      createAgent({
        model: new ChatOpenAI({ model: GPT, apiKey: 'test', maxRetries: 0, configuration: connection }),
        middleware: [foldbackMiddleware(ctx, options)],
      }),
  }
}

async function streamedText(settings) {
  let text = ''
  for await (const part of streamText({ ...settings, onError: () => undefined }).fullStream) {
    if (part.type === 'error') throw part.error
    if (part.type === 'text-delta') text += part.text
  }
  return text
}

const claudeBody = (messages) => ({ model: CLAUDE, max_tokens: 200, messages })
/** Each asks the model, and returns its text. */
const WAYS = {
  'chat.completions.create': async ({ gpt }, messages) =>
    (await gpt().chat.completions.create({ model: GPT, messages })).choices[0].message.content,
  'chat.completions.stream': async ({ gpt }, messages) =>
    gpt()
      .chat.completions.stream({ model: GPT, messages, stream_options: { include_usage: true } })
      .finalContent(),
  'responses.parse': async ({ gpt }, input) => (await gpt().responses.parse({ model: GPT, input })).output_text,
  'responses.stream': async ({ gpt }, input) =>
    (await gpt().responses.stream({ model: GPT, input }).finalResponse()).output[0].content[0].text,
  'beta.messages.create': async ({ claude }, messages) =>
    (await claude().beta.messages.create(claudeBody(messages))).content[0].text,
  'messages.stream': async ({ claude }, messages) => claude().messages.stream(claudeBody(messages)).finalText(),
  generateText: async ({ sdk }, messages) => (await generateText({ ...sdk(), messages })).text,
  streamText: async ({ sdk }, messages) => streamedText({ ...sdk(), messages }),
  createAgent: async ({ agent }, messages) => (await agent().invoke({ messages })).messages.at(-1).text,
}

/** The message of an error and of each of its causes, since frameworks wrap ours. */
const failureOf = (asking) =>
  asking.then(
    () => 'no failure',
    function words(error) {
      return error ? `${error instanceof FoldbackError ? error.code : ''} ${error.message} ${words(error.cause)}` : ''
    },
  )

describe.each(Object.entries(WAYS))('%s', (way, ask) => {
  it('stores each turn once, the replies with their usage', async () => {
    const host = await rig()
    expect(await ask(host, hi)).toBe('Done.')
    await ask(host, [...hi, { role: 'assistant', content: 'Done.' }, user('more')])
    const originals = await (await host.session()).originals()
    expect(originals.map(textOf)).toEqual(['hi', 'Done.', 'more', 'Done.'])
    expect([originals[1].usage.input, originals[3].usage.input]).toEqual(
      host.server.requests.map(({ tokens }) => tokens),
    )
    expect(JSON.stringify(host.server.requests[0].body.tools)).toContain('retrieve_context')
  })

  it('neither stores nor sends again what was redacted from its history and its system prompt', async () => {
    const [host, key] = [await rig(), 'tok_9fK2xQ7mLp4Zr8Vw']
    const system = /^(beta\.)?messages\./.test(way) ? [] : [{ role: 'system', content: `Use ${key}.` }]
    const opening = [...system, user(`It is ${key}.`)]
    await ask(host, opening)
    await host.ctx.sessions.redact(key, { sessions: ['a'] })
    await ask(host, [...opening, { role: 'assistant', content: 'Done.' }, user('more')])
    const sent = JSON.stringify(host.server.requests[1].body)
    expect([sent.includes(key), sent.split('[redacted]').length - 1]).toEqual([false, opening.length])
    expect((await typesOf(await host.session())).slice(3)).toEqual([
      'surface/redact',
      'user/message',
      'assistant/message',
    ])
  })

  it('recovers from an overflow, also one inside a stream', async () => {
    const host = await rig({ window: 4000, refusesInStream: true })
    expect(await ask(host, long)).toBe('Done.')
    expect(host.server.requests.map(({ refusal }) => refusal !== undefined)).toEqual([true, false])
  })

  it('passes a 429 on, and takes the same request again', async () => {
    const host = await rig({ reply: (_, turn) => (turn === 0 ? REFUSALS.rateLimit : 'Done.') })
    expect(await failureOf(ask(host, hi))).toContain('Rate limit reached')
    await ask(host, hi)
    expect(await typesOf(await host.session())).toEqual(['request/header', 'user/message', 'assistant/message'])
  })

  it('refuses a missing session id and, if asked to, a second conversation under one id', async () => {
    expect(await failureOf(ask(await rig({}, { session: undefined }), hi))).toContain('a session id is missing')
    const host = await rig({}, { onMismatch: 'fail' })
    await ask(host, hi)
    expect(await failureOf(ask(host, [user('another')]))).toContain('session-mismatch')
  })

  it('fails or passes the request through when the database is down, and catches up later', async () => {
    const down = ({ ctx }) =>
      vi.spyOn(ctx.log, 'open').mockRejectedValue(new FoldbackError('database-unavailable', 'down'))
    const [strict, lenient] = [await rig(), await rig({}, { whenDatabaseDown: 'pass' })]
    down(strict)
    expect(await failureOf(ask(strict, hi))).toContain('database-unavailable')
    const outage = down(lenient)
    expect(await ask(lenient, hi)).toBe('Done.')
    outage.mockRestore()
    await ask(lenient, [...hi, { role: 'assistant', content: 'Done.' }, user('more')])
    expect(await (await lenient.session()).originals()).toHaveLength(4)
  })
})

describe('a wrapped client', () => {
  it("sends the host's settings, system messages, tools and options untouched", async () => {
    const { gpt, server } = await rig()
    const tool = { type: 'function', name: 'read', parameters: { type: 'object' } }
    const body = {
      model: GPT,
      instructions: 'A',
      input: [{ role: 'developer', content: 'B' }, ...hi],
      temperature: 0.3,
      tools: [tool],
    }
    await gpt()
      .withOptions({ timeout: 9000 })
      .responses.create(body, { headers: { 'x-trace': '7' } })
    const [{ body: sent, headers }] = server.requests
    expect(sent).toEqual({ ...body, tools: [tool, expect.objectContaining({ name: 'retrieve_context' })] })
    expect(headers['x-trace']).toBe('7')
  })

  it("keeps a tool's credentials out of the log", async () => {
    const { gpt, server, session } = await rig()
    const tools = [{ type: 'mcp', server_label: 'docs', server_url: server.url, authorization: 'sesame' }]
    await gpt().responses.create({ model: GPT, input: 'hi', tools })
    expect(server.requests[0].body.tools[0]).toEqual(tools[0])
    expect(JSON.stringify((await session()).state.header)).not.toContain('sesame')
  })

  it('keeps free as much as max_tokens, while the host sends it', async () => {
    const { gpt, server, session } = await rig({}, { window: 16_000 })
    await gpt().chat.completions.create({ model: GPT, messages: long, max_tokens: 12_000 })
    expect(server.requests[0].tokens).toBeLessThan(4000)
    await gpt().chat.completions.create({ model: GPT, messages: long })
    expect((await session()).state.header.outputReserve).toBeUndefined()
  })

  it("returns the SDK's own stream, response and errors", async () => {
    const { gpt, session } = await rig({ reply: (_, turn) => (turn < 2 ? 'Done.' : REFUSALS.rateLimit) })
    const create = (rest = {}) => gpt().chat.completions.create({ model: GPT, messages: hi, ...rest })
    expect(gpt()).toBeInstanceOf(OpenAI)
    expect((await (await create().asResponse()).json()).choices[0].message.content).toBe('Done.')
    const { data, response } = await create({ stream: true }).withResponse()
    expect([data instanceof Stream, response.status]).toEqual([true, 200])
    expect(await new Response(data.toReadableStream()).text()).toContain('"finish_reason":"stop"')
    expect((await (await session()).originals()).map(textOf)).toEqual(['hi', 'Done.'])
    await expect(create().withResponse()).rejects.toBeInstanceOf(OpenAI.RateLimitError)
  })

  it('leaves the body of a raw streamed response to its caller', async () => {
    const { gpt } = await rig()
    const response = await gpt().chat.completions.create({ model: GPT, messages: hi, stream: true }).asResponse()
    expect(await response.text()).toContain('data: [DONE]')
  })

  it('stores no reply from a stream that its reader left early, and hangs up', async () => {
    const { gpt, session } = await rig({ reply: () => prose(200) })
    const stream = await gpt().chat.completions.create({ model: GPT, messages: hi, stream: true })
    for await (const _ of stream) break
    expect(stream.controller.signal.aborted).toBe(true)
    expect((await (await session()).originals()).map(textOf)).toEqual(['hi'])
  })

  it.each(['previous_response_id', 'conversation'])('refuses %s, and sends nothing', async (field) => {
    const { gpt, server } = await rig()
    await expect(gpt().responses.create({ model: GPT, input: 'hi', [field]: 'x' })).rejects.toThrow(`"${field}" leaves`)
    expect(server.requests).toEqual([])
  })

  it("runs Foldback's tools inside runTools", async () => {
    const { gpt, server } = await rig(
      { reply: (_, turn) => (turn ? 'Done.' : { calls: [['retrieve_context', { pattern: 'file' }]] }) },
      { window: 4000 },
    )
    const tools = gpt().foldback.runnable()
    expect(await gpt().chat.completions.runTools({ model: GPT, messages: long, tools }).finalContent()).toBe('Done.')
    expect(server.requests[1].body.tools).toHaveLength(1)
    expect(server.requests[1].lastText).toContain('reads each file')
  })
})

describe("Anthropic's tool runner", () => {
  it.each([false, true])('goes through the session if it keeps the history itself (streaming: %s)', async (stream) => {
    const { claude, session } = await rig({ reply: (_, turn) => (turn ? 'Done.' : { calls: [['read', {}]] }) })
    const tools = [
      betaTool({ name: 'read', description: 'Reads.', inputSchema: { type: 'object' }, run: () => 'text' }),
    ]
    await claude().beta.messages.toolRunner({ ...claudeBody(hi), tools, thread: false, stream })
    expect((await (await session()).originals()).map(textOf).slice(0, 3)).toEqual(['hi', '', 'text'])
  })

  it('is refused if it would leave the history with the provider', async () => {
    const { claude, server } = await rig()
    await expect(claude().beta.messages.toolRunner({ ...claudeBody(hi), tools: [] })).rejects.toThrow('"thread" leaves')
    expect(server.requests).toEqual([])
  })
})

describe('a cache mark that the host moves', () => {
  const mark = { type: 'ephemeral' }
  const ways = {
    'the Anthropic client': [WAYS['messages.stream'], { cache_control: mark }],
    'the AI SDK': [WAYS.generateText, { providerOptions: { anthropic: { cacheControl: mark } } }],
  }

  it.each(Object.entries(ways))('through %s arrives where it now stands, and is no edit', async (_, [ask, marked]) => {
    const host = await rig()
    const turns = ['one', 'Done.', 'two', 'Done.', 'three']
    for (const [length, at] of [
      [1, 0],
      [3, 2],
      [5, 1],
    ]) {
      const part = (text, index) => ({ type: 'text', text, ...(index === at && marked) })
      await ask(
        host,
        turns
          .slice(0, length)
          .map((text, index) => ({ role: index % 2 ? 'assistant' : 'user', content: [part(text, index)] })),
      )
      const sent = host.server.requests.at(-1).body.messages
      expect(sent.flatMap(({ content }, index) => (content[0].cache_control ? [index] : []))).toEqual([at])
    }
    expect(await typesOf(await host.session())).not.toContain('surface/revert')
  })
})

describe('streamText', () => {
  it("loops over Foldback's tools, with thinking, and takes nothing back", async () => {
    const call = { thinking: 'Look it up.', calls: [['retrieve_context', { pattern: 'file' }]] }
    const { sdk, server, session } = await rig({ reply: (_, turn) => (turn ? 'Done.' : call) }, { window: 8000 })
    expect(await streamedText({ ...sdk(), messages: long, stopWhen: stepCountIs(3) })).toBe('Done.')
    expect(server.requests[1].lastText).toContain('reads each file')
    expect(await typesOf(await session())).not.toContain('surface/revert')
  })
})

describe('LangChain', () => {
  it("takes the thread's id for the session, and records a structured answer", async () => {
    const { ctx, server, session } = await rig({ reply: () => '{"done":true}' })
    const model = new ChatOpenAI({ model: GPT, apiKey: 'test', configuration: { baseURL: server.url } })
    const agent = createAgent({
      model,
      responseFormat: z.object({ done: z.boolean() }),
      middleware: [foldbackMiddleware(ctx)],
    })
    const result = await agent.invoke({ messages: hi }, { configurable: { thread_id: 'a' } })
    expect(result.structuredResponse).toEqual({ done: true })
    expect((await (await session()).originals())[1].usage.input).toBe(server.requests[0].tokens)
  })

  it('messages keep their thinking, pictures, calls and failures through the codec', async () => {
    const picture = { type: 'image_url', image_url: { url: 'data:image/png;base64,AAAA', detail: 'low' } }
    const thinking = { type: 'thinking', thinking: 'Hm.', signature: 's' }
    const tool_calls = [{ type: 'tool_call', id: 'c', name: 'read', args: { path: 'a' } }]
    const given = [
      new SystemMessage('Be brief.'),
      new HumanMessage({ content: [{ type: 'text', text: 'Look.' }, picture] }),
      new AIMessage({ content: [thinking], tool_calls, response_metadata: { model_provider: 'anthropic' } }),
      new ToolMessage({ content: 'No such file.', tool_call_id: 'c', name: 'read', status: 'error' }),
    ]
    const { messages } = await compactMessages(given, { window: 8000, codec: langChain })
    const shown = ({ type, content, tool_calls, tool_call_id, name, status, response_metadata }) => [
      type,
      content,
      tool_calls,
      tool_call_id,
      name,
      status,
      response_metadata,
    ]
    expect(messages.map(shown)).toEqual(given.map(shown))
  })
})
