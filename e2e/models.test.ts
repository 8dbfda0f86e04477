import Anthropic from '@anthropic-ai/sdk'
import { createFoldback } from 'foldback'
import { withFoldback } from 'foldback/hosts/anthropic'
import { expect, it, onTestFinished } from 'vitest'
import { anthropic, openaiChat } from '#formats'
import { foldback } from './support/cli.js'
import { ModelServer } from './support/model-server.js'

const messages = [{ role: 'user', content: 'Hello.' }]

it("an alias through Anthropic's client is counted as Claude, and another maker's model is not", async () => {
  const server = await ModelServer.start()
  const ctx = await createFoldback({ db: 'memory' })
  onTestFinished(() => ctx.dispose().then(() => server.close()))
  const encodingOf = async (model) => {
    const client = new Anthropic({ baseURL: server.url, apiKey: 'test' })
    await withFoldback(ctx, { client, session: model, window: 8000 }).messages.create({
      model,
      max_tokens: 9,
      messages,
    })
    return ctx.tokenMeter.counter((await ctx.sessions.get(model)).state).encoding
  }
  expect([await encodingOf('prod-eu'), await encodingOf('kimi-k3')]).toEqual(['claude', 'o200k_base'])
})

it('the command says once that it assumes a window', async () => {
  const input = JSON.stringify({ model: 'gpt-9', messages })
  const [plain, json] = await Promise.all(
    [[], ['--json']].map((flags) => foldback(['compact', '-', ...flags], { input })),
  )
  expect(plain.stderr.match(/^warning: model "gpt-9".*272000 is assumed/gm)).toHaveLength(1)
  expect(JSON.parse(json.stderr)).toMatchObject({ window: 272_000, warnings: [expect.stringContaining('gpt-9')] })
})

it.each([
  ['in the choice', (usage) => ({ choices: [{ delta: {}, finish_reason: 'stop', usage }] })],
  ["in Groq's own field", (usage) => ({ choices: [{ delta: {}, finish_reason: 'stop' }], x_groq: { usage } })],
])("a Chat stream's usage is found %s, and zeros after it do not replace it", (_, last) => {
  const zeros = { prompt_tokens: 0, completion_tokens: 0 }
  const usage = { prompt_tokens: 90, completion_tokens: 7, cached_tokens: 60 }
  const chunks = [
    { choices: [{ delta: { content: 'Hi.' } }], usage: zeros },
    last(usage),
    { choices: [], usage: zeros },
  ]
  expect(openaiChat.streamedReply(chunks).usage).toEqual({ input: 90, output: 7, cacheRead: 60 })
})

it.each([
  [{ input_tokens: 0, output_tokens: 7 }, 90],
  [{ input_tokens: 0, cache_read_input_tokens: 95, output_tokens: 7 }, 95],
])('an Anthropic stream that starts with 90 tokens of input and ends with %j had %d', (usage, input) => {
  const start = { type: 'message_start', message: { usage: { input_tokens: 90, output_tokens: 1 } } }
  const end = { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage }
  expect(anthropic.streamedReply([start, end]).usage).toMatchObject({ input, output: 7 })
})
