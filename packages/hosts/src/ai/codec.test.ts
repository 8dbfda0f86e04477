import { generateText, jsonSchema, simulateReadableStream, stepCountIs, streamText, tool } from 'ai'
import { MockLanguageModelV3 } from 'ai/test'
import { describe, expect, it } from 'vitest'
import { toolResult } from '#core'
import { classifyOverflow } from '#dialects'
import { anthropic } from '#formats'
import { history } from '../../../core/src/conformance/history.js'
import { aiSdk } from './codec.js'

const options = (name) => ({ providerOptions: { acme: { name } } })
const call = (id) => ({ type: 'tool-call', toolCallId: id, toolName: 'read', input: { path: id }, ...options(id) })
const result = (id, output) => ({ type: 'tool-result', toolCallId: id, toolName: 'read', output })
const outputs = [
  { type: 'text', value: '{"looks":"like JSON"}', ...options('output') },
  { type: 'json', value: { lines: [1, null] } },
  { type: 'error-text', value: 'no such file' },
  { type: 'error-json', value: 'a string' },
  { type: 'execution-denied', reason: 'not now' },
  { type: 'content', value: [{ type: 'text', text: 'alone' }] },
  {
    type: 'content',
    value: [
      { type: 'image-data', data: 'AAAA', mediaType: 'image/png', ...options('image') },
      { type: 'file-data', data: 'AAAA', mediaType: 'image/png', filename: 'a.png' },
      { type: 'image-url', url: 'https://example.com/a.png' },
      { type: 'file-url', url: 'https://example.com/a' },
      { type: 'file-id', fileId: { acme: 'f1' } },
    ],
  },
]
const body = {
  prompt: [
    { role: 'system', content: 'Be brief.', ...options('system') },
    { role: 'system', content: 'Be kind.' },
    {
      role: 'user',
      content: [
        { type: 'text', text: 'Read these.', ...options('text') },
        { type: 'file', data: 'YSxi', mediaType: 'text/csv', filename: 'a.csv', ...options('file') },
        { type: 'file', data: new URL('gs://bucket/a.mp4'), mediaType: 'video/mp4' },
      ],
      ...options('user'),
    },
    {
      role: 'assistant',
      content: [
        { type: 'reasoning', text: '', ...options('reasoning') },
        { type: 'text', text: '', ...options('blank') },
        { ...call('search'), providerExecuted: true },
        result('search', { type: 'json', value: [] }),
        ...outputs.map((_, index) => call(`call.${index}`)),
      ],
      ...options('assistant'),
    },
    {
      role: 'tool',
      content: [
        ...outputs.map((output, index) => ({ ...result(`call.${index}`, output), ...options('result') })),
        { type: 'tool-approval-response', approvalId: 'a1', approved: true },
      ],
      ...options('tool'),
    },
    { role: 'system', content: 'Time is short.' },
    { role: 'user', content: [{ type: 'text', text: 'Go on.' }] },
  ],
  tools: [
    {
      type: 'function',
      name: 'read',
      description: 'Reads.',
      inputSchema: { type: 'object' },
      strict: true,
      ...options('t'),
    },
    { type: 'provider', id: 'acme.search', name: 'search', args: { depth: 1 } },
  ],
}
const stored = (value) => JSON.parse(JSON.stringify(value))

describe('a prompt', () => {
  it('comes back from the log as it was, with every providerOptions', () => {
    expect(aiSdk.request(stored(aiSdk.read(body)))).toEqual(body)
    expect(aiSdk.export(stored(aiSdk.read(body)))).toEqual(body)
  })

  it('holds the bytes of a file as base64', () => {
    const file = { type: 'file', data: Uint8Array.of(1, 2, 3), mediaType: 'image/png' }
    const [message] = aiSdk.read([{ role: 'user', content: [file] }]).messages
    expect(message.blocks).toEqual([{ type: 'media', mediaType: 'image/png', data: 'AQID' }])
  })

  it('gives a JSON result that has been shortened as text', () => {
    const { header, messages } = aiSdk.read(body)
    const shortened = messages.map((message) =>
      message.callId === 'call.1' ? { ...message, blocks: [{ type: 'text', text: '{"li…' }] } : message,
    )
    const { content } = aiSdk.request({ header, messages: shortened }).prompt[4]
    expect(content[1].output).toEqual({ type: 'text', value: '{"li…' })
  })

  it('is written from any history, with each result named after its call', () => {
    const { messages } = history()
      .user('hi')
      .calls('read', 'grep')
      .add(toolResult('call_2', 'none', { isError: true }))
    expect(aiSdk.request({ header: {}, messages }).prompt[2].content).toMatchObject([
      { toolName: 'grep', output: { type: 'error-text', value: 'none' } },
      { toolName: 'read', output: { value: expect.stringContaining('Outcome unknown') } },
    ])
  })

  it("leaves its providerOptions out of another format's request", () => {
    expect(JSON.stringify(anthropic.request(aiSdk.read(body)))).not.toContain('providerOptions":')
  })

  it('is refused with the place of its fault', () => {
    expect(() => aiSdk.read([{ role: 7 }])).toThrow(/message 1: its role must be/)
  })
})

describe('a reply', () => {
  const usage = { inputTokens: { total: 90, noCache: 30, cacheRead: 60 }, outputTokens: { total: 20, reasoning: 5 } }
  const finish = { finishReason: { unified: 'tool-calls', raw: 'tool_use' }, usage }
  const providerMetadata = { acme: { signature: 'abc' } }
  const made = { type: 'tool-call', toolCallId: 'c1', toolName: 'read', input: '{ "path": "a" }', providerMetadata }
  const whole = {
    content: [{ type: 'reasoning', text: 'Hm.', providerMetadata }, { type: 'text', text: 'Reading.' }, made],
    ...finish,
    warnings: [],
  }
  const chunks = [
    { type: 'stream-start', warnings: [] },
    { type: 'reasoning-start', id: '0' },
    { type: 'reasoning-delta', id: '0', delta: 'Hm.' },
    { type: 'reasoning-delta', id: '0', delta: '', providerMetadata },
    { type: 'reasoning-end', id: '0' },
    { type: 'text-start', id: '0' },
    ...['Read', 'ing.'].map((delta) => ({ type: 'text-delta', id: '0', delta })),
    { type: 'text-end', id: '0' },
    made,
    { type: 'finish', ...finish },
  ]

  it('is the same whole and streamed, with cached tokens counted as input', () => {
    expect(aiSdk.streamedReply(chunks)).toEqual(aiSdk.reply(whole))
    expect(aiSdk.reply(whole)).toMatchObject({ stop: 'tool-call', usage: { input: 90, cacheRead: 60, reasoning: 5 } })
  })

  it('has the blocks that the SDK hands back in its next prompt', async () => {
    const doStream = async () => ({ stream: simulateReadableStream({ chunks, chunkDelayInMs: null }) })
    const model = new MockLanguageModelV3({ doGenerate: whole, doStream })
    const read = tool({ inputSchema: jsonSchema({ type: 'object' }), execute: () => 'ok' })
    const run = { model, prompt: 'hi', tools: { read }, stopWhen: stepCountIs(2) }
    await generateText(run)
    await streamText(run).consumeStream()
    for (const [, next] of [model.doGenerateCalls, model.doStreamCalls]) {
      expect(aiSdk.read(next).messages[1].blocks).toEqual(aiSdk.reply(whole).blocks)
    }
  })

  it('keeps arguments that the cap cut short', () => {
    const { blocks } = aiSdk.reply({ ...whole, content: [{ ...made, input: '{"pa' }] })
    expect(blocks[0].arguments).toBe('{"pa')
  })

  it('fails if its stream ends early, or with the error that it holds', async () => {
    expect(() => aiSdk.streamedReply(chunks.slice(0, -1))).toThrow(/ended before/)
    const failing = async () => aiSdk.streamedReply([{ type: 'error', error: new Error('prompt is too long') }])
    expect(await failing().catch(classifyOverflow)).toEqual({ kind: 'tokens' })
  })
})
