import { randomBytes } from 'node:crypto'
import { describe, expect, it, vi } from 'vitest'
import { assistantMessage, toolResult, userMessage } from '#core'
import { openaiChat, openaiResponses } from '#formats'
import * as media from '../../../e2e/support/media.js'
import { prose } from '../../core/src/conformance/history.js'
import { FamilyCounter } from './counter.js'
import { countTokens } from './encodings.js'
import { resolveModel } from './models.js'

const counterFor = (model) => new FamilyCounter(resolveModel({ model }).family)
const gpt = counterFor('gpt-4o')
const claude = counterFor('claude-sonnet-4-5')
const bulk = prose(600)
const base64 = (length) => randomBytes(length).toString('base64')

const png = (...size) => Buffer.from(media.png(...size), 'base64')

function fileTokens(counter, mediaType, bytes) {
  const file = userMessage([{ type: 'media', mediaType, data: Buffer.from(bytes).toString('base64') }])
  return counter.message(file) - counter.message(userMessage([]))
}

describe('a message', () => {
  it.each([
    ['text', userMessage(bulk)],
    [
      'tool arguments',
      assistantMessage([{ type: 'tool-call', id: 'a', name: 'w', arguments: JSON.stringify({ bulk }) }]),
    ],
    ['arguments that are not JSON', assistantMessage([{ type: 'tool-call', id: 'a', name: 'w', arguments: bulk }])],
    ['reasoning', assistantMessage([{ type: 'reasoning', text: bulk }])],
    ['a block that we do not know', assistantMessage([{ type: 'opaque', format: 'x', value: { bulk } }])],
    ['a field that goes back to the provider', { ...userMessage(''), native: { format: 'x', sent: { bulk } } }],
    ['such a field of a block', userMessage([{ type: 'text', text: '', native: { format: 'x', sent: { bulk } } }])],
  ])('counts bulk that lies in %s', (_, message) => {
    for (const counter of [gpt, claude]) expect(counter.message(message) / counter.text(bulk)).toBeCloseTo(1.05, 0.8)
  })

  it('does not count what is kept only for export', () => {
    const kept = { ...userMessage('hi'), native: { format: 'x', unsent: { bulk } } }
    expect(gpt.message(kept)).toBe(gpt.message(userMessage('hi')))
  })

  it('counts base64 in a text block as the text that it is', () => {
    const text = base64(30_000)
    expect(gpt.message(toolResult('a', text))).toBeGreaterThan(countTokens(text))
  })

  it('prices encrypted reasoning by what it holds, far below its base64', () => {
    const signature = base64(3000)
    const opaque = { type: 'opaque', format: 'x', value: { encrypted_content: signature } }
    for (const block of [{ type: 'reasoning', text: '', signature }, opaque]) {
      expect(gpt.message(assistantMessage([block]))).toBeGreaterThan(600)
      expect(gpt.message(assistantMessage([block]))).toBeLessThan(countTokens(signature) / 3)
    }
  })

  it('takes the reasoning tokens that were reported, for as long as the reasoning is there', () => {
    const usage = { input: 1, output: 900, reasoning: 800 }
    expect(gpt.message({ ...assistantMessage([{ type: 'reasoning', text: 'hm' }]), usage })).toBe(804)
    expect(gpt.message({ ...assistantMessage([]), usage })).toBe(4)
  })

  it('is counted once', () => {
    const text = vi.fn(() => 1)
    const counter = new FamilyCounter(resolveModel({}).family, { encoding: 'spy', text })
    const message = userMessage('hi')
    expect(counter.message(message)).toBe(counter.message(message))
    expect(text).toHaveBeenCalledOnce()
  })
})

describe('a part that we pass through unread', () => {
  const tokensOf = (value) => gpt.message(assistantMessage([{ type: 'opaque', format: 'x', value }]))
  const picture = media.png(1024, 1024, 300_000)

  it.each([
    [{ type: 'image_generation_call', result: picture }, 765],
    [{ type: 'sketch', frames: [{ url: `data:image/png;base64,${picture}` }] }, 765],
    [{ type: 'web_fetch_result', content: { source: { data: media.pdf(20) } } }, 46_000],
    [{ type: 'input_audio', input_audio: { data: base64(1_000_000), format: 'wav' } }, 2000],
    [{ type: 'image', source: { type: 'file', file_id: 'file_1' } }, 765],
    [{ type: 'redacted_thinking', data: base64(3000) }, 730],
    [{ type: 'next_year', state: base64(3000) }, 730],
  ])('is priced by the file or the sealed text in it (%#)', (value, tokens) => {
    expect(tokensOf(value) - tokens).toBeGreaterThan(0)
    expect(tokensOf(value) - tokens).toBeLessThan(40)
  })

  it('counts base64 that the model reads as text', () => {
    const stdout = base64(3000)
    expect(tokensOf({ type: 'code_execution_result', stdout })).toBeGreaterThan(countTokens(stdout))
  })

  it('does not count ids, status or cache marks', () => {
    const sent = { id: 'msg_0123456789abcdef', status: 'completed', cache_control: { type: 'ephemeral' } }
    expect(gpt.message({ ...userMessage('hi'), native: { format: 'x', sent } })).toBe(gpt.message(userMessage('hi')))
  })
})

describe('a header', () => {
  it('counts the system prompt and the schemas of tools', () => {
    const tools = [{ name: 'read', parameters: { description: bulk } }]
    expect(gpt.header({ system: bulk, tools })).toBeGreaterThan(2 * countTokens(bulk))
    expect(gpt.header({ system: [{ type: 'text', text: bulk }] })).toBe(gpt.header({ system: bulk }))
  })
})

describe('a file', () => {
  it.each([
    ['claude-sonnet-4-5', 2000, 1500, 1564],
    ['claude-sonnet-4-5', 3840, 2160, 1560],
    ['claude-opus-4-7', 2000, 1500, 3888],
    ['claude-opus-4-7', 3840, 2160, 4784],
    ['gpt-4o', 1024, 1024, 765],
    ['gpt-4o', 2048, 4096, 1105],
    ['gpt-4.1-mini', 1024, 1024, Math.ceil(1024 * 1.62)],
    ['gpt-5.4', 4000, 2500, 2949],
    ['gpt-5.5', 4000, 2500, 11_850],
    ['gpt-5.6-sol', 4000, 2500, 11_850],
    ['gpt-6-luna', 4096, 4096, 19_661],
    ['gemini-2.5-pro', 300, 300, 258],
    ['gemini-3-pro', 300, 300, 1120],
  ])('costs %s, as a picture of %d by %d, the published %d tokens', (model, width, height, tokens) => {
    expect(fileTokens(counterFor(model), 'image/png', png(width, height))).toBe(tokens)
  })

  it.each([
    ['gpt-4o', 'low', 85],
    ['gpt-6-sol', 'high', 2949],
    ['gpt-5.4', 'original', 11_850],
  ])('costs %s, in %s detail, %d tokens', (model, detail, tokens) => {
    const image_url = `data:image/png;base64,${media.png(4000, 2500)}`
    const [chat] = openaiChat.read({
      messages: [{ role: 'user', content: [{ type: 'image_url', image_url: { url: image_url, detail } }] }],
    }).messages
    const [responses] = openaiResponses.read({
      input: [{ role: 'user', content: [{ type: 'input_image', image_url, detail }] }],
    }).messages
    for (const message of [chat, responses])
      expect(Math.abs(counterFor(model).message(message) - tokens)).toBeLessThan(20)
  })

  it('is priced by its pages also if a PDF lists them in a compressed stream', () => {
    expect(fileTokens(claude, 'application/pdf', Buffer.from(media.pdf(7, { packed: true }), 'base64'))).toBe(7 * 2300)
  })

  it('costs the same as a picture of 100 KB and of 3 MB', () => {
    const [small, large] = [100_000, 3_000_000].map((bytes) => fileTokens(claude, 'image/png', png(800, 600, bytes)))
    expect(large).toBe(small)
  })

  it('costs as much as a large picture if its size cannot be read', () => {
    for (const bytes of ['', 'not a picture', png(0, 0), png(9, 9).subarray(0, 18)]) {
      expect(fileTokens(claude, 'image/png', bytes)).toBeGreaterThan(1500)
    }
  })

  it('is priced by its pages as a PDF, and by its words as text', () => {
    const pdf = `%PDF-1.4 << /Type /Pages >> ${'<< /Type /Page >>'.repeat(3)} ${base64(300_000)}`
    expect(fileTokens(claude, 'application/pdf', pdf)).toBe(3 * 2300)
    expect(fileTokens(gpt, 'text/plain', bulk)).toBe(countTokens(bulk))
  })
})
