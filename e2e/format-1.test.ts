// The fixtures were written by the first release. They are never made anew: every later release must open them.
import { createReadStream, readFileSync } from 'node:fs'
import { createFoldback, openaiChat, RetrieveContext, readTranscript, textOf, userMessage, verifyLog } from 'foldback'
import { describe, expect, it, onTestFinished } from 'vitest'
import { freshDb, noServer, skipIf } from './support/postgres.js'
import { query } from './support/postgres-cluster.js'
import { violations } from './support/validate.js'
import { eventsOf } from './support/workers.js'

const fixture = (name) => new URL(`./fixtures/format-1/${name}`, import.meta.url)
const EVENTS = readFileSync(fixture('log.jsonl'), 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line))
const seqsOf = ({ state }) => state.nodes.map(({ seq }) => seq)

async function opened(db) {
  const ctx = await createFoldback({ db })
  onTestFinished(() => ctx.dispose())
  await ctx.plugin(RetrieveContext)
  return ctx
}

/** The session ends in a compaction that was killed after its summary. */
async function expectWhole(ctx) {
  const session = await ctx.sessions.get('format-1')
  expect(await eventsOf(session)).toEqual(EVENTS)
  expect(await verifyLog(session.log)).toMatchObject({ ok: true, events: 298 })
  expect(seqsOf(session)).toEqual([1, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 19, 27, 31, 35, 36, 37, 38])
  const originals = await session.originals()
  expect([originals.length, textOf(originals[0])]).toEqual([19, 'Never commit. NUL \0, lone \ud800, 日本語 🎉'])

  expect(await ctx.sessions.recover()).toMatchObject([{ session: 'format-1', outcome: 'committed' }])
  expect(seqsOf(session)).toEqual([1, 298, 38])
  const retrieve = async (ref) =>
    textOf(
      await ctx.tools.run(session, {
        type: 'tool-call',
        id: 'a',
        name: 'retrieve_context',
        arguments: JSON.stringify({ ref }),
      }),
    )
  expect(await retrieve(EVENTS[19].data.blocks[0].metadata.offloaded.ref)).toContain(textOf(EVENTS[16].data))
  expect(await retrieve(session.state.nodes[1].message.checkpoint.ref)).toContain(textOf(EVENTS[4].data))

  await session.undo()
  await session.append(userMessage('Go on.'))
  expect(violations('openai-chat', (await session.prepare(openaiChat)).body)).toEqual([])
}

it('the fixtures of format 1 use every type of event', () => {
  expect([...new Set(EVENTS.map(({ type }) => type))].sort()).toEqual([
    ...['assistant/chunk', 'assistant/message'],
    ...['compaction/draft', 'compaction/end', 'compaction/prune', 'compaction/start', 'compaction/summary'],
    ...[
      'fixture/note',
      'request/header',
      'surface/drop-reasoning',
      'surface/pin',
      'surface/revert',
      'tool/result',
      'user/message',
    ],
  ])
})

it('a log export of format 1 opens whole, and the session goes on', async () => {
  const ctx = await opened('memory')
  await (await ctx.sessions.open('format-1')).import(await readTranscript(createReadStream(fixture('log.jsonl'))))
  await expectWhole(ctx)
})

describe('on a server', () => {
  skipIf(noServer)

  it('a database dump of format 1 opens whole, and the session goes on', async () => {
    const url = await freshDb()
    await query(url, readFileSync(fixture('dump.sql'), 'utf8'))
    await expectWhole(await opened(url))
  })
})
