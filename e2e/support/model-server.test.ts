import { createAnthropic } from '@ai-sdk/anthropic'
import { createOpenAI } from '@ai-sdk/openai'
import Anthropic from '@anthropic-ai/sdk'
import { generateText, jsonSchema, stepCountIs, streamText, tool } from 'ai'
import OpenAI from 'openai'
import { describe, expect, it } from 'vitest'
import { classifyOverflow } from '#dialects'
import { ModelServer, OVERFLOWS, REFUSALS } from './model-server.js'

const connection = ({ url }) => ({ baseURL: url, apiKey: 'test', maxRetries: 0 })

describe('the model server', () => {
  const models = {
    chat: (server) => createOpenAI(connection(server)).chat('gpt-5'),
    responses: (server) => createOpenAI(connection(server)).responses('gpt-5'),
    anthropic: (server) => createAnthropic(connection(server))('claude-opus-5-5'),
  }

  it.each(Object.keys(models))("runs a tool round with the AI SDK's own %s client, whole and streamed", async (api) => {
    await using server = await ModelServer.start({
      reply: ({ lastText }) =>
        lastText === 'hi' ? { thinking: 'Hm.', calls: [['read', { path: 'a' }]] } : 'All read.',
    })
    const read = tool({ inputSchema: jsonSchema({ type: 'object' }), execute: ({ path }) => `text of ${path}` })
    const providerOptions = { openai: { store: false } }
    const run = { model: models[api](server), prompt: 'hi', tools: { read }, stopWhen: stepCountIs(3), providerOptions }
    for (const start of [generateText, streamText]) {
      const result = await start(run)
      expect(await result.text).toBe('All read.')
      expect((await result.usage).inputTokens).toBe(server.requests.at(-1).tokens)
      expect(server.requests.at(-1).lastText).toBe('text of a')
    }
  })

  it.each(Object.keys(OVERFLOWS))(
    'refuses a long prompt in the words of %s, which read as overflow',
    async (overflow) => {
      await using server = await ModelServer.start({ window: 5, overflow })
      const messages = [{ role: 'user', content: 'one two three four five six' }]
      const error = await new OpenAI(connection(server)).chat.completions
        .create({ model: 'm', messages })
        .catch((e) => e)
      expect(classifyOverflow(error)).toMatchObject({ kind: 'tokens' })
      expect([5, undefined]).toContain(classifyOverflow(error).limit)
    },
  )

  it.each(Object.keys(REFUSALS))('can refuse for %s, which does not', async (name) => {
    await using server = await ModelServer.start({ reply: () => REFUSALS[name] })
    const error = await new OpenAI(connection(server)).responses.create({ model: 'm', input: 'hi' }).catch((e) => e)
    expect([error.status, classifyOverflow(error)]).toEqual([REFUSALS[name].status, undefined])
  })

  it('refuses a result that answers no call', async () => {
    await using server = await ModelServer.start()
    const messages = [{ role: 'tool', tool_call_id: 'a', content: 'ok' }]
    const sent = new OpenAI(connection(server)).chat.completions.create({ model: 'm', messages })
    await expect(sent).rejects.toThrow(/answers no call/)
  })

  it('takes thinking only behind the history that it was written for', async () => {
    await using server = await ModelServer.start({ reply: () => ({ thinking: 'Hm.', calls: [['read', {}]] }) })
    const send = (messages) =>
      new Anthropic(connection(server)).messages.create({ model: 'm', max_tokens: 9, messages })
    const messages = [{ role: 'user', content: 'hi' }]
    for (let round = 0; round < 3; round++) {
      const { content } = await send(messages)
      const result = { type: 'tool_result', tool_use_id: content[1].id, content: 'ok' }
      messages.push({ role: 'assistant', content }, { role: 'user', content: [result] })
    }
    const without = (at) => messages.with(at, { role: 'assistant', content: messages[at].content.slice(1) })
    await expect(send(without(1))).resolves.toMatchObject({ stop_reason: 'tool_use' })
    await expect(send(without(3))).rejects.toThrow(/bound to a different conversation/)
    await expect(send(without(5))).rejects.toThrow(/needs its thinking/)
    await expect(send(messages.with(0, { role: 'user', content: 'hello' }))).rejects.toThrow(/bound to a different/)
  })
})
