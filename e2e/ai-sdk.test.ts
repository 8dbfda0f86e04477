// The AI SDK's files and models. These run on `ai` 6 and, through `npm run test:newest`, on `ai` 7.
import { createAnthropic } from '@ai-sdk/anthropic'
import { createOpenAI } from '@ai-sdk/openai'
import { customProvider, generateText, stepCountIs, streamText } from 'ai'
import { MockLanguageModelV3 } from 'ai/test'
import { userMessage } from 'foldback'
import { AiSdkLlm, withFoldback } from 'foldback/hosts/ai'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { refOf } from '#core'
import { hostRig, long, user } from './support/host-rig.js'
import { typesOf } from './support/workers.js'

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=='
const PDF = Buffer.from('%PDF-1.4\n%%EOF').toString('base64')
const CLAUDE = 'claude-sonnet-5'
const shown = user([
  { type: 'text', text: 'Look.' },
  { type: 'file', data: Buffer.from(PNG, 'base64'), mediaType: 'image/png' },
  { type: 'file', data: PDF, mediaType: 'application/pdf', filename: 'a.pdf' },
])
const MODELS = {
  Anthropic: (connection) => createAnthropic(connection)(CLAUDE),
  'OpenAI Responses': (connection) => createOpenAI(connection)('gpt-5'),
  'an id': (connection) => {
    const languageModels = { 'anthropic/claude-sonnet-5': createAnthropic(connection)(CLAUDE) }
    vi.stubGlobal('AI_SDK_DEFAULT_PROVIDER', customProvider({ languageModels }))
    onTestFinished(() => void vi.unstubAllGlobals())
    return 'anthropic/claude-sonnet-5'
  },
}
const settings = { maxRetries: 0, maxOutputTokens: 200 }

describe.each(Object.entries(MODELS))('%s', (_, modelOf) => {
  it.each([generateText, streamText])('stores a picture and a PDF, and sends them as they came: %o', async (ask) => {
    const { ctx, server, connection, originals } = await hostRig()
    const model = modelOf(connection)
    for (const each of [model, withFoldback(ctx, { session: 'a', model }).model]) {
      expect(await (await ask({ ...settings, model: each, messages: [shown] })).text).toBe('Done.')
    }
    expect(server.requests[1].body).toEqual(server.requests[0].body)
    expect((await originals())[0].blocks.slice(1)).toMatchObject([
      { type: 'media', mediaType: 'image/png', data: PNG },
      { type: 'media', mediaType: 'application/pdf', data: PDF },
    ])
  })

  it('gives a retrieved picture back as a picture, with no warning', async () => {
    const retrieving = async () => {
      const [first] = (await ctx.sessions.get('a')).state.nodes
      return { calls: [['retrieve_context', { ref: refOf(first) }]] }
    }
    const { ctx, server, connection } = await hostRig({ reply: (_, turn) => (turn ? 'Done.' : retrieving()) })
    const warned = vi.fn()
    vi.stubGlobal('AI_SDK_LOG_WARNINGS', warned)
    onTestFinished(() => void vi.unstubAllGlobals())
    const wrapped = withFoldback(ctx, { session: 'a', model: modelOf(connection) })
    await generateText({
      ...settings,
      ...wrapped,
      messages: [user(shown.content.slice(0, 2))],
      stopWhen: stepCountIs(2),
    })
    const { messages, input = messages } = server.requests[1].body
    const after = JSON.stringify(input.at(-1))
    expect(after).toMatch(/"type":"(?:input_)?image"/)
    expect(after).toContain(PNG)
    expect(warned.mock.calls).toEqual([])
    expect(await typesOf(await ctx.sessions.get('a'))).not.toContain('surface/revert')
  })
})

it('AiSdkLlm sends a picture that came in another format', async () => {
  const { ctx, server, connection } = await hostRig()
  await ctx.plugin(AiSdkLlm, { model: MODELS.Anthropic(connection) })
  const messages = [userMessage([{ type: 'media', mediaType: 'image/png', data: PNG }])]
  await ctx.llm.complete({ header: {}, messages, maxOutputTokens: 100 })
  expect(server.requests[0].body.messages[0].content[0].source).toEqual({
    type: 'base64',
    media_type: 'image/png',
    data: PNG,
  })
})

it('a model of version 3 gets its files in that version, from any release of the SDK', async () => {
  const { ctx } = await hostRig()
  const usage = { inputTokens: { total: 9 }, outputTokens: { total: 1 } }
  const doGenerate = {
    content: [{ type: 'text', text: 'Done.' }],
    finishReason: { unified: 'stop' },
    usage,
    warnings: [],
  }
  const model = new MockLanguageModelV3({ doGenerate })
  await generateText({ ...withFoldback(ctx, { session: 'a', model, window: 50_000 }), messages: [shown] })
  expect(model.doGenerateCalls[0].prompt[0].content[2]).toMatchObject({ type: 'file', data: PDF })
})

it('a model that is used without our tools is not told of them', async () => {
  const { ctx, server, connection } = await hostRig()
  const { model } = withFoldback(ctx, { session: 'a', model: MODELS.Anthropic(connection), window: 4000 })
  await generateText({ ...settings, model, messages: long })
  expect(server.requests[0].tokens).toBeLessThan(4000)
  expect(JSON.stringify(server.requests[0].body)).not.toContain('retrieve_context')
})

it('a model of a specification that we or the installed SDK lack is refused', async () => {
  const { ctx, connection } = await hostRig()
  const { specificationVersion: newest } = MODELS.Anthropic(connection)
  const model = Object.assign(new MockLanguageModelV3(), { specificationVersion: newest === 'v3' ? 'v4' : 'v5' })
  expect(() => withFoldback(ctx, { session: 'a', model })).toThrow(/specification/)
})
