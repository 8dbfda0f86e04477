import { describe, expect, it, vi } from 'vitest'
import { BasicCompactionEngine } from '#engine-basic'
import { codecs, openaiChat } from '#formats'
import { ToolResultPruner } from '#pruner'
import { typesOf, worker } from '../../../../e2e/support/workers.js'
import { history, prose } from '../conformance/history.js'
import { WordMeter } from '../conformance/word-meter.js'
import {
  assistantMessage,
  isOffloaded,
  MemoryEventLog,
  textOf,
  toolCalls,
  toolResult,
  userMessage,
  verifyLog,
} from '../index.js'

const PICTURE = {
  type: 'media',
  mediaType: 'image/png',
  data: 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==',
}
const chat = () => history().user('one').says('1').user('two').says('2')
const long = () => history().user('Never commit.').reads(20, 150).says('Read.').user('Go on.').reads(1, 6000)
const texts = (session) => session.state.nodes.map(({ message }) => textOf(message))
const call = (id, written) => ({ type: 'tool-call', id, name: 'read', arguments: written })
const UNCHANGED = { added: 0, rewound: 0 }

async function opened(log = new MemoryEventLog()) {
  const ctx = await worker(log)
  await ctx.plugin(WordMeter)
  await ctx.plugin(ToolResultPruner)
  await ctx.plugin(BasicCompactionEngine)
  return ctx.sessions.open('a', { model: 'm', window: 4000 })
}

async function synced({ messages }, log = undefined) {
  const session = await opened(log)
  await session.sync(messages)
  return session
}

/** What a host has that keeps the request in the place of its history. */
const rendered = async (session, codec = openaiChat) => codec.read((await session.prepare(codec)).body).messages

describe('sync', () => {
  it('appends only what is new, and twice is harmless', async () => {
    const session = await synced(chat())
    const { messages } = chat().user('two')
    expect(await session.sync(messages)).toEqual({ added: 1, rewound: 0, origins: [1, 2, 3, 4, 5], head: 5 })
    expect(await session.sync(messages)).toMatchObject({ ...UNCHANGED, head: 5 })
  })

  it('from two workers at once stores each message once', async () => {
    const log = new MemoryEventLog()
    const sessions = [await opened(log), await opened(log)]
    await Promise.all(sessions.map((session) => session.sync(chat().messages)))
    expect(sessions.map(texts)).toEqual(Array(2).fill(['one', '1', 'two', '2']))
  })

  it('follows an edit, a regenerated reply, and a change of indentation alone', async () => {
    const session = await synced(chat())
    expect(await session.sync(chat().messages.slice(0, 3))).toMatchObject({ added: 0, rewound: 1 })
    expect(await session.sync(history().user('one').says('1').user('a\nb').messages)).toMatchObject({ rewound: 1 })
    await session.sync(history().user('one').says('1').user('a\n  b').messages)
    expect(texts(session)).toEqual(['one', '1', 'a\n  b'])
    expect((await session.originals()).map(textOf)).toEqual(texts(session))
  })

  it('takes a reply that was extended, or a call whose arguments differ, for an edit', async () => {
    const session = await synced(chat().user('go').says('Hello'))
    expect(await session.sync(chat().user('go').says('Hello there').messages)).toMatchObject({ added: 1, rewound: 1 })
    await session.sync(
      chat()
        .user('go')
        .calls(['read', { path: 'a' }]).messages,
    )
    expect(
      await session.sync(
        chat()
          .user('go')
          .calls(['read', { path: 'b' }]).messages,
      ),
    ).toMatchObject({ rewound: 1 })
  })

  it('keeps its own reply when the host hands it back changed in small ways', async () => {
    const session = await synced(history().user('go'))
    const thought = { type: 'reasoning', text: 'hm', signature: 's' }
    const blocks = [thought, { type: 'text', text: 'I will ' }, { type: 'text', text: 'look.\n' }]
    await session.appendReply(
      assistantMessage([...blocks, call('x', '{ "b": 1, "a": "\\u00e9" }')]),
      session.state.head,
    )
    const native = { format: 'openai-chat', unsent: { keys: { parsed: null } } }
    const divided = [assistantMessage('I will look.'), { ...assistantMessage([call('y', '{"a":"é","b":1}')]), native }]
    const report = await session.sync([userMessage('go'), ...divided, toolResult('y', 'ok')])
    expect(report).toMatchObject({ added: 1, rewound: 0 })
    expect(session.state.nodes[1].message.blocks[0]).toEqual(thought)
    expect(session.state.open).toEqual([])
  })

  it('lets a host drop an empty reply, or ask again after one', async () => {
    const session = await synced(history().user('one').says([]))
    expect(await session.sync(history().user('one').says([]).messages)).toMatchObject(UNCHANGED)
    expect(await session.sync(history().user('one').messages)).toMatchObject({ rewound: 1 })
    await session.append(assistantMessage(''))
    expect(await session.sync(history().user('one').user('two').messages)).toMatchObject({ added: 1, rewound: 0 })
  })

  it('logs a changed system prompt as a header, and clears a field that is given as undefined', async () => {
    const session = await synced(chat())
    await session.sync(chat().messages, { header: { system: 'Be brief.' } })
    await session.sync(chat().messages, { header: { system: 'Be brief.' } })
    expect(await typesOf(session, 5)).toEqual(['request/header'])
    await session.sync(chat().messages, { header: { system: undefined } })
    expect(session.state.header).toEqual({ model: 'm', window: 4000 })
  })

  it('takes a cache mark that moves on the system prompt or the tools for no change to the history', async () => {
    const session = await synced(chat())
    const header = (marks) => ({
      system: [{ type: 'text', text: 'Be brief.', ...marks }],
      tools: [{ name: 'read', ...marks }],
    })
    await session.sync(chat().messages, { header: header({}) })
    const { rewrittenAt } = session.state
    const marked = header({ native: { format: 'anthropic', sent: { cache_control: { type: 'ephemeral' } } } })
    await session.sync(chat().messages, { header: marked })
    expect(session.state).toMatchObject({ rewrittenAt, header: marked })
  })

  it('takes a deferred tool that is added for no change to the history, and any other tool for one', async () => {
    const session = await synced(chat())
    const tool = (name, sent) => ({ name, native: { format: 'anthropic', sent } })
    await session.setHeader({ tools: [tool('search', {})] })
    const { rewrittenAt } = session.state
    await session.setHeader({ tools: [tool('search', {}), tool('edit', { defer_loading: true })] })
    expect(session.state.rewrittenAt).toBe(rewrittenAt)
    await session.setHeader({ tools: [tool('search', {}), tool('edit', {})] })
    expect(session.state.rewrittenAt).toBe(session.state.head)
  })

  it('refuses another conversation, and what is not messages, and stores none of either', async () => {
    const session = await synced(chat())
    for (const other of [history(), history().user('else'), history().user('one').says('else').user('more')]) {
      const syncing = session.sync(other.messages, { header: { system: 'other' } })
      await expect(syncing).rejects.toMatchObject({ code: 'session-mismatch' })
    }
    await expect(session.sync([{ role: 'user', content: 'hi' }])).rejects.toThrow("a codec's read()")
    expect(session.state.head).toBe(4)
  })

  it('reads only the end of the log, also in a fresh process', async () => {
    const log = new MemoryEventLog()
    const host = history().user('go').reads(500, 10)
    await (await synced(host, log)).sync(host.reads(1, 10).messages)
    const read = vi.spyOn(await log.open('a'), 'read')
    const session = await opened(log)
    expect(await session.sync(host.reads(1, 10).messages)).toMatchObject({ added: 2, rewound: 0 })
    expect(Math.min(...read.mock.calls.map(([{ from }]) => from))).toBeGreaterThan(1000)
  })
})

describe('sync after a compaction', () => {
  it('still takes the whole history', async () => {
    const session = await synced(long())
    await rendered(session)
    expect(await session.sync(long().says('Done.').messages)).toMatchObject({ added: 1, rewound: 0 })
  })

  it('keeps a checkpoint that an edit does not reach, which can still be undone', async () => {
    const host = () => history().user('go').reads(30, 150)
    const session = await synced(host().user('first try'))
    await rendered(session)
    const before = texts(session)
    await session.sync(host().user('second try').messages)
    expect(texts(session)).toEqual([...before.slice(0, -1), 'second try'])
    await session.undo()
    expect(texts(session)).toEqual(host().user('second try').messages.map(textOf))
    expect(await verifyLog(session.log)).toMatchObject({ ok: true })
  })

  it('takes back a checkpoint that summarized what was edited', async () => {
    const session = await synced(long())
    await rendered(session)
    const { messages } = history().user('Never commit.').reads(2, 150).user('Stop.')
    await session.sync(messages)
    expect(texts(session)).toEqual(messages.map(textOf))
  })

  it.each(Object.values(codecs))('takes the array that $name rendered, step after step', async (codec) => {
    const session = await synced(long())
    const originals = long().messages
    for (let step = 0; step < 40; step++) {
      const next = [assistantMessage([call('same.id', `{"step":${step}}`)]), toolResult('same.id', prose(200))]
      if (step % 7 === 0) next.push(userMessage('Go on.'))
      originals.push(...next)
      expect(await session.sync([...(await rendered(session, codec)), ...next])).toMatchObject({ rewound: 0 })
    }
    expect((await session.originals()).map(textOf)).toEqual(originals.map(textOf))
    expect((await typesOf(session)).filter((type) => type === 'compaction/summary').length).toBeGreaterThan(2)
  })

  it('takes an array in which a checkpoint stands between two replies', async () => {
    const session = await synced(history().user('go').says('First.').reads(5, 150).says('Last.').user('more'))
    const change = {
      checkpoint: {
        span: { start: 3, end: 12 },
        message: userMessage('sum', 'checkpoint'),
        summary: { text: 'sum', summarizer: 'test' },
      },
    }
    await session.compact({ trigger: 'manual', planned: session.state }, () => ({
      code: 'test',
      reason: 'test',
      change,
    }))
    expect(texts(session)).toEqual(['go', 'First.', 'sum', 'Last.', 'more'])
    expect(await session.sync(await rendered(session))).toMatchObject(UNCHANGED)
  })

  it('takes an array that was rendered several compactions ago', async () => {
    const session = await synced(long())
    const host = history().add(...(await rendered(session)))
    for (let round = 0; round < 3; round++) {
      expect(await session.sync(host.reads(25, 150).messages)).toMatchObject({ added: 50, rewound: 0 })
      await rendered(session)
    }
  })

  it.each(Object.values(codecs))('sees through the repairs of $name', async (codec) => {
    const awkward = history()
      .says('Hello.')
      .says('Anyone?')
      .user('')
      .user('Look.')
      .add(userMessage([{ ...PICTURE, data: 'not base64' }]))
      .says([call('a.b', 'free text'), call('c', ''), call('never', '{}')])
      .user('Meanwhile.')
      .add(toolResult('a.b', [{ type: 'text', text: 'seen' }, PICTURE]), toolResult('c', ''))
      .says('So.')
      .add(toolResult('nobody', 'late \ud800'))
    const session = await synced(awkward)
    expect(await session.sync(await rendered(session, codec))).toMatchObject(UNCHANGED)
  })

  it('stores the original of a placeholder that follows an edit', async () => {
    const session = await synced(long())
    const edited = (await rendered(session)).toSpliced(-2, 0, userMessage('One more thing.'))
    expect(textOf(edited.at(-1))).toContain('offloaded')
    expect(await session.sync(edited)).toMatchObject({ added: 3, rewound: 2 })
    const originals = await session.originals()
    expect(originals.at(-1)).toMatchObject({ blocks: long().messages.at(-1).blocks })
    expect(toolCalls(originals.at(-2))[0].id).toBe(originals.at(-1).callId)
  })

  it("marks another log's placeholders and checkpoints as unavailable", async () => {
    const messages = await rendered(await synced(long()))
    const session = await synced({ messages })
    const marked = (await session.originals()).filter(({ blocks }) => blocks.some(isOffloaded))
    expect(marked.map(({ source }) => source)).toEqual(['checkpoint', 'harness'])
    expect(marked.map(({ blocks }) => blocks[0].metadata.offloaded.ref)).toEqual([undefined, undefined])
    expect(await session.sync(messages)).toMatchObject(UNCHANGED)
  })

  it('stores output that quotes one of its own placeholders as the original that it is', async () => {
    const session = await synced(long())
    const quote = `Found:\n${textOf((await rendered(session)).at(-1))}`
    await session.sync(long().calls('grep').results(quote).messages)
    expect((await session.originals()).at(-1).blocks).toEqual([{ type: 'text', text: quote }])
  })
})
