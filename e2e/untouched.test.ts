import { isDeepStrictEqual } from 'node:util'
import { createOpenAI } from '@ai-sdk/openai'
import Anthropic from '@anthropic-ai/sdk'
import { ChatOpenAI } from '@langchain/openai'
import { wrapLanguageModel } from 'ai'
import fc from 'fast-check'
import { codecs, compactMessages, createFoldback } from 'foldback'
import * as ai from 'foldback/hosts/ai'
import * as anthropic from 'foldback/hosts/anthropic'
import { foldbackMiddleware } from 'foldback/hosts/langchain'
import * as openai from 'foldback/hosts/openai'
import { createAgent } from 'langchain'
import OpenAI from 'openai'
import { afterAll, describe, expect, it, onTestFinished } from 'vitest'
import { inventedFields, inventedHistory } from './support/invented.js'
import { recordingServer } from './support/recording-server.js'

const RUNS = Number(process.env.FOLDBACK_PROPERTY_RUNS ?? 10)
const SMALL = 8000
const server = await recordingServer()
const ctx = await createFoldback({ db: 'memory' })
afterAll(() => ctx.dispose().then(server.close))
const { connection } = server
let sessions = 0

const wrapped = (adapter, client, options) => (options ? adapter.withFoldback(ctx, { ...options, client }) : client)
const claudeBody = { model: 'claude-sonnet-4-5', max_tokens: 200, system: 'Be brief.' }
const leading = [
  { role: 'system', content: 'Be brief.' },
  { role: 'developer', content: 'Never commit.' },
]

/** Each sends a history, through Foldback if it is given options, and returns the history that the provider got. */
const WAYS = {
  chat: async (history, settings, options) => {
    const body = { model: 'gpt-5', ...settings, messages: [...leading, ...history] }
    await wrapped(openai, new OpenAI(connection), options).chat.completions.create(body)
    return server.bodies.at(-1).messages
  },
  responses: async (history, settings, options) => {
    const body = { model: 'gpt-5', instructions: 'Be kind.', ...settings, input: [...leading, ...history] }
    await wrapped(openai, new OpenAI(connection), options).responses.create(body)
    return server.bodies.at(-1).input
  },
  anthropic: async (messages, settings, options) => {
    await wrapped(anthropic, new Anthropic(connection), options).beta.messages.create({
      ...claudeBody,
      ...settings,
      messages,
    })
    return server.bodies.at(-1).messages
  },
  // The provider leaves out the parts that it does not know, so the prompt is taken just before it.
  aiSdk: async (history, _, options) => {
    let got: unknown
    const transformParams = ({ params }) => {
      got = params.prompt
      return params
    }
    const model = wrapLanguageModel({ model: createOpenAI(connection).chat('gpt-5'), middleware: { transformParams } })
    const prompt = [{ role: 'system', content: 'Be brief.' }, ...history]
    await (options ? ai.withFoldback(ctx, { ...options, model }).model : model).doGenerate({ prompt })
    return got
  },
  langChain: async (messages, _, options) => {
    const model = new ChatOpenAI({ model: 'gpt-5', apiKey: 'test', maxRetries: 0, configuration: connection })
    const middleware = options ? [foldbackMiddleware(ctx, options)] : []
    await createAgent({ model, middleware, systemPrompt: 'Be brief.' }).invoke({ messages })
    return server.bodies.at(-1).messages
  },
}

/** What stands for something that went: a checkpoint, a placeholder, one of our notes, or half of a pair as text. */
const OURS = /\[Checkpoint|offloaded; ref|\[Go on\.\]|\[The conversation opens|\[mcp_approval_re/
const holds = (whole, part) => JSON.stringify(whole).includes(JSON.stringify(part).slice(1, -1))
const isAmong = (values, value) => values.some((each) => isDeepStrictEqual(each, value))

/** What `sent` holds that is neither ours nor the host's. An item that has lost some of its parts is judged by the rest. */
function altered(sent, given) {
  const parts = given.flatMap(({ content }) => (Array.isArray(content) ? content : []))
  // A text that the user shared with the harness is two messages, and a pass may keep only one.
  const shared = parts.concat(given).filter((each) => holds(each, '<system-reminder>'))
  const isFine = (part) =>
    OURS.test(JSON.stringify(part)) || isAmong(parts, part) || shared.some((whole) => holds(whole, part.text ?? part))
  // A final result whose call has gone is shown under a label.
  const changed = sent.filter((item) => !isAmong(given, item) && !holds(item, '[Late result'))
  return changed.flatMap((item) => {
    const { content = item } = item
    if (given.some((each) => isDeepStrictEqual(each.content, content))) return [item]
    return [content].flat().filter((part) => !OURS.test(JSON.stringify(item.tool_calls ?? '')) && !isFine(part))
  })
}

function expectCompacted(sent, given) {
  expect(JSON.stringify(sent)).toMatch(/\[Checkpoint|offloaded; ref/)
  expect(altered(sent, given)).toEqual([])
  expect(sent.at(-1)).toEqual(given.at(-1))
}

/** Long enough to need a pass, and then no longer than is quick. */
const longHistory = (format) =>
  inventedHistory(format, 16, 450).filter((history) => JSON.stringify(history).length > 24_000)

describe.each(Object.entries(WAYS))('the %s adapter', (format, send) => {
  it('sends the body that would be sent without it, also as the history grows', async () => {
    const property = fc.asyncProperty(inventedHistory(format, 4, 5), inventedFields, async (history, settings) => {
      const options = { session: `s${sessions++}` }
      for (const part of [history.slice(0, 1), history]) {
        const plain = await send(part, settings)
        expect(await send(part, settings, options)).toEqual(plain)
        expect(server.bodies.at(-1)).toEqual(server.bodies.at(-2))
      }
    })
    await fc.assert(property, { seed: 8, numRuns: RUNS })
  })

  it("after a pass, sends each message that is whole as the host's own", async () => {
    const property = fc.asyncProperty(longHistory(format), async (history) => {
      const plain = await send(history, {})
      expectCompacted(await send(history, {}, { session: `s${sessions++}`, window: SMALL }), plain)
    })
    await fc.assert(property, { seed: 9, numRuns: RUNS / 2, endOnFailure: true })
  })
})

describe.each([
  ['chat', 'openai-chat', { model: 'gpt-5' }],
  ['responses', 'openai-responses', { model: 'gpt-5' }],
  ['anthropic', 'anthropic', claudeBody],
])('a history of %s', (format, name, request) => {
  const codec = codecs[name]

  it('comes out of compactMessages as it went in, and after a pass so does each message that is whole', async () => {
    const property = fc.asyncProperty(longHistory(format), async (history) => {
      const roomy = await compactMessages(history, { codec, request })
      expect(roomy.messages.map((item) => history.indexOf(item))).toEqual([...history.keys()])
      const { messages, state } = await compactMessages(history, { codec, request, window: SMALL })
      expectCompacted(messages, history)
      expect((await compactMessages(history, { codec, request, window: SMALL, state })).messages).toEqual(messages)
    })
    await fc.assert(property, { seed: 10, numRuns: RUNS / 2, endOnFailure: true })
  })

  it('is derived from the log alone as it was sent', async () => {
    const property = fc.asyncProperty(inventedHistory(format, 4, 5), async (history) => {
      const body = { ...request, [codec.historyKey]: history }
      const { header, messages } = JSON.parse(JSON.stringify(codec.read(body)))
      const session = await ctx.sessions.open(`s${sessions++}`)
      await session.sync(messages, { header })
      const { body: derived } = await session.prepare(codec)
      // If the result of a call in the background comes in the same sync, the log puts it beside that call.
      const isLate = (item) => item.type === 'function_call_output' && item.call_id.startsWith('bg_')
      const lateLast = (items) => items.toSorted((a, b) => isLate(a) - isLate(b))
      expect({ ...derived, [codec.historyKey]: lateLast(derived[codec.historyKey]) }).toEqual({
        ...body,
        [codec.historyKey]: lateLast(history),
      })
    })
    await fc.assert(property, { seed: 11, numRuns: 3 * RUNS })
  })
})

it.each([[{ prompt: { id: 'pmpt_1' } }], [{ input: 'Hi' }]])(
  'a Responses request with %j and no list stays so',
  async (fields) => {
    const body = { model: 'gpt-5', ...fields }
    await wrapped(openai, new OpenAI(connection), { session: `s${sessions++}` }).responses.create(body)
    expect(server.bodies.at(-1)).toEqual(body)
  },
)

it('a server that wants roles to alternate, under a name that does not tell, refuses only once', async () => {
  const strict = await recordingServer(({ messages }) =>
    messages.some(({ role }, at) => (role === 'user') !== (at % 2 === 0))
      ? 'Conversation roles must alternate user/assistant/user/assistant/...'
      : undefined,
  )
  onTestFinished(strict.close)
  const turn = (n) => [
    { role: 'assistant', content: `${n} ${'word '.repeat(900)}` },
    { role: 'user', content: `And ${n}?` },
  ]
  const messages = [{ role: 'user', content: 'Start.' }, ...Array.from({ length: 12 }, (_, n) => turn(n)).flat()]
  const client = wrapped(openai, new OpenAI(strict.connection), { session: 'alias', window: SMALL })
  await client.chat.completions.create({ model: 'house-model', messages })
  const more = [
    { role: 'assistant', content: 'Done.' },
    { role: 'user', content: 'More.' },
  ]
  await client.chat.completions.create({ model: 'house-model', messages: [...messages, ...more] })
  expect(strict.bodies).toHaveLength(3)
})

it.each([
  [
    'anthropic',
    { role: 'system', content: [{ type: 'tool_removal', tool: { type: 'tool_reference', name: 'rm' } }] },
    { role: 'system', output_config: { effort: 'low' } },
  ],
  [
    'openai-responses',
    { type: 'configuration_update', reasoning: { effort: 'low' } },
    { type: 'configuration_update', text: { verbosity: 'low' } },
  ],
])('in %s, settings inside the history outlast a pass', async (codec, ...settings) => {
  const turn = (n) => [
    { role: 'assistant', content: `${n} ${'word '.repeat(900)}` },
    { role: 'user', content: `And ${n}?` },
  ]
  const turns = Array.from({ length: 12 }, (_, n) => [...settings.slice(n, n + 1), ...turn(n)]).flat()
  const { messages } = await compactMessages([{ role: 'user', content: 'Start.' }, ...turns], { codec, window: SMALL })
  expect(JSON.stringify(messages)).toContain('[Checkpoint')
  expect(messages.filter((item) => settings.includes(item))).toEqual(settings)
})
