import fc from 'fast-check'
import { describe, expect, it, vi } from 'vitest'
import {
  assistantMessage,
  Context,
  MemoryLog,
  offload,
  refOf,
  rewindEvent,
  textOf,
  toolResult,
  userMessage,
} from '#core'
import { openaiChat } from '#formats'
import { TiktokenMeter } from '#tokens'
import { readThroughTool } from '../../../e2e/support/retrieval.js'
import { history, prose } from '../../core/src/conformance/history.js'
import { RetrieveContext } from './retrieve-context.js'

const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=='

async function given(messages, options = {}) {
  const ctx = new Context()
  await ctx.plugin(MemoryLog)
  await ctx.plugin(TiktokenMeter)
  await ctx.plugin(RetrieveContext, options)
  const session = await ctx.sessions.open('s', { model: 'gpt-4o', window: 16_000 })
  await session.append(messages)
  const run = (input, on = session) =>
    ctx.tools.run(on, {
      type: 'tool-call',
      id: 'r',
      name: 'retrieve_context',
      arguments: typeof input === 'string' ? input : JSON.stringify(input),
    })
  const checkpoint = async (summary = 'summary') => {
    const { nodes } = session.state
    let ref = ''
    await session.compact({ trigger: 'manual', planned: session.state }, (bracket) => {
      ref = bracket.ref
      const span = { start: nodes[0].seq, end: nodes.at(-1).seq }
      const message = userMessage(summary, 'checkpoint')
      return {
        code: 'x',
        reason: 'x',
        change: { checkpoint: { span, message, summary: { text: '', summarizer: 'x' } } },
      }
    })
    return ref
  }
  const refs = session.state.nodes.map(refOf)
  const read = (ref) => readThroughTool(ctx, session, ref)
  return { ctx, session, refs, run, read, checkpoint, ask: async (input) => textOf(await run(input)) }
}

describe('reading', () => {
  it('gives back every kind of block, and a picture as a picture', async () => {
    const picture = { type: 'media', mediaType: 'image/png', data: PIXEL }
    const { refs, read } = await given([
      assistantMessage([
        { type: 'reasoning', text: 'hm', signature: 'sig' },
        { type: 'text', text: '' },
        { type: 'tool-call', id: 'c', name: 'write', arguments: '{ "a":1.0 }' },
        { type: 'opaque', format: 'x', value: { k: [1] } },
        picture,
        { type: 'text', text: '[End]\u0000\ud800\r\n' },
      ]),
      userMessage([]),
    ])
    const blocks = ['hm', '', '{ "a":1.0 }', '{"k":[1]}', picture, '[End]\u0000\ud800\r\n']
    expect((await read(refs[0])).originals.get(refs[0])).toEqual(blocks)
    expect((await read(refs[1])).originals.get(refs[1])).toEqual([''])
  })

  it('pages one line of a megabyte in well-formed pages of an eighth of the request', async () => {
    const text = 'one😀 long line 漢字 '.repeat(45_000)
    const { ctx, session, refs, read } = await given([userMessage(text)])
    const { originals, pages } = await read(refs[0])
    expect(originals.get(refs[0])[0] === text).toBe(true)
    expect(pages.every((page) => textOf(page).isWellFormed())).toBe(true)
    const counter = ctx.tokenMeter.counter(session.state)
    const most = ctx.tokenMeter.limits(session.state.header).budget / 8
    expect(Math.max(...pages.map((page) => counter.message(page)))).toBeLessThanOrEqual(most)
  })

  it('gives back any text exactly, wherever the pages end', async () => {
    const text = fc.string({
      unit: fc.constantFrom('😀', '\n', 'word ', '\r\n', '漢', '\udc00'),
      maxLength: 900,
      size: 'max',
    })
    const property = fc.asyncProperty(fc.array(text, { minLength: 1, maxLength: 4 }), async (texts) => {
      const { refs, read } = await given([userMessage(texts.map((text) => ({ type: 'text', text })))], {
        maxTokens: 200,
      })
      expect((await read(refs[0])).originals.get(refs[0])).toEqual(texts)
    })
    await fc.assert(property, { seed: 4, numRuns: 25 })
  })

  it('reads a range of lines, which run on through the blocks', async () => {
    const blocks = ['a\nb\n', 'c\nd\ne'].map((text) => ({ type: 'text', text }))
    const { refs, run } = await given([userMessage(blocks)])
    expect((await run({ ref: refs[0], lines: '2-4' })).blocks.map(({ text }) => text)).toEqual([
      `[${refs[0]} user, lines 2-2 of 5]`,
      'b\n',
      `[${refs[0]} user, lines 3-4 of 5]`,
      'c\nd\n',
      '[End]',
    ])
  })

  it('takes a call id, and gives each result when the id repeats', async () => {
    const { messages } = history().calls('read').results('first')
    const { ask } = await given([...messages, messages[0], toolResult('call_1', 'second')])
    expect(await ask({ ref: 'call_1' })).toMatch(/first[\s\S]*second/)
  })

  it('reads through checkpoints of any depth, with a bracket or without', async () => {
    const { session, read, checkpoint } = await given([userMessage('one')])
    await checkpoint('s1')
    await session.append(userMessage('two'))
    const [start, end] = session.state.nodes.map(({ seq }) => seq)
    await session.append({
      type: 'user/message',
      data: userMessage('s2', 'checkpoint'),
      surfaceOp: { op: 'replace', start, end },
    })
    await session.append(userMessage('three'))
    const ref = await checkpoint('s3')
    await session.append(userMessage('four'))
    await checkpoint('s4')
    expect([...(await read(ref)).originals.values()].flat()).toEqual(['one', 's1', 'two', 's2', 'three'])
  })

  it('never passes a preview off as the original', async () => {
    const preview = (offloaded) => userMessage([{ type: 'text', text: 'abc…', metadata: { offloaded } }])
    const { session, refs, ask } = await given([
      preview({ preview: 'abc' }),
      preview({ preview: 'abc', ref: '1-00000' }),
    ])
    for (const ref of refs) expect(await ask({ ref })).toContain('only a preview: the original is no longer available')
    await session.append(preview({ preview: 'abc', ref: refs[0] }))
    expect(await ask({ ref: refOf(session.state.nodes[2]) })).toContain(`the original is under ref ${refs[0]}`)
  })

  it('does not resolve a ref of another session', async () => {
    const { ctx, refs, run } = await given([userMessage('secret')])
    const other = await ctx.sessions.open('other', { model: 'gpt-4o' })
    await other.append(userMessage('mine'))
    const result = await run({ ref: refs[0] }, other)
    expect(result.isError).toBe(true)
    expect(textOf(result)).toContain('no longer available')
  })
})

describe('searching', () => {
  it('finds what left the surface, with its ref and context, and not what is still there', async () => {
    const { session, refs, ask } = await given(
      history()
        .calls('read')
        .results(`${prose(600)}\nA\nneedle\nneedle\nB`)
        .user('needle').messages,
    )
    const node = session.state.nodes[1]
    const prunes = [{ origin: node.origin, strategy: 'x', message: offload(node, { text: { head: 9, tail: 0 } }) }]
    await session.compact({ trigger: 'manual', planned: session.state }, () => ({
      code: 'x',
      reason: 'x',
      change: { prunes },
    }))
    expect(await ask({ pattern: 'NEEDLE', context: 1 })).toBe(
      `[${refs[1]} result of call_1]\n51- A\n52: needle\n53: needle\n54- B\n[End]`,
    )
  })

  it.each([
    ['数据库', '{"q":"\\u6570\\u636e\\u5e93"}'],
    ['C:\\src\\new.ts', JSON.stringify({ path: 'C:\\src\\new.ts' })],
    ['app/[id]/(shop)/c++.tsx', JSON.stringify({ path: 'app/[id]/(shop)/c++.tsx' })],
    ['open(', 'open(file)'],
    ['errors? \\d+', 'Error 404'],
    ['nothing|^second', 'first\nsecond'],
  ])('finds %s', async (pattern, input) => {
    const { ask, checkpoint } = await given(history().calls(['tool', input]).results().messages)
    await checkpoint()
    expect(await ask({ pattern })).toMatch(/call call_1 to tool\]\n\d: /)
  })

  it.each([300, 4000])('pages through every match once, with pages of %i tokens', async (maxTokens) => {
    const { ask, checkpoint } = await given(history().reads(3, 1200).messages, { maxTokens })
    await checkpoint()
    const lines = []
    for (let cursor = null, more = true; more; more = cursor !== undefined) {
      const page = await ask({ pattern: 'ts:\\d+ ', cursor })
      lines.push(...page.match(/file\d\.ts:\d+/g))
      cursor = /cursor "(.*)"/.exec(page)?.[1]
    }
    expect([lines.length, new Set(lines).size]).toEqual([300, 300])
  })

  it('points into a long line with a cursor from which to read', async () => {
    const { refs, ask } = await given(
      history().calls(['write', { text: `${'"é" '.repeat(50_000)}needle and after` }]).messages,
    )
    const cursor = /\[cursor (.*)\]/.exec(await ask({ ref: refs[0], pattern: 'needle' }))[1]
    expect(await ask({ ref: refs[0], cursor })).toMatch(/^.*\n.{100,300}needle and after"\}\n\[End\]$/)
  })

  it.each(['(a+)+$', '(a|aa)*b', '(.*a){20}x', '(a{30}){30}b', '(?=a)\\1'])('is not hung by %s', async (pattern) => {
    const { refs, ask } = await given([userMessage(`${'a'.repeat(20_000)}!`)])
    expect(await ask({ ref: refs[0], pattern })).toContain('No match')
  })

  it('leaves out its own earlier calls, and what the host took back', async () => {
    const { session, ask, checkpoint } = await given(
      history()
        .calls(['retrieve_context', { pattern: 'needle' }])
        .results('needle').messages,
    )
    const { head } = session.state
    await session.append(userMessage('needle'))
    await session.transact(async (state) => [await rewindEvent(session.log, state, head, 'edited', {})])
    await checkpoint()
    expect(await ask({ pattern: 'needle' })).toContain('No match')
  })
})

it("another worker's first retrieval reads nothing from before the last pass", async () => {
  const { ctx, session, checkpoint } = await given(history().user('Go.').reads(40, 10).messages)
  const ref = await checkpoint()
  await session.prepare(openaiChat)
  const other = await new Context({ parent: ctx }).sessions.open('s')
  const read = vi.spyOn(await ctx.log.open('s'), 'read')
  expect((await readThroughTool(ctx, other, ref)).originals.size).toBe(81)
  expect(Math.min(...read.mock.calls.map(([{ from = 0 }]) => from))).toBe(session.state.head + 1)
})

it('answers bad arguments with an error that says what to do', async () => {
  const { refs, run } = await given([userMessage('one line')])
  const [ref] = refs
  for (const [input, advice] of [
    ['{"ref":', 'not JSON'],
    ['[]', 'expected object'],
    [{}, 'give a ref'],
    [{ ref: 7 }, 'ref: '],
    [{ ref, page: 2 }, 'page'],
    [{ ref: '99999999999999-abcde' }, 'names nothing'],
    [{ ref, lines: '9-2' }, 'lines must read'],
    [{ ref, lines: '5' }, 'its last is 1'],
    [{ ref, cursor: 'next' }, 'no cursor'],
    [{ ref, cursor: '9.0.0' }, 'is not of'],
    [{ ref, cursor: '1.0.99' }, 'beyond the end'],
    [{ ref, lines: '1', pattern: 'x' }, 'not both'],
    [{ pattern: 'x'.repeat(501) }, '1 to 500'],
  ]) {
    expect(await run(input)).toMatchObject({ isError: true, blocks: [{ text: expect.stringContaining(advice) }] })
  }
})
