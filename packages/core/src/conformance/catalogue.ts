import assert from 'node:assert/strict'
import { randomUUID } from 'node:crypto'
import { sleep } from '../base/waiting.js'
import { type Catalogue, type CatalogueQuery, catalogueOf, type Entry, type ForkSource } from '../log/catalogue.js'
import type { EventLog } from '../log/log.js'
import { sessionKey } from '../model/names.js'
import { batch, chunk, eventually, type LogSuite, MINUTE, many, note, read, store } from './log.js'

/** A tenant that no other case uses. `mine` writes, and `theirs` reads, as another worker would. */
class Subject {
  readonly tenant = `conformance-${randomUUID()}`
  readonly mine: Catalogue
  readonly theirs: Catalogue

  constructor(
    readonly log: EventLog,
    peer: EventLog,
  ) {
    this.mine = catalogueOf(log, 'these tests')
    this.theirs = catalogueOf(peer, 'these tests')
  }

  key(id: string): string {
    return sessionKey({ id, tenant: this.tenant })
  }

  /** Creates the sessions in turn, far enough apart for a clock that counts in milliseconds. */
  async create(entries: Record<string, Partial<Entry>>): Promise<void> {
    for (const [id, entry] of Object.entries(entries)) {
      await this.mine.open(this.key(id), { labels: {}, ...entry })
      await sleep(3)
    }
  }

  page(query: Partial<CatalogueQuery> = {}) {
    return this.theirs.list({ tenant: this.tenant, limit: 100, ...query })
  }

  async ids(query: Partial<CatalogueQuery> = {}): Promise<string[]> {
    return (await this.page(query)).sessions.map(({ id }) => id)
  }

  async info(id: string) {
    return (await this.page({ id })).sessions[0]
  }

  async source(id: string): Promise<ForkSource> {
    const { createdAt = 0, head = -1 } = (await this.info(id)) ?? {}
    return { key: this.key(id), createdAt, head }
  }
}

const forkEntry = (at: number): Entry => ({ labels: { user: 'ann' }, parent: { id: 'a', relation: 'fork', at } })

const CASES: Record<string, (subject: Subject) => Promise<void>> = {
  async 'holds every session of the log, with its tenant, and forgets one that is erased'(subject) {
    const { log, tenant } = subject
    await store(await log.open(subject.key('a')), batch(0, many(3, chunk)))
    await log.open(tenant)
    const [own, nobodys] = [await subject.info('a'), (await subject.page({ tenant: null, id: tenant })).sessions[0]]
    assert.deepEqual([own?.tenant, own?.head, own?.labels, own?.parent], [tenant, 2, {}, undefined])
    assert.deepEqual([nobodys?.id, nobodys?.tenant], [tenant, undefined])
    await subject.mine.label(subject.key('a'), { user: 'ann' })
    await log.delete(subject.key('a'))
    assert.deepEqual([await subject.ids(), await subject.mine.label(subject.key('a'), { user: 'x' })], [[], false])
    await log.open(subject.key('a'))
    assert.deepEqual((await subject.info('a'))?.labels, {})
  },

  async 'keeps apart tenants that differ only in case, form or spacing, and takes none for a pattern'(subject) {
    const tenants = ['', 'a', 'A', 'a ', '\u00e9', 'e\u0301', '%', '_', "'; --"].map((tail) => subject.tenant + tail)
    const id = randomUUID()
    for (const tenant of tenants) await subject.mine.open(sessionKey({ id, tenant }), { labels: { user: 'ann' } })
    for (const tenant of tenants) {
      for (const query of [{}, { id }, { prefix: id[0] }, { labels: { user: 'ann' } }]) {
        const found = (await subject.page({ ...query, tenant })).sessions.map((info) => info.tenant)
        assert.deepEqual(found, [tenant])
      }
    }
    assert.equal((await subject.ids({ tenant: undefined, id })).length, tenants.length)
    assert.deepEqual(await subject.ids({ tenant: null, id }), [])
  },

  async 'gives a new session its entry, and leaves that of one which exists'(subject) {
    const first: Entry = { labels: { user: 'ann' }, parent: { id: 'root', relation: 'link' } }
    await subject.create({ a: first })
    await subject.create({ a: { labels: { user: 'bob', plan: 'free' }, parent: { id: 'x', relation: 'sub-agent' } } })
    const { labels, parent } = (await subject.info('a')) ?? {}
    assert.deepEqual({ labels, parent }, first)
  },

  async 'stores the longest names and labels exactly'({ mine, theirs }) {
    const text = (length: number): string =>
      many(length, () => String.fromCharCode(0x4e00 + Math.random() * 2e4)).join('')
    const [tenant, id] = [text(128), text(256)]
    const labels = {
      [`k${randomUUID()}${randomUUID()}`.slice(0, 64)]: text(256),
      constructor: '',
      odd: `'"{a,b}\\ NULL 🎉`,
    }
    await mine.open(sessionKey({ id, tenant }), { labels, parent: { id: text(256), relation: 'link' } })
    const [info] = (await theirs.list({ tenant, labels, limit: 1 })).sessions
    assert.deepEqual([info?.id, info?.labels], [id, labels])
  },

  async 'changes only the labels that are named, so that workers do not undo each other'(subject) {
    await subject.create({ a: { labels: { user: 'ann', plan: 'free', old: 'x' } } })
    const key = subject.key('a')
    await Promise.all([subject.mine.label(key, { plan: 'paid', old: null }), subject.theirs.label(key, { title: 'T' })])
    assert.deepEqual((await subject.info('a'))?.labels, { user: 'ann', plan: 'paid', title: 'T' })
    assert.deepEqual(await subject.ids({ labels: { plan: 'free' } }), [])
  },

  async 'lists the sessions that meet every condition, the newest first'(subject) {
    await subject.create({
      'a%1': { labels: { user: 'ann', plan: 'free' } },
      a_2: { labels: { user: 'ann' }, parent: { id: 'a%1', relation: 'link' } },
      'a\\3': { labels: { user: 'Ann', plan: 'free' } },
    })
    assert.deepEqual(await subject.ids(), ['a\\3', 'a_2', 'a%1'])
    assert.deepEqual(await subject.ids({ labels: { user: 'ann' } }), ['a_2', 'a%1'])
    assert.deepEqual(await subject.ids({ labels: { user: 'ann', plan: 'free' } }), ['a%1'])
    assert.deepEqual(await subject.ids({ parent: 'a%1' }), ['a_2'])
    for (const id of await subject.ids()) assert.deepEqual(await subject.ids({ prefix: id.slice(0, 2) }), [id])
    assert.deepEqual(await subject.ids({ prefix: 'a_', labels: { plan: 'free' } }), [])
    assert.deepEqual(await subject.ids({ idleMs: MINUTE }), [])
    await eventually('all were idle', async () => (await subject.ids({ idleMs: 20 })).length === 3)
  },

  async 'pages with a cursor that repeats and skips nothing while others write'(subject) {
    const labels = { user: 'ann' }
    const ids = many(12, (index) => `old${index}`)
    // Some of them are created at the same moment.
    await Promise.all(ids.map((id) => subject.mine.open(subject.key(id), { labels })))
    await sleep(3)
    const [expected, seen]: [string[], string[]] = [await subject.ids(), []]
    let cursor: string | undefined
    do {
      const page = await subject.page({ labels, limit: 3, cursor })
      assert.equal(page.sessions.length, 3)
      seen.push(...page.sessions.map(({ id }) => id))
      cursor = page.cursor
      await subject.mine.open(subject.key(`new${seen.length}`), { labels })
      await (await subject.log.open(subject.key(expected.at(-1) ?? ''))).append(batch(seen.length / 3 - 1, [note(0)]))
      await subject.log.delete(subject.key(seen.at(-1) ?? ''))
    } while (cursor !== undefined)
    assert.deepEqual([seen, seen.length], [expected, ids.length])
    await assert.rejects(subject.page({ cursor: 'not a cursor' }), { code: 'bad-options' })
  },

  async 'forks at any event, also inside a run of chunks, into a session that outlives its source'(subject) {
    const events = await store(
      await subject.log.open(subject.key('a')),
      batch(0, [note(0), ...many(600, chunk), note(1)]),
    )
    const forks = [-1, 0, 1, 300, 512, 600, 601].map((at) => ({ at, own: batch(at + 1, [note('own')]) }))
    for (const { at, own } of forks)
      assert.equal(
        await subject.mine.fork(subject.key(`f${at}`), forkEntry(at), await subject.source('a'), own),
        'forked',
      )
    await subject.log.delete(subject.key('a'))
    for (const { at, own } of forks) {
      const fork = await subject.log.open(subject.key(`f${at}`))
      const later = await store(fork, batch(at + 2, [note('later')]))
      assert.deepEqual(await read(fork), [...events.slice(0, at + 1), ...own.events, ...later])
      const { labels, parent } = (await subject.info(`f${at}`)) ?? {}
      assert.deepEqual({ labels, parent }, forkEntry(at))
    }
  },

  async 'lets one fork take a key, recognises it when it is sent again, and gives it no lease'(subject) {
    const start = { type: 'compaction/start', data: { id: 'c', trigger: 'manual', owner: 'test' } }
    await store(await subject.log.open(subject.key('a')), batch(0, [start]))
    const source = await subject.source('a')
    const rivals = many(4, (writer) => batch(1, [note(writer)]))
    const fork = (index: number) =>
      (index % 2 ? subject.mine : subject.theirs).fork(
        subject.key('b'),
        forkEntry(0),
        source,
        rivals[index] ?? batch(1, []),
      )
    const outcomes = await Promise.all(many(4, fork))
    assert.deepEqual(outcomes.toSorted(), ['forked', 'taken', 'taken', 'taken'])
    assert.equal(await fork(outcomes.indexOf('forked')), 'forked')
    assert.equal(await (await subject.log.open(subject.key('b'))).lease(), undefined)
  },

  async 'forks a source that has grown, and nothing of one that was erased'(subject) {
    const parent = await subject.log.open(subject.key('a'))
    await store(parent, batch(0, [note('old')]))
    const source = await subject.source('a')
    const fork = (id: string) => subject.mine.fork(subject.key(id), forkEntry(0), source, batch(1, [note('own')]))
    await store(parent, batch(1, [note('later')]))
    assert.equal(await fork('b'), 'forked')
    await subject.log.delete(subject.key('a'))
    assert.equal(await fork('c'), 'stale')
    await sleep(3)
    await store(await subject.log.open(subject.key('a')), batch(0, [note('new')]))
    assert.deepEqual([await fork('c'), await subject.info('c')], ['stale', undefined])
  },
}

/** Declares the tests that a log with a {@link Catalogue} must pass, beside those of `describeLog`. */
export function describeCatalogue(name: string, suite: LogSuite): void {
  suite.describe(name, () => {
    for (const [title, run] of Object.entries(CASES)) {
      suite.it(title, async () => {
        const log = await suite.log()
        await run(new Subject(log, (await suite.peer?.()) ?? log))
      })
    }
  })
}
