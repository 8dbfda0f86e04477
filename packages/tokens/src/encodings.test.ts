import { readFileSync } from 'node:fs'
import { getTokenizer } from '@anthropic-ai/tokenizer'
import fc from 'fast-check'
import { getEncoding } from 'js-tiktoken'
import { describe, expect, it } from 'vitest'
import { countTokens } from './encodings.js'

const fragments = [
  ...["'s", "'LL", ' ', '    ', '\n', '\r\n', '\t', '\0', '/', '=>', '1234567', 'aaaaaaa', 'HTTPServer', ' the', 'é'],
  ...['é', '漢字', 'ひらがな', '한국어', 'العربية', '👩‍👩‍👧', '\ud83d', '\udc00', '<|endoftext|>', '\u00a0', '\u2028'],
]
// js-tiktoken splits these two by JavaScript's `\s`, and so parts from the model's own tokenizer.
const anyCharacter = fc.string({ unit: 'binary', maxLength: 4 }).filter((text) => !/[\u0085\ufeff]/.test(text))
const awkwardText = fc
  .array(fc.oneof(fc.constantFrom(...fragments), fc.string(), fc.base64String(), anyCharacter), { maxLength: 20 })
  .map((parts) => parts.join(''))

describe.each(['o200k_base', 'cl100k_base'] as const)('%s', (encoding) => {
  it('counts as js-tiktoken does, on source code and on awkward text', () => {
    const reference = getEncoding(encoding)
    const agrees = (text) => {
      expect(countTokens(text, encoding)).toBe(reference.encode(text, [], []).length)
    }
    agrees(readFileSync(new URL('./merge.ts', import.meta.url), 'utf8'))
    fc.assert(fc.property(awkwardText, agrees), { seed: 1, numRuns: 500 })
  })
})

describe('claude', () => {
  it("counts as Anthropic's own package does", () => {
    const reference = getTokenizer()
    const agrees = (text) => countTokens(text, 'claude') === reference.encode_ordinary(text.normalize('NFKC')).length
    expect(agrees('a \u0085\u0085 b \ufeff\ufeff ｃ')).toBe(true)
    fc.assert(fc.property(awkwardText, agrees), { seed: 1, numRuns: 500 })
  })
})

describe('countTokens', () => {
  it('counts a long run of one character, which would take a quadratic merge hours', () => {
    expect(countTokens('a'.repeat(400_000))).toBe(50_000)
    expect(countTokens(' '.repeat(128_000))).toBe(1000)
  })

  it('counts an unbroken run that is too long for the pattern that splits text', () => {
    expect(countTokens('ƻ'.repeat(5_000_000))).toBe(5_000_000 * countTokens('ƻ'))
  })

  it('names the encodings when it is given a model for one', () => {
    expect(() => countTokens('hi', 'gpt-5')).toThrow(/use one of o200k_base/)
  })

  it('counts no text as no tokens', () => {
    expect(countTokens('')).toBe(0)
  })
})
