import { randomBytes } from 'node:crypto'
import { describe, expect, it, vi } from 'vitest'
import { assistantMessage, toolResult, userMessage } from '#core'
import { prose } from '../../core/src/conformance/history.js'
import { FamilyCounter } from './counter.js'
import { countTokens } from './encodings.js'
import { resolveModel } from './models.js'

const counterFor = (model) => new FamilyCounter(resolveModel({ model }).family)
const gpt = counterFor('gpt-4o')
const claude = counterFor('claude-sonnet-4-5')
const bulk = prose(600)
const base64 = (length) => randomBytes(length).toString('base64')

/** The head of a PNG, which is all that holds its size, and `padding` bytes more. */
function png(width, height, padding = 0) {
  const bytes = Buffer.concat([Buffer.from('89504e470d0a1a0a0000000d49484452', 'hex'), Buffer.alloc(17 + padding)])
  bytes.writeUInt32BE(width, 16)
  bytes.writeUInt32BE(height, 20)
  return bytes
}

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
    ['gemini-2.5-pro', 300, 300, 258],
    ['gemini-3-pro', 300, 300, 1120],
  ])('costs %s, as a picture of %d by %d, the published %d tokens', (model, width, height, tokens) => {
    expect(fileTokens(counterFor(model), 'image/png', png(width, height))).toBe(tokens)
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
