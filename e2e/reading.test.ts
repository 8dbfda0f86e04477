// How much of a log each operation reads.
import { expect, it } from 'vitest'
import { assistantMessage, MemoryEventLog, userMessage } from '#core'
import { retrieve } from '#tools'
import { history, prose } from '../packages/core/src/conformance/history.js'
import { rig } from './support/engine-rig.js'
import { eventsOf, worker } from './support/workers.js'

/** Counts the events that the session "a" gives from now on. */
async function counting(log: MemoryEventLog) {
  const stored = await log.open('a')
  const [read, get] = [stored.read.bind(stored), stored.get.bind(stored)]
  const counter = { events: 0, characters: 0 }
  const counted = (events) => {
    counter.events += events.length
    for (const event of events) counter.characters += JSON.stringify(event).length
    return events
  }
  stored.get = async (...given) => counted(await get(...given))
  stored.read = async function* (options) {
    for await (const page of read(options)) yield counted(page)
  }
  return counter
}

/** So many passes, each over 100 messages. */
async function compacted(passes: number) {
  const made = await rig({ header: { window: 4000 } })
  const { messages } = history().reads(50 * passes, 12)
  for (let pass = 0; pass < passes; pass++) {
    await made.session.append([userMessage(`Task ${pass}`), ...messages.slice(100 * pass, 100 * pass + 100)])
    await made.ctx.compaction.compactNow(made.session)
  }
  return made
}

it('in a long log, retrieval by a new worker and an undo read only what they need', async () => {
  const { ctx, session, log } = await compacted(30)
  const budget = { counter: ctx.tokenMeter.counter(session.state), tokens: 500 }
  const { ref } = session.state.nodes.find(({ message }) => message.checkpoint).message.checkpoint
  const inputs = [{ ref }, { ref: 'call_700' }, { pattern: 'report', cursor: '2500.0.0' }]
  const first = []
  for (const input of inputs.toReversed()) first.unshift(await retrieve(session, input, budget))
  const fresh = await (await worker(log)).sessions.get('a')
  const counter = await counting(log)
  const read = []
  for (const [at, input] of inputs.entries()) {
    expect(await retrieve(fresh, input, budget)).toEqual(first[at])
    read.push(counter.events)
    counter.events = 0
  }
  await fresh.undo()

  expect(session.state.head).toBeGreaterThan(3000)
  expect(read).toEqual([65, 3, session.state.head - 2499])
  expect(counter.events).toBeLessThan(2 * fresh.state.nodes.length + 200)
})

it('an undo gives the same surface for a log whose starts list none', async () => {
  const { ctx, session } = await compacted(3)
  await session.append(userMessage('Later.'))
  const older = await ctx.sessions.open('older')
  const events = (await eventsOf(session)).map((event) =>
    event.type === 'compaction/start' ? { ...event, data: { ...event.data, surface: undefined } } : event,
  )
  await older.import({ events })
  for (const _ of [1, 2, 3]) {
    await Promise.all([session.undo(), older.undo()])
    expect(session.state.nodes).toEqual(older.state.nodes)
  }
  expect(session.state.nodes).toHaveLength(304)
})

it('a new worker reads a short log once to sync it, and little of a short and heavy one', async () => {
  for (const words of [10, 20_000]) {
    const log = new MemoryEventLog()
    const messages = []
    const newWorker = () => rig({ log, header: { window: 60_000 } })
    const { ctx, session } = await newWorker()
    for (let turn = 0; turn < 10; turn++) {
      messages.push(userMessage(`Turn ${turn}`), assistantMessage(prose(words, `${turn}`)))
      await session.sync(messages)
      await ctx.compaction.compactIfNeeded(session, 'pressure')
    }
    await session.sync(messages)
    const { length } = JSON.stringify(await eventsOf(session))
    const counter = await counting(log)
    expect(await (await newWorker()).session.sync(messages)).toMatchObject({ added: 0, rewound: 0 })
    // Beside the surface, the state and the index may each read what was too little to cause a snapshot.
    expect(counter.characters).toBeLessThan(Math.min(length, JSON.stringify(session.state.nodes).length + 2 * 2 ** 18))
  }
})

it('a transact may read the session that it writes to', async () => {
  const { ctx, session } = await rig({ messages: [userMessage('One'), userMessage('Two')] })
  await session.transact(async () => {
    await ctx.sessions.get('a')
    return [{ type: 'test/count', data: (await session.stateAt(1)).nodes.length }]
  })
  expect((await eventsOf(await ctx.sessions.open('a'))).at(-1).data).toBe(1)
})
