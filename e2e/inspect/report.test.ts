// What the page says of a session, with no browser.
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest'
import { assistantMessage, type Context, type Session, userMessage } from '#core'
import { createFoldback } from '#foldback'
import { openaiChat } from '#formats'
import { cacheUseAt } from '../../packages/cli/page/model/cache.js'
import { compare } from '../../packages/cli/page/model/compare.js'
import { sharesOf } from '../../packages/cli/page/model/filling.js'
import { sum } from '../../packages/cli/page/model/format.js'
import { byLineage } from '../../packages/cli/page/model/lineage.js'
import { causeOfLeaving, Search } from '../../packages/cli/page/model/search.js'
import { patternOf, shownText } from '../../packages/cli/page/model/text.js'
import { Timeline } from '../../packages/cli/page/model/timeline.js'
import { causeOf, costOf, missText, savingOf, titleOf } from '../../packages/cli/page/model/wording.js'
import { reportOf } from '../../packages/cli/src/inspect/replay.js'
import { history, prose } from '../../packages/core/src/conformance/history.js'
import { rig } from '../support/engine-rig.js'
import { ENGINE, play, story } from './story.js'

async function context() {
  const ctx = await createFoldback({ db: 'memory', engine: ENGINE })
  onTestFinished(() => ctx.dispose())
  return ctx
}

async function timelineOf(ctx, id = 'a') {
  return new Timeline(JSON.parse(JSON.stringify(await reportOf(ctx, id))))
}

/** The story, which no test changes. */
let told: { ctx: Context; session: Session; timeline: Timeline }
beforeAll(async () => {
  const ctx = await createFoldback({ db: 'memory', engine: ENGINE })
  told = { ctx, session: await story(ctx, 'a'), timeline: await timelineOf(ctx) }
})
afterAll(() => told.ctx.dispose())

const find = (timeline, query) => new Search(patternOf(query)).advance(timeline)
const whoHolds = (timeline, query) => find(timeline, query).map(({ versions }) => timeline.entry(versions[0]).who)

describe('a step', () => {
  it('is as large as the meter says, and its shares by tool add up to that', () => {
    const { ctx, session, timeline } = told
    expect(timeline.step(timeline.next).tokens).toBe(ctx.tokenMeter.measure(session.state))
    const step = timeline.step(5)
    const shares = sharesOf(timeline, step, timeline.messagesAt(5))
    expect(shares.slice(0, 2)).toMatchObject([
      { name: 'read', calls: 4 },
      { name: 'bash', calls: 1 },
    ])
    expect(sum(shares.map(({ tokens }) => tokens))).toBe(step.tokens)
  })

  it('lacks a message that arrived while its reply was being written', async () => {
    const ctx = await context()
    const session = await ctx.sessions.open('a', { window: 10_000 })
    await session.append(userMessage('Start.'))
    const { basis } = await session.prepare(openaiChat)
    await session.append(userMessage('One more thing.'))
    await session.appendReply(assistantMessage('Started.'), basis)
    expect(find(await timelineOf(ctx), 'one more')[0].runs).toEqual([{ first: 1, last: 1 }])
  })

  it('stands beside all that was appended before it, each message once and whole', () => {
    const { timeline } = told
    const pairings = compare(timeline, timeline.step(32), timeline.messagesAt(32))
    const theirs = pairings.flatMap((pairing) => pairing.theirs).map((id) => timeline.entry(id))
    expect([theirs.length, new Set(theirs.map(({ key }) => key)).size]).toEqual([3 + 65, 3 + 65])
    expect(theirs.filter(({ shortened, behind }) => shortened || behind)).toEqual([])
    expect(pairings.flatMap(({ ours }) => ours).slice(3)).toEqual(timeline.messagesAt(32))
  })
})

describe('the search', () => {
  it.each([
    ['the system prompt', 'LIGHTHOUSE', 'system'],
    ["a tool's name", 'bash', 'tool'],
    ["a tool's description", 'in a sandbox', 'tool'],
    ["a result, by its tool's name", 'bash', 'result'],
    ['a picture', 'picture', 'user'],
    ['a picture, by its type', 'image/png', 'user'],
    ['a phrase with spaces around it', ' swordfish ', 'result'],
    ['a phrase across a line break', 'word is swordfish', 'result'],
    ['a phrase in NFD', 'the café'.normalize('NFD'), 'user'],
    ['arguments as they read', 'env | grep "pass"', 'assistant'],
    ['arguments as they were sent', '{"command":"env', 'assistant'],
  ])('finds %s', (_, query, who) => {
    expect(whoHolds(told.timeline, query)).toContain(who)
  })

  it('gives the same hits if it stops on the way', () => {
    const search = new Search(patternOf('file'))
    expect(search.advance(told.timeline, -1)).toBeUndefined()
    search.advance(told.timeline, 0.05)
    expect(search.advance(told.timeline)).toEqual(find(told.timeline, 'file'))
  })

  it('finds a text in NFD by a query in NFC, and takes a query as text', async () => {
    const ctx = await context()
    await (await ctx.sessions.open('a')).append(userMessage('Việt (a+b)* [x'.normalize('NFD')))
    const timeline = await timelineOf(ctx)
    expect(['VIỆT', '(a+b)* [x', 'v.ệt', 'vie'].map((query) => find(timeline, query).length)).toEqual([1, 1, 0, 0])
  })

  it('blames one of two passes before a step for each text, and names the cut on arrival', async () => {
    const ctx = await context()
    const session = await ctx.sessions.open('a', { window: 10_000 })
    const start = history()
      .user('Go.')
      .calls('look')
      .results(`${prose(300)}\nan old remark\n${prose(300)}`)
    await play(
      session,
      start
        .reads(12, 200)
        .calls('dump')
        .results(`${prose(6000)}\nneedle\n${prose(6000)}`),
    )
    await session.prepare(openaiChat)
    await ctx.compaction.compactNow(session)
    const timeline = await timelineOf(ctx)
    const [[remark], [needle]] = [find(timeline, 'an old remark'), find(timeline, 'needle')]
    const [first, second] = timeline.step(timeline.next).changes
    expect([first.trigger, needle.runs, causeOfLeaving(timeline, needle)]).toEqual(['arrival', [], first])
    expect([remark.runs, causeOfLeaving(timeline, remark, remark.runs[0])]).toEqual([[{ first: 1, last: 13 }], second])
  })

  it('says that thinking left when it was dropped, and that an old system prompt did', async () => {
    const ctx = await context()
    const session = await ctx.sessions.open('a', { window: 10_000, system: 'Be brief.', boundThinking: true })
    const thought = [
      { type: 'reasoning', text: 'a private doubt', signature: 's' },
      { type: 'text', text: 'Yes.' },
    ] as const
    await play(session, history().user('One.').says(thought).user('Two.').says('Yes.').user('Three.'))
    await session.setHeader({ system: 'Be thorough.' })
    await play(session, history().says('Yes.'))
    const timeline = await timelineOf(ctx)
    const [[doubt], [brief]] = [find(timeline, 'private doubt'), find(timeline, 'be brief')]
    expect([doubt.runs, brief.runs]).toEqual([[{ first: 1, last: 1 }], [{ first: 0, last: 1 }]])
    expect(causeOfLeaving(timeline, doubt, doubt.runs[0]).kind).toBe('thinking')
  })
})

describe('a pass', () => {
  it('says why it ran, what it kept under which rule, and why the chart drops by less than it saved', () => {
    const { timeline } = told
    const pass = timeline.changes.find(({ summarizer }) => summarizer)
    expect(causeOf(pass)).toMatch(/^the request had grown to 6,\d{3} tokens, and the threshold is 6,000$/)
    expect(pass.kept.map(({ rule }) => rule)).toEqual(expect.arrayContaining(['live-request', 'recent']))
    expect(pass.kept.map(({ rule }) => rule)).not.toContain('unnamed')

    const after = timeline.stepAfter(pass)
    const [saved, , , drop, arrived] = savingOf(timeline, pass)
      .match(/\d[\d,]*/g)
      .map((text) => Number(text.replaceAll(',', '')))
    expect(drop).toBe(timeline.step(after - 1).tokens - timeline.step(after).tokens)
    expect([saved, arrived > 0]).toEqual([drop + arrived, true])
  })

  it('loses no cache if it only cuts a result on arrival', () => {
    const { timeline } = told
    const cut = timeline.changes.find(({ trigger }) => trigger === 'arrival')
    expect(costOf(timeline, cut)).toBe('It cost no call to a model, and nothing that was cached.')
  })

  it('counts a summary call that failed', async () => {
    const complete = () => Promise.reject(Object.assign(new Error('overloaded'), { status: 529 }))
    const { ctx, session } = await rig({ messages: history().user('Go.').reads(20, 300).messages, complete })
    await ctx.compaction.compactNow(session)
    const timeline = await timelineOf(ctx)
    expect([titleOf(timeline.changes[0]), timeline.report.totals.compactions]).toEqual(['Pass failed', 0])
    expect(costOf(timeline, timeline.changes[0])).toMatch(/^It cost 1 call to a model \(1 failed: 529\)/)
  })

  it.each([
    [{ input: 5000, output: 100 }, /\(5,000 tokens in and 100 out\).* earned back in \d+ steps\.$/],
    [undefined, /^It cost 1 call to a model, and nothing that was cached\.$/],
  ])('with a summary whose usage is %j, says what is known of its cost', async (usage, text) => {
    const complete = () => ({ ...assistantMessage('Twenty files were read.'), usage })
    const { ctx, session } = await rig({ messages: history().user('Go.').reads(20, 300).messages, complete })
    await ctx.compaction.compactNow(session)
    const timeline = await timelineOf(ctx)
    expect(costOf(timeline, { ...timeline.changes[0], rewritten: 0 })).toMatch(text)
  })

  it('saves nothing once it is undone, and the undo is no compaction', async () => {
    const ctx = await context()
    const session = await ctx.sessions.open('a', { window: 10_000 })
    await play(session, history().user('Go.').reads(12, 200))
    await ctx.compaction.compactNow(session)
    await session.undo()
    const timeline = await timelineOf(ctx)
    const [pass, undo] = timeline.changes
    expect([timeline.report.totals.compactions, titleOf(undo), undo.after]).toEqual([0, 'Undo', pass.before])
    expect(savingOf(timeline, pass)).toMatch(/^It took out .* but was undone before the next request\.$/)
    expect(costOf(timeline, pass)).toBe('It cost no call to a model, and nothing that was cached.')
  })
})

describe('the cache', () => {
  const usage = (input, cacheRead, cacheWrite = 0) => ({ input, output: 1, cacheRead, cacheWrite })
  const MINUTE = 60_000

  it.each([
    ['a full read', { second: usage(5100, 5000) }, undefined],
    ['another model', { header: { model: 'gpt-5-mini' } }, 'model'],
    ['other tools', { header: { tools: [{ name: 'new' }] } }, 'tools'],
    ['another system prompt', { header: { system: 'Now it is noon.' } }, 'system'],
    ['a long pause', { pause: 20 * MINUTE }, 'idle'],
    ['a short request', { first: usage(300, 0), second: usage(400, 0) }, 'short'],
    ['no cache at all', { first: usage(5000, 0), second: usage(5100, 0) }, 'unused'],
    ['a miss that the log does not explain', {}, 'unknown'],
  ])(
    'tells %s',
    async (_, { first = usage(5000, 0, 5000), second = usage(5100, 0, 5100), header = {}, pause = 1 }, why) => {
      const ctx = await context()
      const session = await ctx.sessions.open('a', { model: 'gpt-5', system: 'It is morning.' })
      const reply = (used, time) =>
        ({
          type: 'assistant/message',
          surfaceOp: 'append',
          time,
          data: { ...assistantMessage('Yes.'), usage: used },
        }) as const
      await session.append([userMessage('One.'), reply(first, MINUTE), userMessage('Two.')])
      await session.setHeader(header)
      await session.append(reply(second, MINUTE + pause))
      const timeline = await timelineOf(ctx)
      const { miss, ...use } = cacheUseAt(timeline, timeline.step(1))
      expect([use, miss?.why]).toEqual([{ reported: true, read: second.cacheRead, input: second.input }, why])
    },
  )

  it('misses after each pass that rewrote what was sent, and at no other step but the first', () => {
    const { timeline } = told
    const missed = timeline.steps.slice(1).filter((step) => cacheUseAt(timeline, step).miss)
    const rewrites = timeline.changes.filter(({ trigger }) => trigger === 'pressure')
    expect(missed.map(({ index }) => index)).toEqual(rewrites.map((pass) => timeline.stepAfter(pass)))
    expect(missText(cacheUseAt(timeline, missed[0]).miss)).toMatch(/rewritten, because the request had grown/)
  })
})

it('shows arguments unescaped to any depth, and broken ones as they are', () => {
  const shown = (text) => shownText({ text, json: true })
  expect(shown('{"edits":[{"old":"a\\nb"}],"dry":true}')).toBe('edits:\n  0:\n    old: a\nb\ndry: true')
  expect(shown('{"path": "a')).toBe('{"path": "a')
})

it('lists a session under its parent, the latest family first, even if two name each other', () => {
  const session = (id, updatedAt, parent?, tenant = 't') => ({
    id,
    tenant,
    updatedAt,
    parent: parent && { id: parent, relation: 'fork' },
  })
  const sessions = [
    session('x', 1, 'y'),
    session('y', 2, 'x'),
    session('child', 9, 'root'),
    session('stranger', 5, 'root', 'u'),
    session('root', 3),
  ]
  expect(byLineage(sessions).map(({ session: { id }, depth }) => `${depth} ${id}`)).toEqual([
    '0 root',
    '1 child',
    '0 stranger',
    '0 x',
    '1 y',
  ])
})
