import { expect, test } from 'vitest'
import { parseJson } from '../base/json.js'
import { checkLimits, LIMITS, LimitError } from './limits.js'

const nested = (levels: number): string => `${'['.repeat(levels)}${']'.repeat(levels)}`

test.each(['plain', 'é€😀', '\0"\n', 1e21])('the size of %j is that of its JSON in UTF-8, to the byte', (item) => {
  const value = { list: Array(100).fill(item) }
  const bytes = Buffer.byteLength(JSON.stringify(value))
  checkLimits(value, 'it', bytes)
  expect(() => checkLimits(value, 'it', bytes - 1)).toThrow(`it is over the limit of ${bytes - 1} bytes`)
})

test('one level past the limit is refused, and so are a million and a cycle', () => {
  const cycle: unknown[] = []
  cycle.push(cycle, cycle)
  checkLimits(JSON.parse(nested(LIMITS.depth)), 'it')
  for (const value of [JSON.parse(nested(LIMITS.depth + 1)), JSON.parse(nested(1e6)), cycle]) {
    expect(() => checkLimits(value, 'it')).toThrow(LimitError)
  }
})

test('JSON in a text is read only up to the same depth', () => {
  expect(parseJson(nested(LIMITS.depth))).toBeDefined()
  expect(parseJson(nested(LIMITS.depth + 1))).toBeUndefined()
})
