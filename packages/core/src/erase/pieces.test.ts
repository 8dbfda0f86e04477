import { describe, expect, it } from 'vitest'
import { seeded } from '../../../../e2e/crash/agent.js'
import { SPELLINGS, secretOf } from '../../../../e2e/support/leaks.js'
import { history } from '../conformance/history.js'
import { Pieces } from './pieces.js'
import { replaced } from './ranges.js'
import { Recognizer } from './recognizer.js'
import { Texts } from './texts.js'

const KEY = 'tok_9fK2xQ7mLp4Zr8Vw'

function erased<Value>(secret: string, value: Value): Value {
  const [pieces, texts] = [new Pieces(secret), new Texts([value])]
  return texts.without(texts.inFields(texts.runs.map(({ text }) => pieces.find(text))))[0]
}

describe.each(Object.entries(SPELLINGS))('a text spelled as %s', (_, spell) => {
  const secrets = Array.from({ length: 20 }, (_, seed) => secretOf(seeded(seed), seed))

  it('goes whole, and what stands around it stays', () => {
    for (const secret of secrets) {
      const text = `before:${spell(secret).trimEnd()};after`
      expect(replaced(text, new Pieces(secret).find(text), '*')).toBe('before:*;after')
    }
  })

  it('is known again by a recognizer, which holds none of it', () => {
    for (const secret of secrets) {
      const stored = JSON.stringify(Recognizer.storedFor(new Pieces(secret)))
      const texts = new Texts([{ text: `before:${spell(secret).trimEnd()};after` }])
      expect(texts.without(new Recognizer(JSON.parse(stored)).find(texts))).toEqual([
        { text: 'before:[redacted];after' },
      ])
      expect(new Pieces(secret).find(stored)).toEqual([])
    }
  })
})

it('a piece of 8 characters goes, and one of 7 stays', () => {
  expect(erased(KEY, `${KEY.slice(0, 8)}… ${KEY.slice(-7)}`)).toBe(`[redacted]… ${KEY.slice(-7)}`)
})

it('a short text goes only whole, and a very short one is refused without being quoted', () => {
  expect(erased('48213', 'pin 48213, not 4821')).toBe('pin [redacted], not 4821')
  expect(() => new Pieces(' a b\n')).toThrow(/^the text to redact must have from 4 to 65536 characters/)
})

it.each(['', 'a:', 'me:'])('base64 of the text goes, after "%s" too', (before) => {
  expect(erased(KEY, Buffer.from(before + KEY).toString('base64'))).toMatch(/^.{0,4}\[redacted\].{0,3}$/)
})

it('an earlier marker is not taken for a piece', () => {
  expect(erased('not-redacted-1234', 'a [redacted] key')).toBe('a [redacted] key')
})

it.each([
  ['4111111111111111', '{"card": 4111111111111111, "n": 1}', { card: '[redacted]', n: 1 }],
  ['"user":"ann","pw":"x9"', '{"a":1,"user":"ann","pw":"x9"}', { a: 1, '[redacted]': '[redacted]' }],
  ['nABCDEFG123', '{"a":"x\\nABCDEFG123"}', { a: 'x[redacted]' }],
])('arguments stay JSON when %s goes', (secret, written, left) => {
  const [call] = erased(secret, history().calls(['pay', written]).messages[0]).blocks
  expect(JSON.parse(call.arguments)).toEqual(left)
})

it("a placeholder's gap still points at its cut", () => {
  const offloaded = { preview: `🙂 ${KEY} head|tail`, gap: KEY.length + 8 }
  expect(erased(KEY, offloaded)).toEqual({ preview: '🙂 [redacted] head|tail', gap: 18 })
})

it('a piece is known again only in the string where it stood', () => {
  const pieces = new Pieces(KEY)
  const recognizer = new Recognizer(Recognizer.storedFor(pieces))
  const seen = new Texts([{ text: `it begins ${KEY.slice(0, 12)}` }])
  recognizer.learn(seen, seen.inFields(seen.runs.map(({ text }) => pieces.find(text))))
  const texts = new Texts([{ a: `it begins ${KEY.slice(0, 12)}`, b: 'it begins with another' }])
  expect(texts.without(recognizer.find(texts))).toEqual([{ a: 'it begins [redacted]', b: 'it begins with another' }])
})
