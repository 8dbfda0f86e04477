import fc from 'fast-check'
import { expect, test } from 'vitest'
import { codePoints, sliceMiddle } from './middle-slice.js'

const text = fc.string({ unit: fc.constantFrom('a', '\n', '語', '😀', '𝒳'), maxLength: 12 })

test('a pair of surrogates is one code point, and so is a lone one', () => {
  expect(['', 'a😀b', '\ud83d', '\ude00\ud83d', '\ud83d😀'].map(codePoints)).toEqual([0, 3, 1, 2, 2])
})

test('an emoji is never split, wherever the cuts fall', () => {
  const points = [...'😀a😀😀b😀']
  for (let head = 0; head <= points.length; head++) {
    for (let tail = 0; head + tail <= points.length; tail++) {
      expect(sliceMiddle([points.join('')], { head, tail })).toEqual([
        {
          head: points.slice(0, head).join(''),
          tail: points.slice(points.length - tail).join(''),
          removed: points.length - head - tail,
        },
      ])
    }
  }
})

test('several texts are sliced as if they were one', () => {
  const property = fc.property(fc.array(text), fc.nat(40), fc.nat(40), (texts, head, tail) => {
    const points = [...texts.join('')]
    const slices = sliceMiddle(texts, { head, tail })
    expect(slices.map((slice) => slice.head).join('')).toBe(points.slice(0, head).join(''))
    expect(slices.map((slice) => slice.tail).join('')).toBe(points.slice(Math.max(head, points.length - tail)).join(''))
    expect(slices.map((slice) => [...slice.head, ...slice.tail].length + slice.removed)).toEqual(texts.map(codePoints))
  })
  fc.assert(property, { seed: 1 })
})
