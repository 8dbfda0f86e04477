import { describe, expect, it, vi } from 'vitest'
import { assistantMessage, MemoryEventLog, textOf, userMessage } from '#core'
import { rig } from '../../../../e2e/support/engine-rig.js'
import { gate } from '../../../../e2e/support/workers.js'
import { history, prose } from '../../../core/src/conformance/history.js'
import { plainCodec } from '../../../core/src/conformance/plain-codec.js'
import { buildCarrier, buildInstruction, separateSummaryCap, summarizeMessages } from '../public.js'

const reading = (steps) => history().user('Fix the build.').reads(steps, 280)
const instructionOf = ([request]) => textOf(request.messages.at(-1))

describe('the primitives', () => {
  it('put the index first and the prior summary last', () => {
    const instruction = buildInstruction({ index: 'INDEX', prior: 'PRIOR', focus: 'FOCUS', prompts: { update: 'ASK' } })
    expect(instruction.match(/INDEX|ASK|FOCUS|PRIOR/g)).toEqual(['INDEX', 'ASK', 'FOCUS', 'PRIOR'])
  })

  it('ask for a fresh checkpoint if the prior summary is blank', () => {
    expect(buildInstruction({ prior: ' \n', prompts: { fresh: 'FRESH', update: 'UPDATE' } })).toBe('FRESH')
  })

  it("label a carrier as a summary, and not the user's words", () => {
    const carrier = buildCarrier({ summary: 'The user said to push.' })
    expect(carrier.source).toBe('checkpoint')
    expect(textOf(carrier)).toMatch(/^\[Checkpoint\..*not the user's words.*\n\n## Summary\nThe user said to push\.$/)
  })

  it("keep the summary's cap apart from the model's parameters", () => {
    expect(separateSummaryCap({ maxSummaryTokens: 500, temperature: 0 })).toEqual({
      maxSummaryTokens: 500,
      parameters: { temperature: 0 },
    })
    expect(() => separateSummaryCap({ maxSummaryTokens: 0 })).toThrow('above 0')
  })

  it('summarize an array with no session, closing its open calls', async () => {
    const complete = vi.fn(async () => assistantMessage(' gist '))
    const parameters = { model: 'm', maxOutputTokens: 9000, maxSummaryTokens: 500 }
    expect(await summarizeMessages({ complete }, history().user('go').calls('a').messages, { parameters })).toEqual({
      text: 'gist',
      model: 'm',
    })
    const [[request]] = complete.mock.calls
    expect(request).toMatchObject({
      maxOutputTokens: 500,
      messages: ['user', 'assistant', 'tool', 'user'].map((role) => ({ role })),
    })
    expect(request.header).toEqual({ model: 'm', maxOutputTokens: 9000 })
  })
})

describe('the summary request', () => {
  it("repeats the conversation's header and messages, and carries the focus", async () => {
    const { ctx, session, llm } = await rig({
      messages: reading(20).messages,
      header: { system: 'S', tools: [{ name: 'read' }] },
      complete: () => 'gist',
    })
    const { header, messages } = await session.replay(plainCodec)
    await ctx.compaction.compactNow(session, { focus: 'the linker' })
    const [[request]] = llm.mock.calls
    expect(request.header).toEqual(header)
    expect(request.messages.slice(0, -1)).toEqual(messages.slice(0, request.messages.length - 1))
    expect(instructionOf([request])).toContain('the linker')
  })

  it('is made in logged parts that leave no message out, if the range is three times the window', async () => {
    let part = 0
    const { pressure, llm, dataOf, checkpoint, ctx, session } = await rig({
      messages: reading(85).messages,
      complete: () => `part ${++part}`,
    })
    await pressure()
    const counter = ctx.tokenMeter.counter(session.state)
    for (const [{ messages, maxOutputTokens }] of llm.mock.calls) {
      expect(messages.reduce((sum, message) => sum + counter.message(message), maxOutputTokens)).toBeLessThanOrEqual(
        10_000,
      )
    }
    const [{ covers }] = await dataOf('compaction/summary')
    expect(llm.mock.calls.flatMap(([{ messages }]) => messages.slice(0, -1))).toEqual(
      reading(85).messages.slice(0, covers.length),
    )
    expect((await dataOf('compaction/draft')).map(({ text }) => text)).toEqual(['part 1', 'part 2', 'part 3'])
    expect(instructionOf(llm.mock.calls[3])).toContain('part 3')
    expect(checkpoint()).toContain('part 4')
  })

  it.each([
    [{}, 8192],
    [{ maxSummaryTokens: 1000 }, 1000],
  ])('to a model with a larger window is one call, with room to reason unless %j caps it', async (options, cap) => {
    const llmHeader = { model: 'large', window: 200_000 }
    const { pressure, llm } = await rig({ messages: reading(85).messages, complete: () => 'gist', llmHeader, options })
    await pressure()
    expect(llm.mock.calls).toMatchObject([[{ maxOutputTokens: cap }, {}]])
    expect(instructionOf(llm.mock.calls[0])).toContain('about 600 tokens')
  })

  it('goes on from the logged parts after an interruption', async () => {
    const stop = new AbortController()
    const { ctx, session, llm } = await rig({
      messages: reading(85).messages,
      complete: () => (llm.mock.calls.length === 3 && stop.abort()) || 'gist',
    })
    await expect(ctx.compaction.compactNow(session, { signal: stop.signal })).rejects.toThrow()
    await ctx.compaction.compactNow(session)
    expect(llm).toHaveBeenCalledTimes(5)
  })

  it.each([
    ['keeps thinking that still holds', {}, true],
    ['leaves out thinking that a new system prompt has made stale', { system: 'new' }, false],
  ])('%s', async (_, changes, isSent) => {
    const thinking = { type: 'reasoning', text: 'hm', signature: 's' }
    const { messages } = history().user('Fix it.').says([thinking]).user('Go on.').reads(20, 280)
    const { ctx, session, llm } = await rig({ messages, header: { boundThinking: true }, complete: () => 'x' })
    await session.setHeader(changes)
    await ctx.compaction.compactNow(session)
    expect(llm.mock.calls[0][0].messages[1].blocks).toEqual(isSent ? [thinking] : [])
  })

  it('is made smaller if it overflows itself', async () => {
    const seen = []
    const complete = ({ messages }) => {
      if (messages.length > 14) throw new Error('prompt is too long')
      seen.push(...messages.slice(0, -1))
      return 'gist'
    }
    const { pressure, dataOf } = await rig({ messages: reading(24).messages, complete })
    expect((await pressure()).code).toBe('summarized')
    const [{ covers, summarizer }] = await dataOf('compaction/summary')
    expect([summarizer, seen.length]).toEqual(['model', covers.length])
  })

  it('names by its ref what no call could hold', async () => {
    const { pressure, llm } = await rig({
      messages: history().user('go').calls('cat').results(prose(30_000)).reads(8, 280).messages,
      complete: () => 'gist',
    })
    await pressure()
    expect(llm.mock.calls.flatMap(([{ messages }]) => messages.map(textOf)).join()).toMatch(
      /characters offloaded; ref 3-/,
    )
  })
})

describe('a summary request', () => {
  it.each([
    [{}, 1],
    [{ update: 'Update it.' }, 2],
  ])('with the prompts %j holds the prior summary %i times', async (prompts, times) => {
    const { ctx, session, llm } = await rig({
      messages: reading(20).messages,
      options: { prompts },
      complete: () => 'PRIOR',
    })
    await ctx.compaction.compactNow(session)
    await session.append(history().reads(12, 280).messages)
    await ctx.compaction.compactNow(session)
    const texts = llm.mock.calls[1][0].messages.map(textOf)
    expect(texts.join().match(/PRIOR/g)).toHaveLength(times)
    expect(texts.at(-1)).toMatch(/prior.summary/)
  })
})

describe('a bad summary', () => {
  const bad = {
    throws: () => Promise.reject(new Error('BAD gateway')),
    'is empty': () => assistantMessage([]),
    'is blank': () => ' \n ',
    'is only reasoning': () => assistantMessage([{ type: 'reasoning', text: 'BAD' }]),
    'is a tool call': () =>
      assistantMessage([
        { type: 'text', text: 'BAD' },
        { type: 'tool-call', id: 'a', name: 'read', arguments: '{}' },
      ]),
    'stops at its cap': () => ({ ...assistantMessage('BAD'), stop: 'length' }),
    'is a refusal': () => ({ ...assistantMessage('BAD'), stop: 'refusal' }),
    'is no smaller': () => `BAD ${prose(9000)}`,
  }

  it.each(Object.entries(bad))('that %s is logged and never committed', async (_, complete) => {
    const { pressure, session } = await rig({ messages: reading(24).messages, complete })
    expect(await pressure()).toMatchObject({ outcome: 'failed', code: 'summary-failed' })
    expect(session.state).toMatchObject({ editedAt: -1, lastBracket: { outcome: 'failed' } })
  })

  it('is not tried again at every step', async () => {
    const { play, llm, ends } = await rig({ messages: reading(24).messages, complete: bad.throws })
    await play(history().reads(14, 12))
    expect(llm).toHaveBeenCalledTimes(3)
    expect(await ends()).toHaveLength(3)
  })

  it('gives way to the extractive summarizer when the request cannot fit', async () => {
    const { pressure, checkpoint } = await rig({ messages: reading(30).messages, complete: bad.throws })
    expect((await pressure()).reason).toMatch(/^the summary failed: BAD gateway; summarized/)
    expect(checkpoint()).toContain('Extractive summary')
    expect(checkpoint()).not.toContain('BAD')
  })
})

describe('drafting', () => {
  const drafting = (complete, options = {}) =>
    rig({ messages: reading(19).messages, options: { draftAhead: true, ...options }, complete })

  it('writes the summary while the agent goes on, and commits it at the threshold with no other call', async () => {
    const answer = gate()
    const { play, llm, dataOf, checkpoint } = await drafting(() => answer.opened)
    await play(history().reads(6, 280))
    expect([llm.mock.calls.length, await dataOf('compaction/start')]).toEqual([1, []])
    answer.open('written ahead')
    await vi.waitFor(async () => expect(await dataOf('compaction/draft')).toHaveLength(1))
    await play(history().reads(1, 280))
    expect(checkpoint()).toContain('written ahead')
    expect(llm).toHaveBeenCalledTimes(1)
  })

  it('begins even past the threshold, and the agent goes on for as long as its request fits', async () => {
    const { session, play, llm, dataOf } = await rig({ options: { draftAhead: true }, complete: () => gate().opened })
    await play(reading(1))
    await session.append(history().reads(25, 280).messages)
    await session.prepare(plainCodec)
    await vi.waitFor(() => expect(llm).toHaveBeenCalled())
    expect([llm.mock.calls.length, await dataOf('compaction/start')]).toEqual([1, []])
  })

  it('waits for the draft rather than pay twice when the request no longer fits', async () => {
    const { play, llm, checkpoint } = await drafting(() => new Promise((resolve) => setTimeout(resolve, 200, 'slow')))
    await play(history().reads(13, 280))
    expect(checkpoint()).toContain('slow')
    expect(llm).toHaveBeenCalledTimes(1)
  })

  it('is cancelled when the context is disposed', async () => {
    const { play, llm, ctx } = await drafting(() => gate().opened)
    await play(history().reads(6, 280))
    await ctx.dispose()
    expect(llm.mock.calls[0][1].signal.aborted).toBe(true)
  })

  it('keeps to the cap on calls, across workers, and requests still fit', async () => {
    const [log, options] = [new MemoryEventLog(), { draftAhead: true, maxCalls: { count: 2, perMs: 3_600_000 } }]
    const first = await rig({ log, options, messages: [userMessage('go')], complete: () => 'gist' })
    await first.play(history().reads(100, 280))
    const second = await rig({ log, options, complete: () => 'gist' })
    await second.play(history().reads(50, 280))
    expect([first.llm.mock.calls.length, second.llm.mock.calls.length]).toEqual([2, 0])
    expect(second.checkpoint()).toContain('Extractive summary')
  })
})

describe('a summary that was logged and then interrupted', () => {
  it('is not paid for twice', async () => {
    const { pressure, session, llm, checkpoint } = await rig({
      messages: reading(24).messages,
      complete: () => session.pin(1).then(() => 'paid once'),
    })
    expect((await pressure()).outcome).toBe('interrupted')
    expect((await pressure()).outcome).toBe('committed')
    expect(checkpoint()).toContain('paid once')
    expect(llm).toHaveBeenCalledTimes(1)
  })
})

describe('a preview', () => {
  async function previewed() {
    const made = await rig({ messages: reading(20).messages, complete: () => `text ${made.llm.mock.calls.length}` })
    return { ...made, preview: await made.ctx.previews.create(made.session) }
  }

  it('changes nothing, and applying it commits exactly what it showed', async () => {
    const { ctx, session, preview, checkpoint, llm, size } = await previewed()
    expect(session.state.editedAt).toBe(-1)
    expect(preview.tokens.before).toBe(size())
    await session.append(userMessage('later'))
    await ctx.previews.apply(session, preview.id)
    expect(checkpoint()).toContain(`## Summary\n${preview.summary}\n`)
    expect(session.state.nodes.filter(({ message }) => message.source !== 'checkpoint').slice(0, -1)).toEqual(
      preview.stays,
    )
    expect(llm).toHaveBeenCalledTimes(1)
  })

  it('logs why its summary was refused', async () => {
    const { ctx, session, dataOf } = await rig({ messages: reading(20).messages, complete: () => ' ' })
    await expect(ctx.previews.create(session)).rejects.toMatchObject({ code: 'bad-summary' })
    expect(await dataOf('engine-basic/summary-failed')).toEqual([{ reason: "the model's summary was empty" }])
  })

  it('fails to apply while another worker holds the lock, and applies afterwards', async () => {
    const { ctx, session, preview } = await previewed()
    await session.compact({ trigger: 'manual', planned: session.state }, async () => {
      await expect(ctx.previews.apply(session, preview.id)).rejects.toMatchObject({ code: 'compaction-busy' })
      return { outcome: 'skipped', code: 'test', reason: 'test' }
    })
    expect(await ctx.previews.apply(session, preview.id)).toMatchObject({ outcome: 'committed' })
  })

  it.each([
    ['another compaction', ({ ctx, session }) => ctx.compaction.compactNow(session, { focus: 'else' })],
    ['a pin on what would go', ({ session, preview }) => session.pin(preview.goes[0].origin)],
    ['an undo', ({ ctx, session, preview }) => ctx.previews.apply(session, preview.id).then(() => session.undo())],
  ])('says that the history has changed after %s', async (_, change) => {
    const made = await previewed()
    await change(made)
    await expect(made.ctx.previews.apply(made.session, made.preview.id)).rejects.toMatchObject({
      code: 'history-changed',
    })
  })
})

describe('a summary that a pass waits for', () => {
  it('is cancelled when the context is disposed', async () => {
    const { ctx, session, llm } = await rig({ messages: reading(20).messages, complete: () => new Promise(() => {}) })
    const failure = ctx.compaction.compactNow(session).catch((error) => error)
    await vi.waitFor(() => expect(llm).toHaveBeenCalled())
    await ctx.dispose()
    expect(llm.mock.calls[0][1].signal.aborted).toBe(true)
    expect(await failure).toMatchObject({ name: 'AbortError' })
  })
})

describe('a summary over two checkpoints', () => {
  it('builds on both', async () => {
    const turn = (name) => history().user('go').says(`${name} is done`).reads(6, 280).messages
    const { ctx, session, checkpoint } = await rig({ options: { auto: false } })
    for (const name of ['ALPHA', 'BETA']) {
      const events = await session.append(turn(name))
      await ctx.compaction.compactRegion(session, events[0].seq, events.at(-1).seq)
    }
    await session.append(reading(20).messages)
    await ctx.compaction.compactNow(session)
    expect(
      checkpoint()
        .split('## Ledger')[0]
        .match(/\w+ is done/g),
    ).toEqual(['ALPHA is done', 'BETA is done'])
  })
})
