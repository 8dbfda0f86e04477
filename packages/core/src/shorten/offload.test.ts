import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { assistantMessage, type Message, textOf, toolCalls, toolResult, userMessage } from '../model/message.js'
import type { Node } from '../model/pairing.js'
import { offload, type Removal, textSize } from './offload.js'
import { isOffloaded, placeholderRef, refOf } from './placeholder.js'

const picture = { type: 'media', mediaType: 'image/png', data: 'AAAA' } as const
const text = (text: string) => ({ type: 'text', text }) as const
const arrived = (message: Message): Node => ({ seq: 7, origin: 7, message })
const result = (...texts: string[]) => arrived(toolResult('c', texts.map(text)))
const calling = (input: string) =>
  arrived(assistantMessage([{ type: 'tool-call', id: 'c', name: 'w', arguments: input }]))
const argumentsOf = (node: Node) => toolCalls(node.message)[0]?.arguments ?? ''
const ends = (head: number, tail: number) => ({ head, tail })

function cut(node: Node, ...removals: Removal[]): Node {
  return removals.reduce((last, removal) => {
    const message = offload(last, removal)
    return message ? { seq: last.seq + 1, origin: last.origin, message } : last
  }, node)
}

describe('text', () => {
  test('keeps its ends around a marker that gives the size and the ref', () => {
    const node = result(`ab${'😀'.repeat(200)}yz`)
    expect(textOf(cut(node, { text: ends(3, 3) }).message)).toBe(
      `ab😀\n[198 characters offloaded; ref ${refOf(node)}]\n😀yz`,
    )
  })

  test('is cut across blocks, and the order, the other blocks and the error flag stay', () => {
    const blocks = [
      text('start'),
      text('a'.repeat(99)),
      picture,
      text('b'.repeat(99)),
      text('c'.repeat(99)),
      text('end'),
    ]
    const node = arrived(toolResult('c', blocks, { isError: true }))
    expect(offload(node, { text: ends(7, 5) })).toMatchObject({
      isError: true,
      blocks: [
        text('start'),
        text(`aa\n[293 characters offloaded; ref ${refOf(node)}]`),
        picture,
        text('cc'),
        text('end'),
      ],
    })
  })

  test('stays if the marker would cost what the cut frees', () => {
    expect(offload(result('a'.repeat(99)), { text: ends(10, 10) })).toBeUndefined()
    expect(offload(result('a'.repeat(200)), { text: ends(0, 0), gist: 'b'.repeat(150) })).toBeUndefined()
  })

  test('that only looks like a marker is ordinary text', () => {
    const node = result('[500 characters offloaded; ref 3-abcde]'.repeat(9))
    expect(node.message.blocks.some(isOffloaded)).toBe(false)
    expect(placeholderRef(cut(node, { text: ends(50, 0) }).message)).toBe(refOf(node))
  })
})

describe('a placeholder', () => {
  test('shrinks further under the same ref, and does not give its own size as the original’s', () => {
    const node = result(`ab${'-'.repeat(5000)}yz`)
    const twice = cut(node, { text: ends(500, 500) }, { text: ends(2, 2) })
    expect(textOf(twice.message)).toBe(`ab\n[text offloaded; ref ${refOf(node)}]\nyz`)
    expect(refOf(twice)).toBe(refOf(node))
  })

  test('from another log does not lend its ref to the message that it arrived in', () => {
    const foreign = { ...text('gone'), metadata: { offloaded: { preview: '', ref: '3-abcde' } } }
    const node = arrived(userMessage([foreign, picture]))
    expect(refOf(cut(node, { media: true }))).toBe(refOf(node))
  })

  test('gives up its gist to a later cut', () => {
    const node = result('a'.repeat(5000))
    const summarized = cut(node, { text: ends(0, 0), gist: 'gist '.repeat(40) })
    expect(textOf(summarized.message)).toMatch(/^(gist ){40}\n\[5000 characters/)
    expect(textOf(cut(summarized, { text: ends(0, 0) }).message)).toBe(`[text offloaded; ref ${refOf(node)}]`)
  })

  test('holds one marker between a true start and a true end of the original, after any chain of cuts', () => {
    const cuts = fc.array(fc.record({ head: fc.nat(500), tail: fc.nat(500) }), { minLength: 1, maxLength: 4 })
    const property = fc.property(fc.array(fc.nat(400), { minLength: 1, maxLength: 6 }), cuts, (sizes, chain) => {
      let point = 0x20000
      const texts = sizes.map((size) => Array.from({ length: size }, () => String.fromCodePoint(point++)).join(''))
      const node = result(...texts)
      const last = cut(node, ...chain.map((text) => ({ text })))
      const parts = textOf(last.message)
        .replaceAll('\n', '')
        .split(/\[.*?\]/)
      expect(parts.length).toBe(last === node ? 1 : 2)
      expect(texts.join('').startsWith(parts[0] ?? '')).toBe(true)
      expect(texts.join('').endsWith(parts.at(-1) ?? '')).toBe(true)
      expect(textSize(last.message)).toBe([...parts.join('')].length)
      expect(refOf(last)).toBe(refOf(node))
      expect(offload(last, { text: chain.at(-1) })).toBeUndefined()
    })
    fc.assert(property, { seed: 2, numRuns: 200 })
  })
})

describe('arguments', () => {
  test('lose the middle of long strings, and keep keys, numbers and spacing as written', () => {
    const key = 'k'.repeat(200)
    const node = calling(`{ "n": 12345678901234567890,\n "${key}" : "a\\"${'x'.repeat(500)}\\\\" }`)
    expect(argumentsOf(cut(node, { arguments: ends(2, 1) }))).toBe(
      `{ "n": 12345678901234567890,\n "${key}" : "a\\"[text offloaded; ref ${refOf(node)}]\\\\" }`,
    )
  })

  test('keep their outer keys when the bulk is in a nested value', () => {
    const node = calling(JSON.stringify({ path: 'a.ts', edits: Array(300).fill({ old: '[', new: '}' }) }))
    expect(JSON.parse(argumentsOf(cut(node, { arguments: ends(7, 0) })))).toEqual({
      path: 'a.ts',
      edits: `[{"old"[text offloaded; ref ${refOf(node)}]`,
    })
  })

  test('become one string when the bulk is in the outer keys', () => {
    const node = calling(JSON.stringify({ ...Array(900).fill(1) }))
    expect(JSON.parse(argumentsOf(cut(node, { arguments: ends(4, 0) })))).toEqual({
      shortened: `{"0"[text offloaded; ref ${refOf(node)}]`,
    })
  })

  test('that are free text are cut as text', () => {
    const node = calling(`*** Begin${'x'.repeat(500)}End`)
    expect(argumentsOf(cut(node, { arguments: ends(9, 3) }))).toBe(`*** Begin[text offloaded; ref ${refOf(node)}]End`)
  })

  test('with millions of escapes are cut', () => {
    const node = calling(JSON.stringify({ content: '\n'.repeat(6_000_000) }))
    expect(JSON.parse(argumentsOf(cut(node, { arguments: ends(1, 1) }))).content).toMatch(/^\n\[.*\]\n$/)
  })

  test('stay a well-formed JSON object, and settle, however often they are cut', () => {
    const long = fc.string({
      unit: fc.constantFrom('"', '\\', '😀', '\0', ':', '{', ']', 'a'),
      size: 'max',
      maxLength: 400,
    })
    const value = fc.oneof(long, fc.jsonValue({ maxDepth: 2 }), fc.array(long), fc.dictionary(fc.string(), long))
    const cuts = fc.array(fc.record({ head: fc.nat(120), tail: fc.nat(60) }), { minLength: 1, maxLength: 3 })
    const property = fc.property(fc.dictionary(fc.string(), value), cuts, (input, chain) => {
      const last = cut(calling(JSON.stringify(input)), ...chain.map((each) => ({ arguments: each })))
      expect(JSON.stringify(JSON.parse(argumentsOf(last)))).toMatch(/^\{/)
      expect(argumentsOf(last)).not.toMatch(/\\ud[89a-f]/)
      expect(offload(last, { arguments: chain.at(-1) })).toBeUndefined()
    })
    fc.assert(property, { seed: 3, numRuns: 150 })
  })
})

test('a picture leaves a placeholder in its place', () => {
  const node = arrived(userMessage([text('see'), picture, text('this')]))
  expect(textOf(cut(node, { media: true }).message)).toBe(`see\n[image/png offloaded; ref ${refOf(node)}]\nthis`)
})

test('a compaction that the provider made is never taken out', () => {
  const node = arrived(assistantMessage([{ type: 'opaque', format: 'anthropic', value: {}, compaction: true }]))
  expect(offload(node, { opaque: true })).toBeUndefined()
})
