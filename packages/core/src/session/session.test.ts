import { pino } from 'pino'
import { firstValueFrom, map, take, toArray } from 'rxjs'
import { describe, expect, it, vi } from 'vitest'
import { z } from 'zod'
import { eventsOf, gate, typesOf, worker } from '../../../../e2e/support/workers.js'
import { history } from '../conformance/history.js'
import { plainCodec } from '../conformance/plain-codec.js'
import { WordMeter } from '../conformance/word-meter.js'
import {
  assistantMessage,
  definePlugin,
  MemoryEventLog,
  projected,
  sleep,
  stateAt,
  textOf,
  toolResult,
  userMessage,
} from '../index.js'

async function opened(messages = [userMessage('hi')], header = undefined, options = {}) {
  const log = new MemoryEventLog()
  const ctx = await worker(log, options)
  const session = await ctx.sessions.open('a', header)
  await session.append(messages)
  return { ctx, log, session, other: async () => (await worker(log)).sessions.open('a') }
}

describe('append', () => {
  it('stores a batch whole or not at all', async () => {
    const { session } = await opened()
    await expect(
      session.append([userMessage('fine'), { role: 'user', source: 'human', blocks: 'text' }]),
    ).rejects.toThrow(/data\.blocks/)
    await expect(session.append('text')).rejects.toThrow('userMessage(text)')
    await expect(session.append({ type: 'my/event', data: 1n })).rejects.toThrow('is not JSON')
    expect(await typesOf(session)).toEqual(['user/message'])
  })

  it('is not reached by later changes to the message', async () => {
    const message = userMessage('before')
    const { session } = await opened([message])
    message.blocks[0].text = 'after'
    expect(textOf(session.state.nodes[0].message)).toBe('before')
  })

  it('from two workers at once loses nothing and leaves no gap', async () => {
    const { session, other } = await opened([])
    const sessions = [session, await other()]
    await Promise.all(Array.from({ length: 20 }, (_, index) => sessions[index % 2].append(userMessage(`${index}`))))
    const events = await eventsOf(session)
    expect(events.map(({ seq }) => seq)).toEqual([...Array(20).keys()])
    expect(new Set(events.map(({ data }) => textOf(data))).size).toBe(20)
  })

  it('leaves the state where it was if the log fails', async () => {
    const { session } = await opened()
    vi.spyOn(session.log, 'append').mockRejectedValueOnce(new Error('down'))
    await expect(session.append(userMessage('lost'))).rejects.toThrow('down')
    expect(session.state.head).toBe(0)
  })
})

describe('the header', () => {
  it('is logged only when it changes, and forgets a learned window with its model', async () => {
    const { ctx, session } = await opened([], { model: 'a', system: 'be brief', learnedWindow: 5 })
    await ctx.sessions.open('a', { system: 'be brief', model: 'a' })
    await ctx.sessions.open('a', { model: 'b' })
    expect(await typesOf(session)).toEqual(['request/header', 'request/header'])
    expect(session.state.header).toEqual({ model: 'b', system: 'be brief' })
  })
})

describe('step', () => {
  it('appends the reply with the head from which its request was derived', async () => {
    const { session } = await opened()
    const reply = await session.step(plainCodec, ({ messages }) => `you said ${textOf(messages[0])}`)
    expect(reply).toEqual({ ...assistantMessage('you said hi'), basis: 0 })
    expect(session.state.nodes[1].message).toEqual(reply)
  })

  it('logs the chunks of a streamed reply, also of one that breaks off', async () => {
    const { session } = await opened()
    async function* stream(breaks) {
      yield* ['a', 'b']
      if (breaks) throw new Error('cut')
    }
    await expect(session.step(plainCodec, () => stream(true))).rejects.toThrow('cut')
    const seen = []
    expect(textOf(await session.step(plainCodec, () => stream(false), { onChunk: (chunk) => seen.push(chunk) }))).toBe(
      'ab',
    )
    expect(seen).toEqual(['a', 'b'])
    const chunks = Array(2).fill('assistant/chunk')
    expect(await typesOf(session, 1)).toEqual([...chunks, 'assistant/cut-off', ...chunks, 'assistant/message'])
  })

  it('closes an open call in the log, and keeps the result that comes after as late', async () => {
    const { session } = await opened(history().user('go').calls('deploy').messages)
    await session.step(plainCodec, () => 'hm')
    await session.append(toolResult('call_1', 'deployed'))
    const texts = (await session.replay(plainCodec)).messages.map(textOf)
    expect(texts.slice(2)).toEqual([
      expect.stringContaining('Outcome unknown'),
      'hm',
      expect.stringMatching(/Late result.*\ndeployed/),
    ])
    expect((await session.originals()).map(textOf)).toEqual(['go', '', 'hm', 'deployed'])
  })

  it('refuses to send a history that ends with the assistant', async () => {
    const { session } = await opened(history().user('hi').says('hello').messages)
    await expect(session.step(plainCodec, () => 'again')).rejects.toMatchObject({ code: 'nothing-to-answer' })
  })

  it('lets only one of two workers append a reply', async () => {
    const { session, other } = await opened()
    const both = gate()
    let asked = 0
    const send = async () => {
      if (++asked === 2) both.open()
      await both.opened
      return 'reply'
    }
    const results = await Promise.allSettled([session, await other()].map((each) => each.step(plainCodec, send)))
    expect(results.map(({ reason }) => reason?.code).sort()).toEqual(['reply-conflict', undefined])
    expect(await typesOf(session)).toEqual(['user/message', 'assistant/message'])
  })

  it("passes on the provider's own error if nothing shrank", async () => {
    const { session } = await opened()
    const send = vi.fn().mockRejectedValue(new Error('prompt is too long'))
    await expect(session.step(plainCodec, send)).rejects.toThrow('prompt is too long')
    expect(send).toHaveBeenCalledTimes(1)
  })

  it('says what cannot shrink when the request does not fit', async () => {
    const { ctx, session } = await opened(undefined, { window: 5, system: 'one two three four five six' })
    await ctx.plugin(WordMeter)
    await expect(session.step(plainCodec, () => 'x')).rejects.toMatchObject({
      code: 'does-not-fit',
      message: expect.stringMatching(/window of 5.*system prompt and tools take \d+/),
    })
  })

  it.each([
    ['a call', () => new Promise(() => {})],
    ['a stream', () => ({ [Symbol.asyncIterator]: () => ({ next: () => new Promise(() => {}) }) })],
  ])('is cancelled while it waits for %s that ignores the signal', async (_, send) => {
    const { session } = await opened()
    await expect(session.step(plainCodec, send, { signal: AbortSignal.timeout(5) })).rejects.toMatchObject({
      name: 'TimeoutError',
    })
  })
})

describe('events$', () => {
  it("gives this worker's and another's events in order", async () => {
    const { session, other } = await opened()
    const seen = firstValueFrom(
      session.events$.pipe(
        map(({ seq }) => seq),
        take(3),
        toArray(),
      ),
    )
    const elsewhere = await other()
    await elsewhere.append(userMessage('1'))
    await session.append(userMessage('2'))
    await elsewhere.append(userMessage('3'))
    expect(await seen).toEqual([1, 2, 3])
  })

  it('reads once more, not once for each signal, after a read that was slow', async () => {
    const { session, other } = await opened()
    const [elsewhere, answer] = [await other(), gate()]
    const read = session.log.read.bind(session.log)
    const spy = vi.spyOn(session.log, 'read').mockImplementation(async function* (options) {
      await answer.opened
      yield* read(options)
    })
    session.events$.subscribe()
    for (const text of ['1', '2', '3', '4', '5']) await elsewhere.append(userMessage(text)).then(() => sleep(5))
    answer.open()
    await vi.waitFor(() => expect(session.state.head).toBe(5))
    await sleep(20)
    expect(spy).toHaveBeenCalledTimes(2)
  })

  it('is not harmed by subscribers that throw, and logs nothing of what they said', async () => {
    const lines = []
    const { session } = await opened([], undefined, { logger: pino({}, { write: (line) => lines.push(line) }) })
    const fail = () => {
      throw new Error('secret')
    }
    const seen = []
    session.events$.subscribe(fail)
    session.events$.pipe(map((event) => event)).subscribe(async () => fail())
    session.events$.pipe(map(fail)).subscribe()
    session.events$.subscribe(({ seq }) => seen.push(seq))
    await session.append([userMessage('a'), userMessage('b')])
    await vi.waitFor(() => expect(lines).toHaveLength(5))
    expect(seen).toEqual([0, 1])
    expect(lines.join()).not.toContain('secret')
  })
})

describe('snapshots', () => {
  const counting = { name: 'count', version: 1, initial: 0, apply: (count) => count + 1 }
  const Counting = definePlugin({
    name: 'Counting',
    options: z.object({}),
    start: (scope) => scope.add('projection', counting),
  })
  const notes = Array.from({ length: 600 }, (_, data) => ({ type: 'test/note', data }))

  it("let a session open without reading its history, with plugins' state too", async () => {
    const { ctx, log, session } = await opened()
    await ctx.plugin(Counting)
    await session.refresh()
    await session.append(notes)
    const read = vi.spyOn(session.log, 'read')
    const later = await worker(log)
    await later.plugin(Counting)
    const { state } = await later.sessions.open('a')
    expect(read.mock.calls.map(([{ from }]) => from)).toEqual([601])
    expect(projected(state, counting)).toBe(601)
    expect(state).toEqual(await stateAt(session.log, 600, { projections: [counting] }))
  })

  it('are rebuilt from the log when damaged', async () => {
    const { session, other } = await opened([userMessage('hi'), ...notes])
    const load = session.log.loadSnapshot.bind(session.log)
    vi.spyOn(session.log, 'loadSnapshot').mockImplementation(async (key) =>
      (await load(key)).replace('"head":600', '"head":6'),
    )
    expect((await other()).state).toEqual(session.state)
  })
})

describe('sessions', () => {
  it('leave memory when idle, and open again as they were', async () => {
    const { ctx, session } = await opened(undefined, undefined, { maxIdleSessions: 1 })
    expect(await ctx.sessions.open('a')).toBe(session)
    await ctx.sessions.open('b')
    const again = await ctx.sessions.open('a')
    expect(again).not.toBe(session)
    expect(again.state).toEqual(session.state)
  })

  it('start anew after a delete, and the old one takes no more', async () => {
    const { log, ctx, session } = await opened()
    await (await worker(log)).sessions.delete('a')
    expect((await ctx.sessions.open('a')).state.head).toBe(-1)
    await expect(session.append(userMessage('late'))).rejects.toMatchObject({ code: 'session-deleted' })
  })

  it.each(['', 'a\u0000b', '\ud800', 'x'.repeat(300), undefined])('refuse the id %j', async (id) => {
    await expect((await worker()).sessions.open(id)).rejects.toThrow(/^session id: /)
  })
})
