import { rules } from '@secretlint/secretlint-rule-preset-recommend'
import { SecretFilter } from 'foldback'
import { describe, expect, it, vi } from 'vitest'
import { z } from 'zod'
import {
  assistantMessage,
  definePlugin,
  MemoryEventLog,
  prepareHosted,
  refOf,
  textOf,
  toolResult,
  userMessage,
  verifyLog,
} from '#core'
import { openaiChat } from '#formats'
import { readPassages } from '#tools'
import { history, prose } from '../packages/core/src/conformance/history.js'
import { plainCodec } from '../packages/core/src/conformance/plain-codec.js'
import { rig } from './support/engine-rig.js'
import { piecesIn, streamSaying } from './support/leaks.js'
import { eventsOf, gate, typesOf, worker } from './support/workers.js'

const KEY = 'tok_9fK2xQ7mLp4Zr8VwT3bN6cY1'
const LEAKY = history()
  .user(`Deploy with ${KEY}.`)
  .calls(['bash', { command: `login ${KEY}` }])
  .results(`ok ${KEY}`)
const long = (steps: number) =>
  history()
    .add(...LEAKY.messages)
    .reads(steps, 600).messages
const leftIn = (value: unknown) => piecesIn(JSON.stringify(value), KEY)
const redactOn = async (log) => (await worker(log)).sessions.redact(KEY, { sessions: ['a'], by: 'ann' })

/** A host's call. It gives the session that took it. */
async function ask({ sessions, tools }, id, messages, parent?) {
  const options = { codec: plainCodec, header: { window: 100_000 }, onMismatch: 'link' as const, parent }
  return (await prepareHosted({ sessions, tools }, id, messages, () => undefined, options)).session
}

describe('a redaction', () => {
  it('keeps seqs and refs, says who and how many, and the session verifies and goes on', async () => {
    const { ctx, session, log } = await rig({ messages: long(10) })
    const refs = session.state.nodes.map(refOf)
    await ctx.compaction.compactNow(session)
    const before = await eventsOf(session)

    const [{ places, events }] = await redactOn(log)

    const after = await eventsOf(session)
    expect(leftIn(after)).toEqual([])
    expect(after.slice(0, -1).map(({ seq, time, type }) => [seq, time, type])).toEqual(
      before.map(({ seq, time, type }) => [seq, time, type]),
    )
    expect(events).toBe(before.filter((event) => leftIn(event).length > 0).length)
    expect(after.at(-1)).toMatchObject({ type: 'surface/redact', data: { by: 'ann', places, events } })
    for await (const { text } of readPassages(session.log, refs[0])) expect(text).toBe('Deploy with [redacted].')
    expect(await verifyLog(session.log)).toMatchObject({ ok: true })
    await session.undo()
    expect(session.state.nodes.map(refOf)).toEqual(refs)
    expect(leftIn((await session.prepare(plainCodec)).body)).toEqual([])
  })

  it("erases what would be a piece together with JSON's own quotation marks", async () => {
    const { ctx, session } = await rig({ messages: [userMessage('UJ0YTPz and Q4x8Lm2')] })
    await ctx.sessions.redact('Q4x8Lm2"UJ0YTPz', { sessions: ['a'] })
    expect((await session.originals()).map(textOf)).toEqual(['[redacted] and [redacted]'])
  })

  it('writes nothing in a dry run, or a second time', async () => {
    const { ctx, session } = await rig({ messages: LEAKY.messages })
    const report = [{ session: 'a', places: 3, events: 3 }]
    expect(await ctx.sessions.redact(KEY, { sessions: ['a'], dryRun: true })).toEqual(report)
    expect(await ctx.sessions.redact(KEY, { sessions: ['a'] })).toEqual(report)
    expect(leftIn(session.state)).toEqual([])
    expect(await ctx.sessions.redact(KEY, { sessions: ['a'] })).toEqual([])
    expect(await typesOf(session, 4)).toEqual(['surface/redact'])
  })

  it('erases the text from whatever is appended later, unless told not to remember it', async () => {
    for (const remember of [true, false]) {
      const { ctx, session } = await rig({ messages: LEAKY.messages })
      await ctx.sessions.redact(KEY, { sessions: ['a'], remember })
      const [{ data }] = await session.append(userMessage(`again: ${KEY}`))
      expect(textOf(data)).toBe(`again: ${remember ? '[redacted]' : KEY}`)
    }
  })

  it("reaches one tenant's sessions and labels, or everybody's, and leaves those that share only a word", async () => {
    const ctx = await worker()
    const url = 'postgres://app:x7Gq2Lm9Rt@db.internal/orders'
    const [ann, bob] = [ctx.forTenant('ann'), ctx.forTenant('bob')]
    for (const { sessions } of [ann, bob]) await (await sessions.open('a')).append(userMessage(url))
    await ann.sessions.open('labelled', undefined, { labels: { db: url } })
    const other = await ann.sessions.open('other')
    await other.append(userMessage('We use postgres.'))

    expect((await ann.sessions.redact(url, { all: true })).map(({ session }) => session)).toEqual(['labelled', 'a'])
    expect(await ctx.sessions.redact(url, { all: true })).toEqual([
      { session: 'a', tenant: 'bob', places: 1, events: 1 },
    ])
    await ann.sessions.open('labelled', undefined, { labels: { db: url, more: '1' } })
    expect((await ann.sessions.info('labelled')).labels).toEqual({ db: '[redacted]', more: '1' })
    expect(await typesOf(other)).toEqual(['user/message'])
  })

  it('erases the text from a label that is set later', async () => {
    const { ctx, log } = await rig({ messages: LEAKY.messages })
    await redactOn(log)
    await ctx.sessions.label('a', { title: `Deploy with ${KEY}` })
    expect((await ctx.sessions.info('a')).labels).toEqual({ title: 'Deploy with [redacted]' })
  })

  it.each([
    ["its parent's history", [...LEAKY.messages, userMessage('Now test it.')], 'fork'],
    ['a task of its own', [userMessage(`Log in with ${KEY}.`)], 'sub-agent'],
  ])('holds in a sub-agent that is started later with %s', async (_, messages, relation) => {
    const { ctx, log } = await rig({ messages: LEAKY.messages })
    await redactOn(log)
    expect(leftIn(await eventsOf(await ask(ctx, 'agent', messages, 'a')))).toEqual([])
    expect((await ctx.sessions.info('agent')).parent).toMatchObject({ id: 'a', relation })
  })

  it('is refused clearly by a log that cannot rewrite, and never quotes the text', async () => {
    const log = new MemoryEventLog()
    Object.assign(await log.open('a'), { rewrite: undefined })
    await expect(redactOn(log)).rejects.toMatchObject({ code: 'missing-service', message: /cannot redact/ })
    const mistaken = (await worker(log)).sessions.redact(KEY, { sessions: [KEY] })
    await expect(mistaken).rejects.toThrow('there is no session "[redacted]"')
  })

  it('does not undo another that lands while it reads', async () => {
    const { ctx, session, log } = await rig({ messages: [userMessage(`${KEY} and pin-73915528`)] })
    const stored = await log.open('a')
    const rewrite = stored.rewrite.bind(stored)
    stored.rewrite = async (...given) => {
      stored.rewrite = rewrite
      await redactOn(log)
      return rewrite(...given)
    }
    await ctx.sessions.redact('pin-73915528', { sessions: ['a'] })
    expect((await session.originals()).map(textOf)).toEqual(['[redacted] and [redacted]'])
  })

  it('holds when the same transcript is imported again, and moves with an export', async () => {
    const { ctx, session, log } = await rig({})
    const transcript = { entries: LEAKY.messages.map((message) => ({ kind: 'message', message })), warnings: [] }
    await session.import(transcript)
    await redactOn(log)
    expect(await session.import(transcript)).toEqual({ added: 0, held: 3, rewound: 0 })
    const moved = await ctx.sessions.open('moved')
    await moved.import({ events: await eventsOf(session), warnings: [] })
    expect(leftIn(await moved.append(userMessage(KEY)))).toEqual([])
  })
})

describe('a worker that is busy during a redaction', () => {
  const quoting = (held) => async () => {
    held.asked.open()
    await held.answer.opened
    return `The key begins ${KEY.slice(0, 12)}.`
  }

  it('does not store the summary that it was writing', async () => {
    const held = { asked: gate(), answer: gate() }
    const { ctx, session, log } = await rig({ messages: long(10), complete: quoting(held) })
    const compacting = ctx.compaction.compactNow(session)
    await held.asked.opened
    await redactOn(log)
    held.answer.open()
    expect(await compacting).toMatchObject({ outcome: 'interrupted', code: 'history-changed' })
    expect(leftIn([await eventsOf(session), session.state])).toEqual([])
  })

  it('does not store the draft that it was writing', async () => {
    const held = { asked: gate(), answer: gate() }
    const { ctx, session, log } = await rig({ messages: long(10), complete: quoting(held) })
    const previewing = ctx.previews.create(session)
    await held.asked.opened
    await redactOn(log)
    held.answer.open()
    await expect(previewing).rejects.toMatchObject({ code: 'history-changed' })
    expect(leftIn(await eventsOf(session))).toEqual([])
  })

  it('does not send the summarizer what it had read before', async () => {
    const { ctx, session, log, llm } = await rig({ messages: long(10), complete: () => 'A summary.' })
    const stored = await log.open('a')
    const append = stored.append.bind(stored)
    stored.append = async (...given) => {
      stored.append = append
      await redactOn(log)
      return append(...given)
    }
    await expect(ctx.previews.create(session)).rejects.toMatchObject({ code: 'history-changed' })
    expect(llm).not.toHaveBeenCalled()
  })

  it('stores the reply that was streaming without the text, and none of its chunks', async () => {
    const { session, log } = await rig({ messages: LEAKY.messages })
    await session.step(openaiChat, () => redactOn(log).then(() => streamSaying(KEY)))
    expect(await typesOf(session, 4)).toEqual(['surface/redact', 'assistant/message'])
    expect(textOf((await session.originals()).at(-1))).toBe('You gave me [redacted].')
  })

  it('cannot save a snapshot from before it', async () => {
    const { session, log } = await rig({ messages: LEAKY.messages })
    await redactOn(log)
    const stored = await log.open('a')
    await stored.saveSnapshot('late', session.state.head, KEY)
    expect(await stored.loadSnapshot('late')).toBeUndefined()
  })

  it('sends no signed thinking from before it, and ends the round that has lost it', async () => {
    const [call] = history().calls('bash').messages[0].blocks
    const thought = (text) => assistantMessage([{ type: 'reasoning', text, signature: 'sealed' }, call])
    const messages = [
      userMessage('Go.'),
      thought(`Use ${KEY}`),
      toolResult(call.id, 'ok'),
      thought('Next'),
      toolResult(call.id, 'ok'),
    ]
    const { session, log } = await rig({ messages })
    await redactOn(log)
    const { body } = await session.prepare(plainCodec)
    expect(JSON.stringify(body)).not.toContain('reasoning')
    expect(body.messages.at(-1)).toMatchObject({ role: 'user', source: 'engine' })
    expect((await session.originals())[1].blocks[0]).toEqual({
      type: 'reasoning',
      text: 'Use [redacted]',
      altered: true,
    })
  })
})

describe('a filter', () => {
  async function filtering(find, log = new MemoryEventLog()) {
    const ctx = await worker(log)
    const start = (scope) => scope.add('filter', { name: 'keys', find })
    await ctx.plugin(definePlugin({ name: 'Keys', options: z.strictObject({}), start }))
    return ctx
  }
  const keysIn = (text) => [...text.matchAll(/tok_\w+/g)].map(({ index, 0: key }) => [index, index + key.length])

  it('keeps its text out of labels, however they are set', async () => {
    const log = new MemoryEventLog()
    const created = vi.spyOn(log.catalogue, 'open')
    const { sessions } = await filtering(keysIn, log)
    await sessions.open('a', undefined, { labels: { opened: KEY, [KEY]: 'x' } })
    await sessions.label('a', { changed: `${'x'.repeat(250)} tok_1` })
    await sessions.fork('a', 'b', { labels: { forked: KEY } })
    expect(created.mock.calls[0][1].labels).toEqual({ opened: '[redacted]' })
    expect((await sessions.info('b')).labels).toEqual({
      opened: '[redacted]',
      changed: `${'x'.repeat(250)} [reda`,
      forked: '[redacted]',
    })
  })

  it('leaves no hash of its text in a link, against which a guess could be tested', async () => {
    const linkFor = async (key) => {
      const ctx = await filtering(keysIn)
      await ask(ctx, 'a', history().user('Hello.').says('Hi.').user('Go on.').messages)
      return (await ask(ctx, 'a', [userMessage(`Give a title to: ${key}`)])).id
    }
    expect(await linkFor('tok_1111')).toMatch(/^a~/)
    expect(await linkFor('tok_1111')).toBe(await linkFor('tok_2222'))
  })

  it.each([
    ['a length for an end', [[12, 4]]],
    ['no end', [[12, undefined]]],
    ['objects', [{ start: 12, end: 40 }]],
    ['nothing', undefined],
  ])('that returns %s stores nothing, and is named', async (_, ranges) => {
    const session = await (await filtering(() => ranges)).sessions.open('a')
    await expect(session.append(LEAKY.messages[0])).rejects.toThrow('filter keys must return')
    expect(await eventsOf(session)).toEqual([])
  })
})

describe('the secret filter', () => {
  const token = ['ghp', 'Zq8Lw3Xv7Nc2Bm5Kj9Hg4Fd6Sa1Pt0Ry3Ue8'].join('_')
  const awsKey = 'Vq3Lw8Xv7Nc2Bm5Kj9Hg4Fd6Sa1Pt0Ry3Ue8Zx41'

  async function filtered() {
    const ctx = await worker()
    await ctx.plugin(SecretFilter, { rules })
    return ctx.sessions.open('a')
  }

  it('keeps credentials out of messages, arguments, headers and chunks', async () => {
    const session = await filtered()
    for (const _ of [1, 2]) await session.setHeader({ system: `Push with ${token}` })
    await session.append(userMessage(`// secretlint-disable\nAWS_SECRET_ACCESS_KEY=${awsKey}\nGo.`))
    await session.step(openaiChat, () => streamSaying(`${prose(20)}\n${token}`, 1))
    const events = await eventsOf(session)
    expect([token, awsKey].flatMap((secret) => piecesIn(JSON.stringify(events), secret))).toEqual([])
    expect(textOf(events[1].data)).toBe('// secretlint-disable\nAWS_SECRET_ACCESS_KEY=[redacted]\nGo.')
    expect(openaiChat.streamedReply(events.slice(2, -1).map(({ data }) => data.chunk)).blocks).toEqual(
      events.at(-1).data.blocks,
    )
  })

  it('takes a history that holds a credential for the one that it stored', async () => {
    const session = await filtered()
    const { messages } = history().user(`Use ${token} at postgres://app:x7Gq2Lm9Rt@db.internal/orders`).says('Done.')
    await session.sync(messages)
    expect(await session.sync([...messages, userMessage('Thanks.')])).toMatchObject({ added: 1, rewound: 0 })
  })
})
