import Anthropic from '@anthropic-ai/sdk'
import { createFoldback } from 'foldback'
import { gateway } from 'foldback/gateway'
import OpenAI from 'openai'
import { expect, onTestFinished } from 'vitest'
import { ModelServer } from './model-server.js'

const schema = { type: 'object', properties: { path: { type: 'string' } } }

/** Each API as its own SDK speaks it: one turn, and what a plain tool loop appends after it. */
const DIALECTS = {
  anthropic: {
    async turn({ anthropic }, messages, stream, more) {
      const body = {
        model: 'claude-opus-5-5',
        max_tokens: 1000,
        tools: [{ name: 'read', input_schema: schema }],
        messages,
        ...more,
      }
      const raw = await (stream ? anthropic.messages.stream(body).finalMessage() : anthropic.messages.create(body))
      const { usage, content } = raw
      return {
        raw,
        items: [{ role: 'assistant', content }],
        text: content.map((block) => block.text ?? '').join(''),
        calls: content.filter(({ type }) => type === 'tool_use'),
        stop: raw.stop_reason === 'tool_use' ? 'calls' : raw.stop_reason,
        input: usage.input_tokens + usage.cache_read_input_tokens,
      }
    },
    results: (calls, content) => [
      { role: 'user', content: calls.map(({ id }) => ({ type: 'tool_result', tool_use_id: id, content })) },
    ],
  },
  'openai-chat': {
    async turn({ openai }, messages, stream, more) {
      const body = {
        model: 'gpt-5',
        tools: [{ type: 'function', function: { name: 'read', parameters: schema } }],
        messages,
        ...more,
      }
      const { completions } = openai.chat
      const raw = await (stream
        ? completions.stream({ ...body, stream_options: { include_usage: true } }).finalChatCompletion()
        : completions.create(body))
      const [{ message, finish_reason }] = raw.choices
      const { content, tool_calls: calls = [] } = message
      return {
        raw,
        items: [{ role: 'assistant', content, ...(calls.length > 0 && { tool_calls: calls }) }],
        text: content ?? '',
        calls: calls.map(({ id, function: { name } }) => ({ id, name })),
        stop: { tool_calls: 'calls', stop: 'end_turn' }[finish_reason],
        input: raw.usage.prompt_tokens,
      }
    },
    results: (calls, content) => calls.map(({ id }) => ({ role: 'tool', tool_call_id: id, content })),
  },
  'openai-responses': {
    async turn({ openai }, input, stream, more) {
      const body = {
        model: 'gpt-5',
        store: false,
        tools: [{ type: 'function', name: 'read', parameters: schema, strict: false }],
        input,
        ...more,
      }
      const raw = await (stream ? openai.responses.stream(body).finalResponse() : openai.responses.create(body))
      // The SDK's stream helper adds keys of its own, which the API does not take back.
      const items = JSON.parse(
        JSON.stringify(raw.output, (key, value) => (key.startsWith('parsed') ? undefined : value)),
      )
      const calls = items
        .filter(({ type }) => type === 'function_call')
        .map(({ call_id, name }) => ({ id: call_id, name }))
      const text = items.flatMap(({ content = [] }) => content.map((part) => part.text)).join('')
      return { raw, items, text, calls, stop: calls.length > 0 ? 'calls' : 'end_turn', input: raw.usage.input_tokens }
    },
    results: (calls, output) => calls.map(({ id }) => ({ type: 'function_call_output', call_id: id, output })),
  },
}

export const FORMATS = Object.keys(DIALECTS)
export const EVERY_WAY = FORMATS.flatMap((format) => [true, false].map((stream) => ({ format, stream })))
export const PATHS = {
  anthropic: '/v1/messages',
  'openai-chat': '/v1/chat/completions',
  'openai-responses': '/v1/responses',
}

export const historyOf = ({ body }) => body.messages ?? body.input
export const isSummary = ({ lastText }) => lastText.includes('about to leave your context')

export const READ = ['read', { path: 'a.txt' }]
export const scripted = (...replies) => ({ reply: (_, turn) => replies[turn] ?? 'Done.' })

export function expectEachToExtend(requests) {
  for (const [at, request] of requests.slice(1).entries()) {
    const before = historyOf(requests[at])
    expect(historyOf(request).slice(0, before.length)).toEqual(before)
  }
}

/** An unmodified SDK in a tool loop of its own. */
export class Agent {
  history = []

  constructor(
    readonly connection,
    readonly format,
    readonly stream = false,
  ) {}

  say(content) {
    this.history.push({ role: 'user', content })
    return this
  }

  /** One call of the model. Its calls are answered with `result`. */
  async step(result = 'ok', more = {}) {
    const clients = { anthropic: new Anthropic(this.connection), openai: new OpenAI(this.connection) }
    const { turn, results } = DIALECTS[this.format]
    const reply = await turn(clients, this.history, this.stream, more)
    this.history.push(...reply.items, ...(reply.calls.length > 0 ? results(reply.calls, result) : []))
    return reply
  }
}

/** A provider, and a gateway in front of it whose one tenant is "t". */
export async function gatewayRig(serving = {}, options = {}, foldback = {}) {
  const server = await ModelServer.start(serving)
  const ctx = await createFoldback({ db: 'memory', ...foldback })
  onTestFinished(() => Promise.all([server.close(), ctx.dispose()]).then(() => undefined))
  const calls = []
  const fetch = gateway(ctx, { tenant: 't', onCall: (call) => calls.push(call), ...options })
  const connection = {
    baseURL: server.url,
    apiKey: 'dummy',
    maxRetries: 0,
    fetch,
    defaultHeaders: { 'x-foldback-session': 'a' },
  }
  async function events(id = 'a') {
    const all = []
    for await (const page of (await ctx.forTenant('t').sessions.get(id)).log.read()) all.push(...page)
    return all
  }
  return {
    ctx,
    server,
    fetch,
    calls,
    connection,
    events,
    count: async (type, id) => (await events(id)).filter((event) => event.type === type).length,
    agent: (format, stream, more) => new Agent({ ...connection, ...more }, format, stream),
  }
}
