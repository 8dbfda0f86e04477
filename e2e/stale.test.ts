import { createReadStream } from 'node:fs'
import { describe, expect, it } from 'vitest'
import { assistantMessage, textOf, toolCalls } from '#core'
import { findSuperseded } from '#effects'
import { readTranscript } from '#formats'
import { StaleContext } from '#tools'
import { history, prose } from '../packages/core/src/conformance/history.js'
import { foldback } from './support/cli.js'
import { corpusFiles, hasCorpus } from './support/corpus.js'
import { rig } from './support/engine-rig.js'
import { lostLines } from './support/lost-lines.js'
import { eventsOf, worker } from './support/workers.js'

describe.skipIf(!hasCorpus)('in real transcripts', () => {
  it.for(['claude-code', 'codex', 'pi', 'openai-chat'])(
    'no line is lost with the results that are safe to drop, and some are with the others: %s',
    async (format) => {
      const ctx = await worker()
      const lost = { safe: [], outdated: 0, dropped: 0 }
      for (const { file, path } of corpusFiles(format)) {
        const session = await ctx.sessions.open(file)
        await session.import(await readTranscript(createReadStream(path)))
        const found = findSuperseded(await eventsOf(session))
        const messages = await session.originals()
        const safe = new Set(found.filter(({ safeToDrop }) => safeToDrop).map(({ stale }) => stale.message))
        lost.safe.push(...lostLines(messages, safe))
        lost.outdated ||= lostLines(messages, new Set(found.map(({ stale }) => stale.message))).length
        lost.dropped += safe.size
      }
      expect(lost.safe).toEqual([])
      expect(lost.outdated).toBeGreaterThan(0)
      expect(lost.dropped).toBeGreaterThan(0)
    },
  )
})

const SECRET = prose(120, 'content')
const work = () =>
  history()
    .user('Go.')
    .calls(['read', { path: 'a' }], ['read', { path: 'b' }])
    .results(SECRET, SECRET + SECRET)
    .calls(['read', { path: 'a' }], ['edit', { path: 'b', oldText: 'x', newText: 'y' }])
    .results(SECRET)

describe('stale_context', () => {
  async function ask(input: string) {
    const { ctx, session } = await rig({ messages: work().messages })
    await ctx.plugin(StaleContext)
    const [call] = toolCalls(
      assistantMessage([{ type: 'tool-call', id: 'c', name: 'stale_context', arguments: input }]),
    )
    const { head } = session.state
    const result = await ctx.tools.run(session, call)
    expect(session.state.head).toBe(head)
    return result
  }

  it('gives refs and sizes, largest first, and no content', async () => {
    const text = textOf(await ask(''))
    expect(text).not.toContain('content:1')
    expect(JSON.parse(text)).toMatchObject({
      outdated: { results: 2 },
      safeToDrop: { results: 1 },
      largest: [
        { staleCallId: 'call_2', freshCallId: 'call_4', reason: 'edited', safeToDrop: false },
        { staleCallId: 'call_1', reason: 're-read', safeToDrop: true, ref: expect.stringMatching(/^3-/) },
      ],
    })
  })

  it('lists only what is asked for', async () => {
    expect(JSON.parse(textOf(await ask('{"safeOnly":true}'))).largest).toMatchObject([{ subject: 'a' }])
    expect(JSON.parse(textOf(await ask('{"limit":1}'))).largest).toMatchObject([{ subject: 'b' }])
  })

  it.each(['{"limit":0}', '{"path":"a"}', '{'])('answers the arguments %s with an error result', async (input) => {
    expect(await ask(input)).toMatchObject({
      isError: true,
      blocks: [{ text: expect.stringContaining('Bad arguments') }],
    })
  })
})

describe.concurrent('foldback stale', () => {
  const turn = (id: string, name: string, input: object) => [
    { role: 'assistant', tool_calls: [{ id, type: 'function', function: { name, arguments: JSON.stringify(input) } }] },
    { role: 'tool', tool_call_id: id, content: SECRET },
  ]
  const input = JSON.stringify([
    { role: 'user', content: 'Go.' },
    ...['a', 'b'].flatMap((id) => turn(id, 'bash', { command: 'make \u001b[2J' })),
    ...['c', 'd'].flatMap((id) => turn(id, 'peek', { file: 'x' })),
  ])

  it('prints a table that a terminal cannot obey, and the totals', async () => {
    const { stdout, stderr } = await foldback(['stale', '-'], { input })
    expect(stdout).toMatch(/^STALE .*\n.* re-run +yes +bash +make \\u001b\[2J\n$/)
    expect(stderr).toMatch(/^Outdated: 1 result .* Safe to drop: 1 result/)
  })

  it('prints JSON rows, also for a tool that a flag describes', async () => {
    const { stdout } = await foldback(['stale', '-', '--json', '--tool', 'peek=read:file'], { input })
    expect(JSON.parse(stdout)).toMatchObject([
      { staleCallId: 'a', freshCallId: 'b', reason: 're-run', tokens: expect.any(Number), safeToDrop: true },
      { staleCallId: 'c', freshCallId: 'd', reason: 're-read', onSurface: true },
    ])
  })

  it('refuses a description of a tool that it cannot read', async () => {
    const outcome = await foldback(['stale', '-', '--tool', 'peek=looks'], { input })
    expect(outcome).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining('NAME=DOES') })
  })
})
