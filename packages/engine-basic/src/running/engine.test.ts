import { describe, expect, it, vi } from 'vitest'
import { isOffloaded, textOf, toolCalls, toolResult, userMessage } from '#core'
import { rig } from '../../../../e2e/support/engine-rig.js'
import { history, prose } from '../../../core/src/conformance/history.js'
import { plainCodec } from '../../../core/src/conformance/plain-codec.js'

/** About 370 words a step, so that 23 steps pass the threshold of a window of 10,000. */
const reading = (steps) => history().user('Fix the build.').reads(steps, 280)
const logs = (steps, words) => {
  const built = history().user('Find the fault.')
  for (let step = 0; step < steps; step++) built.calls(['bash', { command: `test ${step}` }]).results(prose(words))
  return built
}

describe('under pressure', () => {
  it('calls no model if pruning is enough', async () => {
    const { pressure, llm, dataOf } = await rig({
      messages: logs(2, 3600).says('hm').user('and?').messages,
      pruner: true,
      header: { window: 9500 },
      complete: () => 'x',
    })
    expect(await pressure()).toMatchObject({ outcome: 'committed', code: 'pruned' })
    expect(llm).not.toHaveBeenCalled()
    expect(await dataOf('compaction/prune')).toMatchObject([{ strategy: 'tool-result', nodes: [3, 5] }])
  })

  it('summarizes if it is not, in one rewrite', async () => {
    const { pressure, ends, checkpoint, size } = await rig({
      messages: reading(24).messages,
      pruner: true,
      complete: () => 'The gist.',
    })
    const { tokens } = await pressure()
    expect(await ends()).toMatchObject([{ code: 'summarized' }])
    expect(checkpoint()).toContain('The gist.')
    expect(tokens.after).toBe(size())
    expect(size()).toBeLessThan(5500)
  })

  it.each([
    [{ thresholdTokens: 3000 }, 'committed'],
    [{ thresholdRatio: 0.3 }, 'committed'],
    [{ models: { small: { thresholdRatio: 0.3 } } }, 'committed'],
    [{ thresholdRatio: 0.3, models: { small: { thresholdTokens: 9000 } } }, 'skipped'],
    [{ models: { other: { thresholdRatio: 0.3 } } }, 'skipped'],
  ])('takes its threshold from %j', async (options, outcome) => {
    const { pressure } = await rig({ messages: logs(12, 300).messages, header: { model: 'small' }, options })
    expect((await pressure()).outcome).toBe(outcome)
  })

  it.each([
    [{ retainTokens: 0 }, 1],
    [{ retainTokens: 1100 }, 3],
    [{ retainRatio: 0.2 }, 5],
  ])('retains by %j', async (options, steps) => {
    const { pressure, session } = await rig({ messages: logs(26, 300).messages, options })
    await pressure()
    expect(session.state.nodes.filter(({ message }) => message.role === 'tool')).toHaveLength(steps)
  })

  it.each([
    { thresholdRatio: 0.5, thresholdTokens: 9 },
    { thresholdRatio: 0.5, retainRatio: 0.6 },
    { thresholdRatio: 80 },
    { treshold: 1 },
  ])('refuses the options %j', async (options) => {
    await expect(rig({ options })).rejects.toMatchObject({ code: 'bad-options' })
  })

  it('does nothing by itself with auto off', async () => {
    const { session, ctx, ends } = await rig({ messages: reading(24).messages, options: { auto: false } })
    await session.prepare(plainCodec)
    expect(await ends()).toEqual([])
    expect((await ctx.compaction.compactNow(session)).outcome).toBe('committed')
  })

  it('logs one refusal, and not a pass at every step, when what cannot go sits at the threshold', async () => {
    const { session, play, ends } = await rig({ messages: history().user(prose(7400)).messages })
    await session.pin(1)
    await play(history().reads(10, 12))
    expect(await ends()).toMatchObject([{ outcome: 'skipped' }])
  })

  it('waits after an undo until the request cannot fit', async () => {
    const { session, pressure, play, ends } = await rig({ messages: reading(24).messages })
    await pressure()
    await session.undo()
    await play(history().reads(2, 12))
    await play(history().reads(6, 280))
    expect((await ends()).map(({ code }) => code)).toEqual(['summarized', 'undone', 'summarized'])
  })
})

describe('a giant in the newest step', () => {
  it.each([
    ['result', history().user('go').calls('cat').results(prose(20_000))],
    [
      'argument',
      history()
        .user('go')
        .calls(['write', { path: 'a', content: prose(20_000) }])
        .results(),
    ],
    ['user message', history().user(prose(20_000))],
    ['block of an unknown kind', history().add(userMessage([{ type: 'opaque', format: 'x', value: prose(20_000) }]))],
  ])('is offloaded if it is a %s', async (_, { messages }) => {
    const { session, size } = await rig({ messages })
    const { body } = await session.prepare(plainCodec)
    expect(size()).toBeLessThan(8000)
    expect(body.messages.flatMap(({ blocks }) => blocks).filter(isOffloaded)).toHaveLength(1)
    for (const call of body.messages.flatMap(toolCalls)) expect(JSON.parse(call.arguments)).toBeTypeOf('object')
    expect(await session.originals()).toEqual(messages)
  })

  it('is summarized if it is a batch of more calls than fit', async () => {
    const { session, size } = await rig({
      messages: history()
        .user('go')
        .calls(...Array(1500).fill('ping'))
        .results().messages,
    })
    await session.prepare(plainCodec)
    expect(size()).toBeLessThan(8000)
  })

  it('fits if it is one message of thousands of pictures', async () => {
    const picture = { type: 'media', mediaType: 'image/png', url: 'https://example.com/a.png' }
    const { session, shown } = await rig({ messages: [userMessage(Array(4000).fill(picture))] })
    await session.prepare(plainCodec)
    expect(shown().split('\n').slice(15)).toEqual([
      expect.stringMatching(/^\[image\/png offloaded; ref /),
      expect.stringMatching(/^\[3\d{3} more blocks offloaded; ref /),
    ])
    expect(session.state.nodes[0].message.blocks.filter(({ type }) => type === 'media').length).toBeGreaterThan(900)
  })

  it('gets a typed error, one logged refusal and no model call if it is the system prompt', async () => {
    const { session, ends, llm } = await rig({
      messages: reading(5).messages,
      header: { system: prose(12_000) },
      complete: () => 'x',
    })
    for (const _ of [1, 2]) await expect(session.prepare(plainCodec)).rejects.toMatchObject({ code: 'does-not-fit' })
    expect(await ends()).toMatchObject([{ code: 'cannot-shrink' }])
    expect(llm).not.toHaveBeenCalled()
  })

  it('gets the same if it is pinned', async () => {
    const { messages } = history().user(prose(12_000)).reads(10, 280)
    const { session, ends, llm } = await rig({ messages, complete: () => 'x' })
    await session.pin(session.state.nodes[0].origin)
    for (const _ of [1, 2]) await expect(session.prepare(plainCodec)).rejects.toMatchObject({ code: 'does-not-fit' })
    expect(await ends()).toMatchObject([{ code: 'cannot-shrink' }])
    expect(llm).not.toHaveBeenCalled()
  })

  it("fits with the extractive summary if the model's is too long to stand beside it", async () => {
    const { messages } = history().user(prose(6000)).reads(20, 280)
    const { session, checkpoint, dataOf } = await rig({ messages, complete: () => prose(3500) })
    await session.pin(session.state.nodes[0].origin)
    await session.prepare(plainCodec)
    expect(checkpoint()).toContain('Extractive summary')
    expect(await dataOf('engine-basic/summary-failed')).toEqual([{ reason: 'the request does not fit with it' }])
  })
})

describe('after an overflow', () => {
  it("remembers the provider's limit, so that one recovery is enough", async () => {
    const { session, size } = await rig({ messages: reading(15).messages })
    const refused = []
    for (const message of history().reads(30, 280).messages) {
      if (message.role === 'tool') await session.append(message)
      else {
        await session.step(plainCodec, () => {
          if (size() <= 4000) return message
          refused.push(size())
          throw new Error(`prompt is too long: ${size()} tokens > 4000 maximum`)
        })
      }
    }
    expect(refused).toHaveLength(1)
    expect(session.state.header.learnedWindow).toBe(4000)
  })

  it("tries a bounded number of times, and then passes on the provider's error", async () => {
    const { session } = await rig({ messages: reading(15).messages })
    const error = new Error('prompt is too long')
    const send = vi.fn().mockRejectedValue(error)
    await expect(session.step(plainCodec, send)).rejects.toBe(error)
    const sizes = send.mock.calls.map(([body]) => body.messages.map(textOf).join().length)
    expect(sizes).toHaveLength(3)
    expect(sizes).toEqual(sizes.toSorted((a, b) => b - a))
  })

  it('does not try again if nothing can shrink', async () => {
    const { session } = await rig({ messages: [userMessage('hi')] })
    const send = vi.fn().mockRejectedValue(new Error('prompt is too long'))
    await expect(session.step(plainCodec, send)).rejects.toThrow('prompt is too long')
    expect(send).toHaveBeenCalledTimes(1)
  })

  it('removes media if the limit is on bytes', async () => {
    const picture = toolResult('call_1', [{ type: 'media', mediaType: 'image/png', data: 'AAAA'.repeat(500) }])
    const { session } = await rig({ messages: history().user('look').calls('shot').add(picture).messages })
    const reply = await session.step(plainCodec, ({ messages }) => {
      if (messages.at(-1).blocks[0].type === 'media') throw new Error('413 request_too_large')
      return textOf(messages.at(-1))
    })
    expect(textOf(reply)).toMatch(/image\/png offloaded; ref 3-/)
  })
})
