// Tenants with look-alike names use the same ids and labels at random. Whatever one of them writes holds its own mark,
// and nothing that any call gives it, or sends to its model, may hold another's.

import { createFoldback, sumUsage } from 'foldback'
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest'
import { assistantMessage, type Context, FoldbackError, prepareHosted, refOf, userMessage, withCaller } from '#core'
import { openaiChat } from '#formats'
import { prose } from '../packages/core/src/conformance/history.js'
import { type Random, seeded } from './crash/agent.js'
import { freshDb, noServer } from './support/postgres.js'

const RUNS = Number(process.env.FOLDBACK_PROPERTY_RUNS ?? 3)
const TENANTS = [undefined, 'a', 'A', 'a/b', 'a%', 'ab']
const IDS = ['chat', 'chat', 'chat', 'b/chat', 'a/b/chat', 'bchat']
const HOSTILE = ['a\u001fchat', '\u001fchat', 'a\0chat', '%', '_hat', '../a/chat', "' or 1=1 --", '', 'x'.repeat(257)]
const HEADER = { model: 'gpt-5', window: 4000 }
const markOf = (tenant) => `mark${TENANTS.indexOf(tenant)}z`

async function all(items) {
  const found = []
  for await (const item of items) found.push(item)
  return found
}

/** Each move gives what its caller got to see. `known` holds the refs, cursors and ids that any tenant has been given. */
function movesOf(ctx: Context, random: Random, known: Record<'refs' | 'cursors' | 'ids', string[]>) {
  const pick = (items) => items[Math.floor(random() * items.length)]
  const { sessions, tools } = ctx
  const mark = markOf(ctx.tenant)
  const id = () => pick(pick([IDS, IDS, IDS, IDS, HOSTILE, known.ids]))
  const labels = () => ({ user: pick(['ann', 'bob']), mark })
  const selection = () =>
    pick([
      {},
      { prefix: id().slice(0, 2) },
      { parent: id() },
      { labels: { user: 'ann' } },
      { labels: { mark: markOf(pick(TENANTS)) } },
    ])
  const said = () => userMessage(`${mark} ${pick(['hello', 'title'])} ${prose(150)}`)
  const call = () => {
    const input = pick([{ pattern: 'mark\\dz' }, { ref: pick(known.refs) }, {}])
    return { type: 'tool-call' as const, id: 'c', name: 'retrieve_context', arguments: JSON.stringify(input) }
  }
  const onSession = (use) => async () => use(await sessions.get(id()))
  const moves = {
    async write() {
      const session = await sessions.open(id(), HEADER, { labels: labels(), parent: pick([undefined, id()]) })
      await session.append([said(), assistantMessage(mark), said()])
      known.refs.push(...session.state.nodes.slice(-3).map(refOf))
      return session.prepare(openaiChat)
    },
    async host() {
      const options = { codec: openaiChat, header: HEADER, onMismatch: 'link' as const, labels: labels() }
      const { session, request, record } = await prepareHosted(ctx, id(), [said()], (state) => state, options)
      known.ids.push(session.id)
      return [request, await record(assistantMessage(mark))]
    },
    orphan: onSession((session) =>
      session.transact(({ bracket }) =>
        bracket ? [] : [{ type: 'compaction/start', data: { id: mark, trigger: 'manual', owner: mark } }],
      ),
    ),
    compact: onSession(async (session) => [await ctx.compaction.compactNow(session), session.state]),
    preview: onSession((session) => ctx.previews.create(session)),
    read: onSession(async (session) => [await session.history(), await session.replay(openaiChat)]),
    retrieve: onSession((session) => tools.run(session, call())),
    hostsTool: () => withCaller(sessions, id(), call(), (session) => tools.run(session, call()), {}),
    fork: async () => (await sessions.fork(id(), id())).state,
    info: () => sessions.info(id()),
    label: () => sessions.label(id(), labels()),
    list: () => all(sessions.list(selection())),
    async page() {
      const page = await sessions.page({ ...selection(), limit: 1, cursor: pick([undefined, pick(known.cursors)]) })
      if (page.cursor) known.cursors.push(page.cursor)
      return page
    },
    recover: () => sessions.recover({ ...selection(), everyTenant: false }),
    usage: () => sumUsage(ctx, { by: { label: 'mark' } }),
    erase: () => (random() < 0.7 ? sessions.delete(id()) : sessions.deleteAll(selection())),
  }
  // Outside a scope these are the operator's, and do reach every tenant.
  const scoped = {
    log: async () => [await all(ctx.log.list()), await all(ctx.log.locked())],
    events: async () => all((await ctx.log.find(id()))?.read() ?? []),
    eraseInLog: () => ctx.log.delete(pick([...HOSTILE, id()])),
    redact: () => sessions.redact(`${markOf(pick(TENANTS))} hello`, { all: true, dryRun: true }),
    widen: () => sessions.page({ everyTenant: true }),
  }
  return Object.entries({ ...moves, write2: moves.write, write3: moves.write, ...(ctx.tenant !== undefined && scoped) })
}

let url: string
beforeAll(async () => {
  url = await freshDb()
})

describe.each(['memory', 'postgres'])('in %s', (kind) => {
  const seeds = Array.from({ length: kind === 'memory' ? RUNS : Math.ceil(RUNS / 3) }, (_, seed) => seed + 1)

  it.each(seeds)("no call through a tenant's scope gives or changes another's data (seed %i)", async (seed) => {
    const db = kind === 'memory' ? kind : { ...(noServer ? { folder: url } : { url }), schema: `s${seed}` }
    const summarizer = {
      name: 'echo',
      summarize: async ({ nodes }) => ({ text: `${JSON.stringify(nodes).match(/mark\dz/g)}` }),
    }
    const meter = { counter: (text) => text.length / 4 }
    const root = await createFoldback({
      db,
      meter,
      retrieval: true,
      engine: { summarizer, draftAhead: false },
      maxIdleSessions: 6,
    })
    onTestFinished(() => root.dispose())
    const [random, known, worked] = [seeded(seed), { refs: ['0-00000'], cursors: [], ids: ['chat'] }, new Set()]
    const others = async (tenant) =>
      (await all(root.sessions.list({ everyTenant: true }))).filter((info) => info.tenant !== tenant)

    for (let turn = 0; turn < 300; turn++) {
      const tenant = TENANTS[Math.floor(random() * TENANTS.length)]
      const moves = movesOf(tenant === undefined ? root : root.forTenant(tenant), random, known)
      const [name, move] = moves[Math.floor(random() * moves.length)]
      const before = await others(tenant)
      const seen = await move().then(
        (result) => worked.add(name) && JSON.stringify(result ?? null),
        (error) => (error instanceof FoldbackError ? error.message : Promise.reject(error)),
      )
      const marks = new Set([markOf(tenant), ...(seen.match(/mark\dz/g) ?? [])])
      const tenants = new Set([tenant, ...[...seen.matchAll(/"tenant":"(.*?)"/g)].map(([, each]) => each)])
      expect({ name, marks, tenants }).toEqual({ name, marks: new Set([markOf(tenant)]), tenants: new Set([tenant]) })
      expect(await others(tenant), name).toEqual(before)
    }
    expect(worked.size).toBeGreaterThan(18)
  })
})
