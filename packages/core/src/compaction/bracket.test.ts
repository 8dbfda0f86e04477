import { describe, expect, it, vi } from 'vitest'
import { z } from 'zod'
import { eventsOf, gate, typesOf, worker } from '../../../../e2e/support/workers.js'
import { history, prose } from '../conformance/history.js'
import { plainCodec } from '../conformance/plain-codec.js'
import { WordMeter } from '../conformance/word-meter.js'
import { assistantMessage, MemoryEventLog, sleep, textOf, toolResult, userMessage, verifyLog } from '../index.js'

const MESSAGES = history().user(prose(100)).calls('read').results().user('two').messages
const texts = (session) => session.state.nodes.map(({ message }) => textOf(message))

async function opened({ messages = MESSAGES, header = undefined, ...options } = {}) {
  const log = new MemoryEventLog()
  const session = await (await worker(log, options)).sessions.open('a', header)
  await session.append(messages)
  return { log, session, other: async (options) => (await worker(log, options)).sessions.get('a') }
}

/** Summarizes all but the last node as `text`, once `wait` settles. */
function summarize(session, { wait = undefined, text = 'summary', ...options } = {}) {
  const planned = session.state
  const span = { start: planned.nodes[0].seq, end: planned.nodes.at(-2).seq }
  const checkpoint = { span, message: userMessage(text, 'checkpoint'), summary: { text, summarizer: 'test' } }
  return session.compact({ trigger: 'manual', planned, ...options }, async () => {
    await wait?.()
    return { code: 'summarized', reason: 'asked', change: { checkpoint } }
  })
}

/** Starts a compaction and holds it in its model call. */
async function held(session, options = {}) {
  const [started, release] = [gate(), gate()]
  const result = summarize(session, { ...options, wait: () => started.open() ?? release.opened })
  await started.opened
  return { finish: () => release.open() ?? result, result }
}

/** Lets only the first `appends` writes of a compaction reach the log, as a kill would. */
async function killed(session, appends) {
  const append = session.log.append.bind(session.log)
  let left = appends
  const spy = vi.spyOn(session.log, 'append').mockImplementation(async (batch) => {
    if (left-- > 0) return append({ ...batch, leaseMs: 0 })
    throw new Error('killed')
  })
  await expect(summarize(session)).rejects.toThrow('killed')
  spy.mockRestore()
}

describe('a bracket', () => {
  it('logs start, summary, replacement and end', async () => {
    const { session } = await opened()
    expect(await summarize(session)).toMatchObject({ outcome: 'committed', trigger: 'manual', reason: 'asked' })
    expect(await typesOf(session, 4)).toEqual([
      'compaction/start',
      'compaction/summary',
      'user/message',
      'compaction/end',
    ])
    expect(texts(session)).toEqual(['summary', 'two'])
    expect(await session.originals()).toEqual(MESSAGES)
  })

  it('commits for its span when a message arrives meanwhile, and the message follows', async () => {
    const { session, other } = await opened()
    const { finish } = await held(session)
    await (await other()).append(userMessage('meanwhile'))
    await finish()
    expect(texts(session)).toEqual(['summary', 'two', 'meanwhile'])
  })

  it('is interrupted by a pin that is set meanwhile', async () => {
    const { session, other } = await opened()
    const { finish } = await held(session)
    await (await other()).pin(3)
    expect(await finish()).toMatchObject({ outcome: 'interrupted', code: 'history-changed' })
    expect(texts(session)).toHaveLength(4)
  })

  it('is interrupted by a result that joins its span meanwhile', async () => {
    const { session } = await opened({ messages: history().user('go').calls('slow').says('on').user('two').messages })
    const { finish } = await held(session)
    await session.append(toolResult('call_1', 'unread'))
    expect((await finish()).outcome).toBe('interrupted')
    expect(texts(session)).toContain('unread')
  })

  it('keeps pinned steps, and a step that waits for its result, whatever the engine says', async () => {
    const { session } = await opened({
      messages: history().user('rule').user('chat').calls('slow').user('two').messages,
    })
    await session.pin(0)
    await summarize(session)
    await session.append(toolResult('call_1', 'done'))
    expect(texts(session)).toEqual(['rule', '', 'done', 'summary', 'two'])
  })

  it('is held by one worker at a time', async () => {
    const { session, other } = await opened()
    const second = await other()
    const { finish } = await held(session)
    expect(await summarize(second)).toMatchObject({ outcome: 'skipped', code: 'busy' })
    await finish()
    expect(await summarize(second)).toMatchObject({ outcome: 'skipped', code: 'history-changed' })
    expect((await typesOf(session)).filter((type) => type === 'compaction/start')).toHaveLength(1)
  })

  it('writes nothing more once another worker has taken it over', async () => {
    const { session, other } = await opened()
    const { finish } = await held(session, { text: 'stale' })
    const second = await other()
    await second.recover({ force: true })
    await summarize(second, { text: 'fresh' })
    expect((await finish()).outcome).toBe('interrupted')
    expect(texts(session)).toEqual(['fresh', 'two'])
    expect((await verifyLog(session.log)).ok).toBe(true)
  })

  it('renews its lease while it works, and stops its work when the lock is lost', async () => {
    const { session, other } = await opened({ leaseMs: 30 })
    const renew = vi.spyOn(session.log, 'renew')
    const { result } = await held(session)
    await vi.waitFor(() => expect(renew.mock.calls.length).toBeGreaterThan(1))
    await (await other()).recover({ force: true })
    expect(await result).toMatchObject({ outcome: 'interrupted', code: 'orphaned' })
  })

  it('has one renewal under way while the log does not answer, and gives it up when it ends', async () => {
    const { session } = await opened({ leaseMs: 3 })
    const renew = vi.spyOn(session.log, 'renew').mockReturnValue(gate().opened)
    const { finish } = await held(session)
    await vi.waitFor(() => expect(renew).toHaveBeenCalled())
    await sleep(20)
    await finish()
    expect(renew.mock.calls.map(([, , { signal }]) => signal.aborted)).toEqual([true])
  })

  it('logs why it failed or was cancelled, and releases the lock', async () => {
    const { session } = await opened()
    await expect(summarize(session, { wait: () => Promise.reject(new Error('boom')) })).rejects.toThrow('boom')
    expect(session.state.lastBracket).toMatchObject({ outcome: 'failed', reason: 'boom' })
    await expect(summarize(session, { wait: () => gate().opened, signal: AbortSignal.timeout(20) })).rejects.toThrow()
    expect(session.state.lastBracket).toMatchObject({ outcome: 'interrupted', code: 'aborted' })
    expect(await session.log.lease()).toBeUndefined()
  })
})

describe('recovery', () => {
  it('closes a bracket that has only its start', async () => {
    const { session, other } = await opened()
    await killed(session, 1)
    const second = await other()
    expect(await second.recover()).toMatchObject({ session: 'a', outcome: 'interrupted' })
    expect(texts(second)).toHaveLength(4)
  })

  it('commits a logged summary with no engine, once, however many workers try', async () => {
    const { session, log } = await opened()
    await killed(session, 2)
    const workers = await Promise.all([1, 2, 3].map(() => worker(log)))
    const reports = await Promise.all(workers.map((ctx) => ctx.sessions.recover()))
    expect(reports.flat()).toMatchObject([{ outcome: 'committed' }])
    await session.refresh()
    expect(texts(session)).toEqual(['summary', 'two'])
  })

  it('closes as committed a bracket whose replacement landed without its end', async () => {
    const { session } = await opened()
    await killed(session, 2)
    await session.append(session.state.bracket.summary.batch[0])
    expect(await session.recover()).toMatchObject({ outcome: 'committed' })
    expect(texts(session)).toEqual(['summary', 'two'])
  })

  it('happens by itself on opening, and at the next step', async () => {
    for (const touch of [(_, ctx) => ctx.sessions.open('a'), (session) => session.prepare(plainCodec)]) {
      const { session, log } = await opened()
      await killed(session, 2)
      await touch(session, await worker(log))
      expect((await eventsOf(session)).at(-1).data.outcome).toBe('committed')
    }
  })

  it('goes on past a session that it cannot read', async () => {
    const log = new MemoryEventLog()
    const start = { time: 0, type: 'compaction/start', data: { id: 'c', trigger: 'manual', owner: 'gone' } }
    for (const [id, seqs] of Object.entries({ broken: [0, 1], sound: [0] })) {
      await (await log.open(id)).append({ id, events: seqs.map((seq) => ({ seq, ...start })), leaseMs: 0 })
    }
    const reports = await (await worker(log)).sessions.recover()
    expect(reports.map(({ outcome }) => outcome)).toEqual(['unreadable', 'interrupted'])
  })

  it('leaves a live bracket alone', async () => {
    const { session, other } = await opened()
    const { finish } = await held(session)
    expect((await (await other()).recover()).outcome).toBe('live')
    expect((await finish()).outcome).toBe('committed')
  })
})

describe("a step that meets another worker's bracket", () => {
  async function meeting(window, lockWaitMs) {
    const { session, log } = await opened({ header: { window } })
    const ctx = await worker(log, { lockWaitMs })
    await ctx.plugin(WordMeter)
    return { ...(await held(session)), log, stepper: await ctx.sessions.open('a') }
  }
  const count = ({ messages }) => `${messages.length}`

  it('goes on if its request fits', async () => {
    const { stepper, finish } = await meeting(1000, 0)
    expect(textOf(await stepper.step(plainCodec, count))).toBe('4')
    expect((await finish()).outcome).toBe('committed')
  })

  it('otherwise waits for the compaction', async () => {
    const { stepper, finish } = await meeting(50, 60_000)
    setTimeout(finish, 20)
    expect(textOf(await stepper.step(plainCodec, count))).toBe('2')
  })

  it('waits too if it seemed to fit, and the provider said otherwise', async () => {
    const { stepper, finish } = await meeting(1000, 60_000)
    const send = (body) => {
      if (body.messages.length === 2) return 'through'
      setTimeout(finish, 20)
      throw new Error('prompt is too long')
    }
    expect(textOf(await stepper.step(plainCodec, send))).toBe('through')
  })

  it('compacts again if another worker took its own bracket for an orphan', async () => {
    const { log, session } = await opened({ header: { window: 50 } })
    const stalls = [() => session.recover({ force: true })]
    const start = (scope) => scope.on('agent/pre-step', (step) => summarize(step.session, { wait: stalls.pop() }))
    const ctx = await worker(log)
    await ctx.plugin(WordMeter)
    await ctx.plugin({ name: 'Stalling', options: z.object({}), start })
    expect(textOf(await (await ctx.sessions.open('a')).step(plainCodec, count))).toBe('2')
  })

  it.each([
    ['before it sends', 50],
    ['after an overflow', 1000],
  ])("gives way to a reply that lands while it waits %s, and leaves that reply's calls open", async (_, window) => {
    const { stepper, finish, log } = await meeting(window, 60_000)
    const send = ({ messages }) =>
      JSON.stringify(messages).includes('summary') ? 'second' : Promise.reject(new Error('prompt is too long'))
    const outcome = stepper.step(plainCodec, send).catch((error) => error)
    await sleep(10)
    const first = await (await worker(log)).sessions.get('a')
    await first.appendReply(history().calls('bash').messages[0], first.state.head)
    await finish()
    expect(await outcome).toMatchObject({ code: 'reply-conflict' })
    expect((await first.refresh()).open).toHaveLength(1)
  })

  it('but only for a bounded time', async () => {
    const { stepper, finish } = await meeting(50, 20)
    await expect(stepper.step(plainCodec, count)).rejects.toMatchObject({ code: 'compaction-busy' })
    await finish()
  })
})

describe('undo', () => {
  it('takes back one compaction at a time, and keeps later messages', async () => {
    const { session, other } = await opened()
    await summarize(session, { text: 'first' })
    await session.append(userMessage('three'))
    await summarize(session, { text: 'second' })
    await session.append(userMessage('four'))
    await session.undo()
    expect(texts(session)).toEqual(['first', 'two', 'three', 'four'])
    await session.undo()
    expect(texts(await other())).toEqual([...MESSAGES.map(textOf), 'three', 'four'])
    await expect(session.undo()).rejects.toThrow('no compaction to undo')
  })
})

describe('bound thinking', () => {
  const thinking = (id) =>
    assistantMessage([
      { type: 'reasoning', text: 'hm', signature: 's' },
      { type: 'tool-call', id, name: 'read', arguments: '{}' },
    ])
  const messages = [userMessage('one'), userMessage('two'), thinking('a'), toolResult('a', 'ok')]
  const thoughts = ({ messages }) =>
    messages.flatMap(({ blocks }) => blocks).filter(({ type }) => type === 'reasoning').length

  async function compacted(model) {
    const { session, other } = await opened({ messages, header: { model } })
    const checkpoint = {
      span: { start: 1, end: 1 },
      message: userMessage('s', 'checkpoint'),
      summary: { text: 's', summarizer: 't' },
    }
    await session.compact({ trigger: 'manual', planned: session.state }, () => ({
      code: 'c',
      reason: 'r',
      change: { checkpoint },
    }))
    return { session, other, body: (await session.prepare(plainCodec)).body }
  }

  it.each(['claude-opus-4-6', 'claude-3-5-sonnet-20241022', 'gpt-5'])('stays on %s', async (model) => {
    expect(thoughts((await compacted(model)).body)).toBe(1)
  })

  it.each(['claude-opus-5-5', 'us.anthropic.claude-fable-5-1-v1:0'])(
    'goes on %s, and the tool round is ended',
    async (model) => {
      const { body, other } = await compacted(model)
      expect(thoughts(body)).toBe(0)
      expect(body.messages.at(-1)).toMatchObject({ role: 'user', source: 'engine' })
      expect(await (await other()).replay(plainCodec)).toEqual(body)
    },
  )

  it('keeps later thinking until the next edit, and an undo puts none back', async () => {
    const { session } = await compacted('claude-opus-5-5')
    await session.step(plainCodec, () => thinking('b'))
    await session.append(toolResult('b', 'ok'))
    expect(thoughts((await session.prepare(plainCodec)).body)).toBe(1)
    await session.undo()
    expect(thoughts((await session.prepare(plainCodec)).body)).toBe(0)
    expect(thoughts({ messages: await session.originals() })).toBe(2)
  })

  it('goes when the system prompt changes, but not when a limit does', async () => {
    const { session } = await opened({ messages, header: { model: 'claude-opus-5-5' } })
    await session.setHeader({ window: 5000 })
    expect(thoughts((await session.prepare(plainCodec)).body)).toBe(1)
    await session.setHeader({ system: 'new' })
    expect(thoughts((await session.prepare(plainCodec)).body)).toBe(0)
  })
})

describe("a checkpoint's ref", () => {
  it('is the same for the same history, whoever compacts, and differs for another', async () => {
    const refOfRun = async (options) => {
      const { session } = await opened(options)
      const work = ({ ref }) => ({ outcome: 'skipped', code: 'asked', reason: ref })
      return (await session.compact({ trigger: 'manual', planned: session.state }, work)).reason
    }
    const ref = await refOfRun({ owner: 'one' })
    expect(await refOfRun({ owner: 'two' })).toBe(ref)
    expect(await refOfRun({ messages: MESSAGES.with(2, toolResult('call_1', 'else')) })).not.toBe(ref)
  })
})
