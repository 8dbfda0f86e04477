import assert from 'node:assert/strict'
import { randomUUID } from 'node:crypto'
import { sleep } from '../base/waiting.js'
import type { Batch, EventLog, ReadOptions, SessionLog } from '../log/log.js'
import { type Event, FORMAT_VERSION, messageEvent, type NewEvent, stamp } from '../model/events.js'
import { userMessage } from '../model/message.js'

export interface LogSuite {
  /** Your test runner's own, from vitest, node:test, Jest or Mocha. */
  describe(name: string, body: () => void): unknown
  it(name: string, body: () => Promise<void>): unknown
  /** The log under test. The cases keep to sessions of their own, so they may share one. */
  log(): EventLog | Promise<EventLog>
  /** The same storage as another worker would reach it, if one can. */
  peer?(): EventLog | Promise<EventLog>
}

/** One new session, as two workers see it. */
interface Subject {
  readonly log: EventLog
  readonly id: string
  readonly mine: SessionLog
  readonly theirs: SessionLog
}

export const MINUTE = 60_000
const PATIENCE_MS = 20_000
const AWKWARD = ['\0', '\ud800', '\udc00x', '\\u0000', '\r\n\u2028', `'"{a,b}\\`, 'NULL', '日本語 🎉', '']

export const note = (data: unknown): NewEvent => ({ type: 'test/note', data })
export const chunk = (index: number): NewEvent => ({ type: 'assistant/chunk', data: { format: 'test', chunk: index } })
const start = (id: string): NewEvent => ({ type: 'compaction/start', data: { id, trigger: 'manual', owner: 'test' } })
const end = (id: string): NewEvent => ({
  type: 'compaction/end',
  data: { id, outcome: 'skipped', code: 'test', reason: 'a test' },
})

export function many<T>(length: number, make: (index: number) => T): T[] {
  return Array.from({ length }, (_, index) => make(index))
}

export function batch(first: number, events: readonly NewEvent[], leaseMs = MINUTE): Batch {
  return { id: randomUUID(), events: stamp(events, first - 1, 1_700_000_000_000), leaseMs }
}

export async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const found: T[] = []
  for await (const item of items) found.push(item)
  return found
}

export async function read(session: SessionLog, options?: ReadOptions): Promise<Event[]> {
  const pages = await all(session.read(options))
  assert.ok(!pages.some((page) => page.length === 0), 'a page was empty')
  return pages.flat()
}

export async function store(session: SessionLog, stored: Batch): Promise<readonly Event[]> {
  assert.equal(await session.append(stored), 'appended')
  return stored.events
}

export async function eventually(what: string, holds: () => boolean | Promise<boolean>): Promise<void> {
  for (const deadline = Date.now() + PATIENCE_MS; !(await holds()); await sleep(10)) {
    assert.ok(Date.now() < deadline, `waited in vain until ${what}`)
  }
}

const CASES: Record<string, (subject: Subject) => Promise<void>> = {
  async 'finds a session only once it has been opened, and opens it empty'({ log, id, mine }) {
    assert.equal(await log.find(`${id}-other`), undefined)
    assert.ok(await log.find(id))
    assert.deepEqual(await read(mine), [])
  },

  async 'gives one session to all who open it at once'({ log, id }) {
    const sessions = await Promise.all(many(5, () => log.open(`${id}-raced`)))
    for (const [seq, session] of sessions.entries()) await store(session, batch(seq, [note(seq)]))
  },

  async 'keeps apart ids that differ only in case, form or spacing, and takes none for a pattern'({ log, id }) {
    const ids = ['a', 'A', 'a ', '\u00e9', 'e\u0301', '%', "'; --", '../a', '🎉'.repeat(100)].map((tail) => id + tail)
    for (const each of ids) await store(await log.open(each), batch(0, [note(each)]))
    for (const each of ids) assert.equal((await read(await log.open(each)))[0]?.data, each)
  },

  async 'gives back any text, number and order of keys exactly'({ mine, theirs }) {
    const odd = note({ z: 1e21, a: [0.1, null, 2 ** 53 - 1], '\0': {} })
    const texts = AWKWARD.map((text) => messageEvent(userMessage(text)))
    const events = await store(mine, batch(0, [...texts, odd, note('x'.repeat(5_000_000)), note(null)]))
    assert.ok(JSON.stringify(await read(theirs)) === JSON.stringify(events), 'the events came back changed')
  },

  async 'stores nothing of a batch that overlaps the log or leaves a gap'({ mine, theirs }) {
    const events = await store(mine, batch(0, many(3, chunk)))
    for (const first of [0, 1, 2, 4]) assert.equal(await theirs.append(batch(first, many(3, note))), 'conflict')
    assert.deepEqual(await read(theirs), events)
  },

  async 'lets exactly one of several writers at one head win'({ mine, theirs }) {
    for (let first = 0; first < 20; first += 2) {
      const rivals = many(6, (writer) => batch(first, [note(writer), note(writer)]))
      const outcomes = await Promise.all(rivals.map((rival, index) => (index % 2 ? mine : theirs).append(rival)))
      const winners = rivals.filter((_, index) => outcomes[index] === 'appended').map(({ events }) => events)
      assert.deepEqual(winners, [await read(mine, { from: first })])
    }
  },

  async 'recognises a batch that is sent again, at once or much later, by its id alone'({ mine, theirs }) {
    const first = batch(0, [note('once'), chunk(0), chunk(1)])
    await Promise.all([store(mine, first), store(theirs, first)])
    const later = await store(theirs, batch(3, [note('later')]))
    await store(mine, first)
    assert.equal(await mine.append({ ...first, id: randomUUID() }), 'conflict')
    assert.deepEqual(await read(mine), [...first.events, ...later])
  },

  async 'reads any range, also from and to the middle of a run of chunks'({ mine, theirs }) {
    const events = await store(mine, batch(0, [note(0), ...many(1500, chunk), note(1), ...many(3, chunk)]))
    for (const from of [0, 1, 2, 512, 513, 1024, 1500, 1501, 1503, 1504, 1505, 9999]) {
      assert.deepEqual(await read(theirs, { from }), events.slice(from))
      for (const to of [from - 1, from, from + 700]) {
        assert.deepEqual(await read(theirs, { from, to }), events.slice(from, to + 1))
      }
    }
  },

  async 'reads a long log in pages'({ mine }) {
    const events = await store(mine, batch(0, many(12_000, note)))
    const pages = await all(mine.read())
    assert.ok(pages.length > 1, 'it came as one page')
    assert.deepEqual(pages.flat(), events)
  },

  async 'gets events by seq, each once and in order, and leaves out those that do not exist'({ mine, theirs }) {
    const events = await store(mine, batch(0, [note(0), ...many(5, chunk), note(1)]))
    assert.deepEqual(await theirs.get([6, 3, 99, 0, 3, 2, -1]), [events[0], events[2], events[3], events[6]])
    assert.deepEqual(await theirs.get([]), [])
  },

  async 'takes and releases the lease with the batch that opens and closes a bracket'({ log, id, mine, theirs }) {
    const locks = async (): Promise<unknown[]> => (await all(log.locked())).filter(({ session }) => session === id)
    const opening = batch(0, [start('a')])
    await store(mine, opening)
    await store(theirs, batch(1, [note('meanwhile')], 0))
    assert.equal(await theirs.append(batch(1, [end('a')])), 'conflict')
    assert.deepEqual(await theirs.lease(), { compaction: 'a', live: true })
    await store(mine, batch(2, [end('a'), start('b\0')]))
    assert.deepEqual(await locks(), [{ session: id, compaction: 'b\0', live: true }])
    await store(mine, batch(4, [end('b\0'), start('c'), end('c')]))
    await store(mine, opening)
    assert.equal(await theirs.lease(), undefined)
    assert.deepEqual(await locks(), [])
  },

  async 'lets a lease run out, and renews it only for its holder'({ mine, theirs }) {
    await store(mine, batch(0, [start('a')], 20))
    await eventually('the lease ran out', async () => (await theirs.lease())?.live === false)
    assert.equal(await mine.renew('b', MINUTE), false)
    assert.deepEqual(await theirs.lease(), { compaction: 'a', live: false })
    assert.equal(await mine.renew('a', MINUTE), true)
    assert.deepEqual(await theirs.lease(), { compaction: 'a', live: true })
    await store(theirs, batch(1, [end('a')]))
    assert.equal(await mine.renew('a', MINUTE), false)
  },

  async 'keeps the latest snapshot for each key'({ mine, theirs }) {
    assert.equal(await mine.loadSnapshot('a'), undefined)
    await mine.saveSnapshot('a', 5, 'old')
    await mine.saveSnapshot('a', 9, 'damaged')
    await mine.saveSnapshot('a', 9, 'new')
    await theirs.saveSnapshot('a', 7, 'late')
    await theirs.saveSnapshot('b', 1, 'other')
    assert.deepEqual([await theirs.loadSnapshot('a'), await mine.loadSnapshot('b')], ['new', 'other'])
  },

  async 'if it can rewrite, does so only at the head, and then keeps no snapshot from before'({ mine, theirs }) {
    if (!mine.rewrite) return
    await store(mine, batch(0, [note('old'), chunk(1), chunk(2), start('a')]))
    await theirs.saveSnapshot('a', 3, 'old')
    const events = [...batch(0, [note('new')]).events, ...batch(2, [chunk(0)]).events]
    const [stale, current] = [batch(3, [note(3)]), batch(4, [end('a'), note(5)])]
    assert.equal(await mine.rewrite({ events, labels: {}, batch: stale }), 'conflict')
    assert.equal((await theirs.get([0]))[0]?.data, 'old')
    for (const _ of ['first', 'again'])
      assert.equal(await mine.rewrite({ events, labels: {}, batch: current }), 'appended')
    await theirs.saveSnapshot('b', 3, 'late')
    const { events: expected } = batch(0, [note('new'), chunk(1), chunk(0), start('a'), end('a'), note(5)])
    assert.deepEqual((await all(theirs.read())).flat(), expected)
    const left = [await theirs.lease(), await theirs.loadSnapshot('a'), await theirs.loadSnapshot('b')]
    assert.deepEqual(left, [undefined, undefined, undefined])
  },

  async 'tells a follower of every append, and of the deletion'({ log, id, mine, theirs }) {
    let signals = 0
    const subscription = theirs.changes$.subscribe(() => signals++)
    try {
      const changes = many(3, (seq) => (): Promise<unknown> => store(mine, batch(seq, [note(seq)])))
      for (const change of [...changes, () => log.delete(id)]) {
        const before = signals
        await change()
        await eventually('changes$ emitted', () => signals > before)
      }
    } finally {
      subscription.unsubscribe()
    }
  },

  async 'lists each session once, with its head and times'({ log, id, mine }) {
    const listed = async () => (await all(log.list())).filter((info) => info.id === id)
    const [empty] = await listed()
    // A log with no catalogue may have been written for format 1, and need not know of another.
    assert.deepEqual([empty?.head, empty?.format], [-1, log.catalogue || empty?.format !== 1 ? FORMAT_VERSION : 1])
    await sleep(20)
    await store(mine, batch(0, many(3, chunk)))
    const [grown, ...others] = await listed()
    assert.deepEqual([grown?.head, grown?.createdAt, others], [2, empty?.createdAt, []])
    assert.ok(grown && grown.updatedAt > grown.createdAt, 'updatedAt did not move')
  },

  async 'erases a whole session, and no handle on it reaches the next of that id'({ log, id, mine, theirs }) {
    const kept = await store(await log.open(`${id}-kept`), batch(0, [note('kept')]))
    const old = batch(0, [start('a')])
    await store(mine, old)
    await mine.saveSnapshot('key', 0, 'old')
    assert.deepEqual([await log.delete(id), await log.delete(id), await log.find(id)], [true, false, undefined])
    const next = await log.open(id)
    await theirs.saveSnapshot('key', 1, 'stale').catch(() => undefined)
    for (const use of [() => theirs.append(old), () => read(theirs), () => theirs.get([0])]) {
      await assert.rejects(use, { code: 'session-deleted' })
    }
    assert.deepEqual([await read(next), await next.lease(), await next.loadSnapshot('key')], [[], undefined, undefined])
    assert.deepEqual(await read(await log.open(`${id}-kept`)), kept)
  },

  async 'erases by age only what has been idle for that long'({ log, id, mine }) {
    await store(mine, batch(0, [note(0)]))
    assert.equal(await log.delete(id, { idleMs: MINUTE }), false)
    await eventually('it was idle', () => log.delete(id, { idleMs: 20 }))
  },

  async 'does nothing for a signal that has aborted'({ log, id, mine }) {
    const reason = new Error('stop')
    const options = { signal: AbortSignal.abort(reason) }
    const uses: (() => Promise<unknown>)[] = [
      () => mine.append(batch(0, [note(0)]), options),
      () => read(mine, options),
      () => mine.get([0], options),
      () => log.open(`${id}-other`, options),
      () => log.delete(id, options),
      () => all(log.list(options)),
    ]
    for (const use of uses) await assert.rejects(use, reason)
    assert.deepEqual([await read(mine), await log.find(`${id}-other`)], [[], undefined])
  },
}

/** Declares the tests that every {@link EventLog} must pass. */
export function describeLog(name: string, suite: LogSuite): void {
  suite.describe(name, () => {
    for (const [title, run] of Object.entries(CASES)) {
      suite.it(title, async () => {
        const id = `conformance-${randomUUID()}`
        const log = await suite.log()
        const peer = (await suite.peer?.()) ?? log
        await run({ log, id, mine: await log.open(id), theirs: await peer.open(id) })
      })
    }
  })
}
