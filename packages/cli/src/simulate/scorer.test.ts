import { describe, expect, it } from 'vitest'
import { assistantMessage, userMessage } from '#core'
import { countTokens } from '#tokens'
import { history } from '../../../core/src/conformance/history.js'
import { needsOf } from './needs.js'
import { Scorer, totalOf, userWordsShare } from './scorer.js'
import { scriptOf } from './script.js'
import { standInSummary } from './stand-in.js'

const NOTHING = { edits: [], names: [], typed: [], readBefore: [] }
/** A message of exactly so many tokens. */
const said = (tokens, word = ' the') => ({ role: 'user', content: word.repeat(tokens) })
const text = (content) => ({ role: 'user', content })
const played = ({ messages }) =>
  scriptOf({ format: 'test', warnings: [], entries: messages.map((message) => ({ kind: 'message', message })) })

describe('the scorer', () => {
  it('prices the shared prefix at 0.1 and the rest at 1.25', () => {
    const scorer = new Scorer(130)
    scorer.request([said(100)], NOTHING) // 125
    scorer.request([said(100), said(40)], NOTHING) // 10 + 50
    expect(scorer.score).toMatchObject({ steps: 2, cost: 185, passes: 0, overWindow: 1, largestRequest: 140 })
  })

  it('charges all that follows a changed message anew, and calls that a pass', () => {
    const scorer = new Scorer(1000)
    scorer.request([said(100), said(40), said(20)], NOTHING) // 200
    scorer.request([said(100), said(40, ' and'), said(20)], NOTHING) // 10 + 75
    expect(scorer.score).toMatchObject({ cost: 285, passes: 1 })
  })

  it('prices a summary call at 0.1, 1 and 5, and leaves the cache as it was', () => {
    const scorer = new Scorer(1000)
    scorer.request([said(100), said(100)], NOTHING) // 250
    scorer.summaryCall([said(100), said(30, ' and')], standInSummary(1, 20)) // 10 + 30 + 100
    scorer.request([said(100), said(100)], NOTHING) // 20
    expect(scorer.score).toMatchObject({ cost: 410, summaryCost: 140, summaryCalls: 1, passes: 0 })
  })

  it('calls a summary wasted unless a request or a later summary call holds it', () => {
    const scorer = new Scorer(1000)
    scorer.summaryCall([said(10)], 'never used')
    scorer.summaryCall([said(10)], 'first part')
    scorer.summaryCall([text('so far: first part')], 'the whole')
    scorer.request([text('Checkpoint: the whole')], NOTHING)
    expect(scorer.score).toMatchObject({ summaryCalls: 3, wastedDrafts: 1 })
  })

  it("misses an edit if any one of its lines is absent, and finds lines behind JSON's escapes", () => {
    const write = { name: 'write', arguments: JSON.stringify({ content: 'say("hi")\nend' }) }
    const request = [text('12\tlet a = 1'), { role: 'assistant', content: null, tool_calls: [{ function: write }] }]
    const scorer = new Scorer(1000)
    scorer.request(request, {
      ...NOTHING,
      edits: [
        ['let a = 1', 'say("hi")'],
        ['let a = 1', 'gone'],
      ],
    })
    expect(scorer.score).toMatchObject({ edits: 2, missedEdits: 1 })
  })

  it('calls a call blind if one of its names is absent, and counts markers only in arguments', () => {
    const marker = '[text offloaded; ref 2-abcde]'
    const edit = { name: 'edit', arguments: JSON.stringify({ old: marker }) }
    const scorer = new Scorer(1000)
    scorer.request([text(`order_17 ${marker}`)], { ...NOTHING, names: [['order_17'], ['order_17', 'order_18']] })
    scorer.request([{ role: 'assistant', content: null, tool_calls: [{ function: edit }] }], NOTHING)
    expect(scorer.score).toMatchObject({ namedCalls: 2, blindCalls: 1, markedRequests: 1 })
  })

  it("sums the user's words over all requests, and notices those that come back", () => {
    const scorer = new Scorer(1000)
    scorer.request([text('one')], { ...NOTHING, typed: ['one'] }) // 1 of 1
    scorer.request([text('two')], { ...NOTHING, typed: ['two'] }) // 1 of 2
    scorer.request([text('two'), text('you said one')], NOTHING) // 2 of 2
    expect(userWordsShare(scorer.score)).toBe(4 / 5)
    expect(totalOf([scorer.score, scorer.score])).toMatchObject({ typed: 10, typedHeld: 8, largestRequest: 4 })
  })

  it('counts a read again only if the earlier one has gone', () => {
    const scorer = new Scorer(1000)
    scorer.request([text('still here')], { ...NOTHING, readBefore: ['still here', 'removed'] })
    expect(scorer.score.rereads).toBe(1)
  })
})

describe('what a transcript needs', () => {
  const [LONG, OTHER] = ['const first = compute(1)', 'const second = compute(2)']
  const afterRead = () =>
    history()
      .user('go')
      .calls(['read', { path: 'a.ts' }])
      .results(`${LONG}\n${OTHER}\nshort()`)

  it.each([
    ['a replacement', ['Edit', { old_string: `  ${LONG}\nshort()\na line that never came before` }], [[LONG]]],
    ['a batch of replacements', ['edit', { edits: [{ oldText: LONG }, { oldText: OTHER }] }], [[LONG, OTHER]]],
    ['a patch', ['apply_patch', `*** Update File: a.ts\n@@\n ${LONG}\n-${OTHER}\n+${LONG} + 1`], [[LONG, OTHER]]],
    ['a patch in a script', ['exec', `apply(${JSON.stringify(`\n*** Update File: a.ts\n@@\n-${OTHER}`)})`], [[OTHER]]],
    ['an edit that quotes nothing long', ['Edit', { old_string: 'short()', new_string: LONG }], []],
  ])('takes the long, earlier lines of %s', async (_, call, edits) => {
    expect(needsOf(await played(afterRead().calls(call)))[1].edits).toEqual(edits)
  })

  it('takes the earlier names that a short call uses, unless it is an edit', async () => {
    const built = history().user('Look at order_17, parseLine, v1.2 and ordinary words.').says('ok').user('go')
    built.calls(['find', { a: 'order_17 parseLine v1.2 ordinary new_name' }], ['find', { a: 'order_17 '.repeat(200) }])
    expect(needsOf(await played(built))[1].names).toEqual([['order_17', 'parseLine']])
  })

  it('takes typed messages of 20 to 1,000 characters, and none from the harness', async () => {
    const typed = ['a'.repeat(19), 'b'.repeat(20), 'c'.repeat(1000), 'd'.repeat(1001)].map((words) =>
      userMessage(words),
    )
    const script = await played(
      history()
        .add(...typed, userMessage('e'.repeat(50), 'harness'))
        .says('ok'),
    )
    expect(needsOf(script)[0].typed).toEqual(['b'.repeat(20), 'c'.repeat(1000)])
  })

  it('recalls what the last read of a file showed', async () => {
    const script = await played(
      afterRead()
        .calls(['read', { path: 'a.ts' }], ['read', { path: 'b.ts' }])
        .results(),
    )
    expect(needsOf(script).map(({ readBefore }) => readBefore)).toEqual([[], [`${LONG}\n${OTHER}\nshort()`]])
  })
})

describe('a script', () => {
  it('holds text and calls only, joins replies in a row, and closes unanswered calls', async () => {
    const thought = { ...assistantMessage([{ type: 'reasoning', text: 'hm' }]), usage: { input: 9, output: 9 } }
    const picture = userMessage([{ type: 'media', mediaType: 'image/png', data: 'AAAA' }])
    const { cues, rest } = await played(history().add(picture, thought).says('I see').calls('read'))
    expect(cues).toHaveLength(1)
    expect(cues[0].arrived).toEqual([userMessage('[image/png]')])
    expect(cues[0].reply.blocks.map(({ type }) => type)).toEqual(['text', 'tool-call'])
    expect(rest).toMatchObject([{ role: 'tool', callId: 'call_1', isError: true }])
  })

  it.each([50, 1500])('has a stand-in summary of exactly %i tokens', (tokens) => {
    expect(countTokens(standInSummary(12, tokens))).toBe(tokens)
  })
})
