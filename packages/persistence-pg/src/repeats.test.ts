import { randomBytes } from 'node:crypto'
import fc from 'fast-check'
import { beforeAll, describe, expect, it } from 'vitest'
import { offload, type Session, textOf, userMessage, verifyLog } from '#core'
import { Author } from '../../../bench/storage-agent.js'
import { freshDb, noServer, skipIf } from '../../../e2e/support/postgres.js'
import { query } from '../../../e2e/support/postgres-cluster.js'
import { workerOn } from '../../../e2e/support/postgres-log.js'
import { eventsOf } from '../../../e2e/support/workers.js'
import { history } from '../../core/src/conformance/history.js'
import { Blocks, repeatsIn, withoutRepeats, withRepeats } from './delta.js'

it('a text comes back exactly from what it does not repeat, which is well-formed', () => {
  const phrase = fc.string({ unit: fc.constantFrom('a', 'b', '😀', '😁', '𐐀', '🈀'), maxLength: 60, size: 'max' })
  const picks = fc.array(fc.nat(5), { maxLength: 30 })
  let saved = 0
  const property = fc.property(fc.array(phrase, { minLength: 6 }), picks, picks, (phrases, ...chosen) => {
    const [base, text] = chosen.map((list) => list.map((at) => phrases[at]).join(''))
    const bases = [{ seq: 7, text: base }, ...phrases.slice(0, 2).map((text, seq) => ({ seq, text }))]
    const body = withoutRepeats(text, repeatsIn(text, [new Blocks(bases), new Blocks([{ text }])]))
    saved += text.length - body.length
    expect(withRepeats(Buffer.from(body).toString(), (seq) => bases.find((each) => each.seq === seq)?.text)).toBe(text)
  })
  fc.assert(property, { seed: 1, numRuns: 500 })
  expect(saved).toBeGreaterThan(10_000)
})

describe('on Postgres', () => {
  skipIf(noServer)
  let url: string
  beforeAll(async () => {
    if (!noServer) url = await freshDb()
  })
  const author = new Author(1)
  const [rules, others] = [author.words(2000), author.words(2000)]
  const picture = { type: 'media', mediaType: 'image/png', data: randomBytes(30_000).toString('base64') }
  const open = async (id: string) => (await workerOn({ url })).sessions.open(id)
  const stored = async ({ id }: Session) =>
    Number((await query(url, `select sum(length(body)) from foldback.events where session = '${id}'`))[0].sum)

  it('a header is stored once, under a clock, across two branches, and by workers that come and go', async () => {
    let session = await open('headers')
    const written = []
    for (let call = 0; call < 40; call++) {
      if (call % 10 === 0) session = await open('headers')
      await session.setHeader({ system: `${call % 2 ? rules : others} It is ${call} o'clock.` })
      written.push(session.state.header)
    }
    expect(await stored(session)).toBeLessThan(1.3 * (rules + others).length)
    expect((await eventsOf(await open('headers'))).map(({ data }) => data)).toEqual(written)
    expect((await session.log.get([39]))[0].data).toEqual(written[39])
  })

  it('a picture is stored once, and a row that lost its base is reported as damaged', async () => {
    for (let turn = 0; turn < 4; turn++)
      await (await open('pictures')).append(userMessage([picture, picture].slice(0, 1 + (turn % 2))))
    const session = await open('pictures')
    expect(await stored(session)).toBeLessThan(1.1 * picture.data.length)
    expect((await session.originals()).flatMap(({ blocks }) => blocks)).toEqual(Array(6).fill(picture))
    await query(
      url,
      `begin; set local session_replication_role = replica;
      update foldback.events set body = '{}' where session = 'pictures' and last_seq = 0; commit`,
    )
    await expect(session.log.get([3])).rejects.toMatchObject({ code: 'invalid-event' })
  })

  it('a checkpoint is stored once, not in its draft, its summary and its replacement', async () => {
    const session = await open('checkpoints')
    await session.append([userMessage('Go.'), userMessage('On.')])
    const summary = { text: rules, summarizer: 'test' }
    await session.append({ type: 'compaction/draft', data: { ...summary, id: 'd', purpose: 'ahead', covers: [0] } })
    await session.compact({ trigger: 'manual', planned: session.state }, ({ ref }) => {
      const message = { ...userMessage(`Before: ${rules}`, 'checkpoint'), checkpoint: { ref, summary: rules } }
      return { code: 'test', reason: 'test', change: { checkpoint: { span: { start: 0, end: 0 }, message, summary } } }
    })
    expect(await stored(session)).toBeLessThan(1.2 * rules.length)
    expect((await open('checkpoints')).state.nodes).toEqual(session.state.nodes)
  })

  /** A session whose results are `texts`, after a pass by another worker that keeps most of each as an excerpt. */
  async function excerpted(id: string, texts: string[]): Promise<Session> {
    const steps = history().user('Go.')
    for (const text of texts) steps.calls('read').results(text)
    await (await open(id)).append(steps.messages)
    const session = await open(id)
    const { nodes } = session.state
    const prunes = nodes
      .filter(({ message }) => message.role === 'tool')
      .map((node) => ({
        origin: node.origin,
        strategy: 'x',
        message: offload(node, { text: { head: 0, tail: 8000 } }),
      }))
    const span = { start: 0, end: nodes.at(-1).seq, keep: nodes.slice(1).map(({ seq }) => seq) }
    const checkpoint = {
      span,
      message: userMessage('Before.', 'checkpoint'),
      summary: { text: '', summarizer: 'test' },
    }
    const change = { checkpoint, prunes }
    await session.compact({ trigger: 'manual', planned: session.state }, () => ({ code: 'x', reason: 'x', change }))
    expect(session.state.lastBracket).toMatchObject({ outcome: 'committed' })
    return session
  }

  it('an excerpt is not stored again beside its result, and a fork has it too', async () => {
    const session = await excerpted('excerpts', [rules, others])
    expect(await stored(session)).toBeLessThan(1.2 * (rules + others).length)
    const fork = await (await workerOn({ url })).sessions.fork('excerpts', 'fork')
    for (const other of [await open('excerpts'), await open(fork.id)]) {
      expect((await eventsOf(other)).slice(0, session.state.head + 1)).toEqual(await eventsOf(session))
      // This row repeats the summary, which repeats the result.
      const [excerpt] = await other.log.get([session.state.nodes.at(-1).seq])
      expect(textOf(excerpt.data)).toContain(others.slice(-7000))
    }
  })

  it('a redaction that moves the text of a result leaves its excerpt as it was', async () => {
    const key = 'tok_9fK2xQ7mLp4Zr8Vw'
    const { state } = await excerpted('moved', [`${key} ${rules}`])
    await (await workerOn({ url })).sessions.redact(key, { sessions: ['moved'] })
    const fresh = await open('moved')
    expect(fresh.state.nodes.at(-1).message).toEqual(state.nodes.at(-1).message)
    expect((await fresh.originals()).at(-1).blocks[0].text).toBe(`[redacted] ${rules}`)
  })

  it('rows that repeat a redacted one stay whole, and a warm worker repeats nothing that has gone', async () => {
    const key = 'tok_9fK2xQ7mLp4Zr8Vw'
    const session = await open('redacted')
    for (const start of [key, 'One', 'Two']) await session.setHeader({ system: `${start} ${rules}` })
    await (await workerOn({ url })).sessions.redact(key, { sessions: ['redacted'] })
    await session.setHeader({ system: `Three ${rules}` })
    const fresh = await open('redacted')
    expect((await eventsOf(fresh)).flatMap(({ data }) => data.system ?? [])).toEqual(
      ['[redacted]', 'One', 'Two', 'Three'].map((start) => `${start} ${rules}`),
    )
    expect(await stored(session)).toBeLessThan(1.2 * rules.length)
    expect(await verifyLog(fresh.log)).toMatchObject({ ok: true })
  })
})
