import { readFileSync } from 'node:fs'
import { expect, it } from 'vitest'
import { toolResult } from '#core'
import { FamilyCounter } from './counter.js'
import { countTokens } from './encodings.js'
import { FAMILIES } from './families.js'
import { estimates, SLICE } from './slices.js'

const code = readFileSync(new URL('./merge.ts', import.meta.url), 'utf8')
const repeated = (text: string, slices: number): string => text.repeat(Math.ceil((slices * SLICE) / text.length))

it.each(['o200k_base', 'cl100k_base', 'claude'] as const)('slices add up to the exact count in %s', (encoding) => {
  const count = (text: string): number => countTokens(text, encoding)
  for (const unit of [code, Buffer.from(code).toString('base64'), "it's 12345 𠮷野家、é👩‍👩‍👧\n\n  "]) {
    const text = repeated(unit, 5)
    expect([...estimates(text, count, Infinity)].at(-1)).toBe(count(text))
  }
})

it('a text that is far too large is sampled from end to end, and no further', () => {
  const text = repeated(code, 100) + repeated('one two three. ', 100)
  const all = [...estimates(text, countTokens, 100_000)]
  expect(all).toHaveLength(8)
  expect((all.at(-1) ?? 0) / countTokens(text)).toBeCloseTo(1, 1)
})

it('counting with pauses gives the same count', async () => {
  const [message, counter] = [toolResult('a', repeated(code, 4)), new FamilyCounter(FAMILIES.gpt)]
  let pauses = 0
  await counter.countInSlices(message, () => void pauses++)
  expect(pauses).toBeGreaterThan(4)
  expect(counter.message(message)).toBe(new FamilyCounter(FAMILIES.gpt).message(message))
})
