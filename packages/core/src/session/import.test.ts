import { describe, expect, it } from 'vitest'
import { eventsOf, typesOf, worker } from '../../../../e2e/support/workers.js'
import { history } from '../conformance/history.js'
import { messageEvent, stamp, textOf, userMessage, verifyLog } from '../index.js'

const transcript = (...parts) => ({
  format: 'test',
  warnings: [],
  entries: parts.flatMap((part) =>
    part.messages ? part.messages.map((message) => ({ kind: 'message', message })) : part,
  ),
})
const compaction = (text, rest = {}) => ({ kind: 'compaction', message: userMessage(text, 'checkpoint'), ...rest })
const texts = (session) => session.state.nodes.map(({ message }) => textOf(message))
const fresh = async () => (await worker()).sessions.open('a')
const start = () => history().user('one').says('1').user('two').says('2')

describe('importing a transcript', () => {
  it.each([
    [null, 'expected object, received null'],
    [[userMessage('hi')], 'expected object, received array'],
    [{ events: [null] }, 'events[0]'],
    [{ entries: [{ kind: 'message', message: { role: 'user', content: 'hi' } }] }, 'entries[0].message.blocks'],
  ])('refuses %j, and names the cause', async (source, cause) => {
    const session = await fresh()
    await expect(session.import(source)).rejects.toMatchObject({
      code: 'bad-input',
      message: expect.stringContaining(cause),
    })
    expect(session.state.head).toBe(-1)
  })

  it('again adds only what is new', async () => {
    const session = await fresh()
    await session.import(transcript(start(), compaction('sum')))
    expect(await session.import(transcript(start(), compaction('sum')))).toEqual({ added: 0, held: 4, rewound: 0 })
    expect(await session.import(transcript(history().user('one')))).toMatchObject({ added: 0 })
    expect(await session.import(transcript(start(), compaction('sum'), history().user('three')))).toMatchObject({
      added: 1,
    })
    expect(texts(session)).toEqual(['sum', 'three'])
  })

  it('follows a system prompt and tools that have changed above the old messages', async () => {
    const session = await fresh()
    const header = (name) => ({ kind: 'header', header: { model: 'recorded', system: name, tools: [{ name }] } })
    await session.import(transcript(header('old'), start()))
    await session.setHeader({ model: 'chosen' })
    expect(await session.import(transcript(header('old'), start()))).toMatchObject({ added: 0 })
    await session.import(transcript(header('new'), start(), history().user('three')))
    expect(session.state.header).toMatchObject({ model: 'chosen', system: 'new', tools: [{ name: 'new' }] })
  })

  it('again adds none of the headers that it ends with', async () => {
    const session = await fresh()
    const file = transcript(start(), ...['a', 'b'].map((model) => ({ kind: 'header', header: { model } })))
    await session.import(file)
    expect(await session.import(file)).toMatchObject({ added: 0 })
  })

  it('can undo again a compaction that a rewind has brought back', async () => {
    const session = await fresh()
    const goingOn = (text) => transcript(start(), compaction('sum'), history().user(text))
    await session.import(goingOn('three'))
    await session.undo()
    await session.import(goingOn('other'))
    expect(texts(session)).toEqual(['sum', 'other'])
    await session.undo()
    expect(texts(session)).toEqual(['one', '1', 'two', '2', 'other'])
  })

  it('follows it when it has taken another turn', async () => {
    const session = await fresh()
    await session.import(transcript(start(), compaction('sum')))
    expect(await session.import(transcript(history().user('one').says('1').user('other')))).toMatchObject({
      rewound: 2,
    })
    expect(texts(session)).toEqual(['one', '1', 'other'])
    expect((await session.originals()).map(textOf)).toEqual(['one', '1', 'other'])
  })

  it('follows a first reply that has gained a call since', async () => {
    const session = await fresh()
    await session.import(transcript(history().user('one').calls('a').results('A')))
    await session.import(transcript(history().user('one').calls('a', 'b').results('A', 'B')))
    expect(texts(session)).toEqual(['one', '', 'A', 'B'])
  })

  it.each(['started', 'summarized'])('finishes a compaction that was only %s the last time', async (torn) => {
    const session = await fresh()
    await session.import(transcript(start(), compaction('sum', { torn })))
    await session.import(transcript(start(), compaction('sum')))
    expect(texts(session)).toEqual(['sum'])
  })

  it('marks the placeholders and checkpoints of another log as unavailable, and not as originals', async () => {
    const session = await fresh()
    const checkpoint = '[Checkpoint, ref 9-abcde. Earlier messages were taken out to fit the context window.]'
    const rendered = transcript(
      history().user(checkpoint).calls('read').results('a\n[900 characters offloaded; ref 4-12345]\nz'),
    )
    await session.import(rendered)
    expect(
      session.state.nodes.map(({ message: { source, blocks } }) => [source, blocks[0].metadata?.offloaded]),
    ).toEqual([
      ['checkpoint', { preview: checkpoint }],
      ['model', undefined],
      ['harness', { preview: 'az', gap: 1 }],
    ])
    expect((await session.import(rendered)).added).toBe(0)
  })

  it('refuses another conversation, and stores none of it', async () => {
    const session = await fresh()
    await session.import(transcript(start()))
    const { head } = session.state
    await expect(session.import(transcript(history().user('one').says('else')))).rejects.toMatchObject({
      code: 'session-mismatch',
    })
    expect(session.state.head).toBe(head)
  })

  it("makes a harness's compaction a bracket, which cuts no step and takes in the checkpoint before", async () => {
    const session = await fresh()
    const steps = history().user('one').calls('a').results('A').user('two')
    await session.import(transcript(steps, compaction('first', { through: 1 })))
    expect(texts(session)).toEqual(['first', '', 'A', 'two'])
    await session.import(transcript(steps, compaction('first', { through: 1 }), compaction('second', { through: 2 })))
    expect(texts(session)).toEqual(['second', 'two'])
    expect((await verifyLog(session.log)).ok).toBe(true)
  })

  it.each([
    ['started', 'interrupted', 4],
    ['summarized', 'committed', 1],
    ['replaced', 'committed', 1],
  ])('leaves one that only got as far as %s for recovery', async (torn, outcome, nodes) => {
    const session = await fresh()
    await session.import(transcript(start(), compaction('sum', { torn })))
    expect((await session.recover()).outcome).toBe(outcome)
    expect(texts(session)).toHaveLength(nodes)
  })
})

describe('importing a log', () => {
  it('gives the same events, and takes up where it stopped', async () => {
    const [source, copy] = [await fresh(), await fresh()]
    await source.import(transcript(start(), compaction('sum')))
    await source.undo()
    const events = await eventsOf(source)
    await copy.import({ events: events.slice(0, 6) })
    expect(await copy.import({ events })).toMatchObject({ held: 6 })
    expect(await eventsOf(copy)).toEqual(events)
    expect(copy.state).toEqual(source.state)
  })

  it('stores nothing of a log with a gap', async () => {
    const session = await fresh()
    const events = stamp(
      start().messages.map((message) => messageEvent(message)),
      -1,
      0,
    ).toSpliced(2, 1)
    await expect(session.import({ events })).rejects.toThrow('event 3 (assistant/message): it cannot follow event 1')
    expect(await typesOf(session)).toEqual([])
  })
})

describe('verifying', () => {
  const logOf = (...events) => ({ get: async () => [], read: () => [stamp(events, -1, 0)] })
  const [user, reply] = start().messages
  const replace = messageEvent(user, { op: 'replace', start: 0, end: 0 })
  const open = { type: 'compaction/start', data: { id: 'c', trigger: 'manual', owner: 'me' } }

  it.each([
    ['a malformed event', [{ type: 'tool/result', data: {}, surfaceOp: 'append' }], 'data.role'],
    ['a change with no reason', [replace], 'outside any compaction'],
    ['two locks at once', [open, open], 'still open'],
    [
      'two replies to one request',
      [messageEvent({ ...reply, basis: 0 }), messageEvent({ ...reply, basis: 0 })],
      'already answered',
    ],
    ['a commit past a pin', [open, { type: 'surface/pin', data: { origin: 0, pinned: false } }, replace], 'made void'],
  ])('names the event of %s', async (_, events, problem) => {
    expect(await verifyLog(logOf(messageEvent(user), ...events))).toEqual({
      ok: false,
      seq: events.length,
      problem: expect.stringContaining(problem),
    })
  })
})
