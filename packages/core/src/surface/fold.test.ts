import { describe, expect, it } from 'vitest'
import { history, prose } from '../conformance/history.js'
import {
  checkEvent,
  conversationOf,
  dryRun,
  emptyState,
  fold,
  messageEvent,
  offload,
  textOf,
  toolCalls,
  toolResult,
  userMessage,
  verifyLog,
} from '../index.js'

const stateOf = ({ messages }) =>
  dryRun(
    emptyState,
    messages.map((message) => messageEvent(message)),
  )
const seqs = ({ nodes }) => nodes.map(({ seq }) => seq)
const replace = (state, span) =>
  dryRun(state, [messageEvent(userMessage('summary', 'checkpoint'), { op: 'replace', ...span })])
const shorten = (state, seq, message) =>
  dryRun(state, [messageEvent(message, { op: 'replace', start: seq, end: seq, origin: seq })])
const shown = (state) => conversationOf(state).messages.map((message) => `${message.role}: ${textOf(message)}`)

describe('pairing', () => {
  it('puts a result straight after its call, ahead of a message that arrived between', () => {
    const state = stateOf(
      history().user('go').calls('a', 'b').add(toolResult('call_2', 'B')).user('wait').add(toolResult('call_1', 'A')),
    )
    expect(seqs(state)).toEqual([0, 1, 2, 4, 3])
    expect(state.open).toEqual([])
  })

  it('gives a result to the nearest open call when ids repeat', () => {
    const { messages } = history().user('go').calls('a')
    const state = stateOf(history().add(...messages, messages[1], toolResult('call_1', 'x')))
    expect(state.open).toEqual([{ step: 1, id: 'call_1' }])
    expect(shown(state).slice(1)).toEqual([
      'assistant: ',
      expect.stringContaining('Outcome unknown'),
      'assistant: ',
      'tool: x',
    ])
  })

  it('shows a result that no call waits for as late, and not as the words of the user', () => {
    const [, , , late] = conversationOf(
      stateOf(history().user('go').calls('a').results().add(toolResult('call_1', 'again'))),
    ).messages
    expect(late).toMatchObject({ role: 'user', source: 'harness' })
    expect(textOf(late)).toMatch(/^\[Late result of tool call call_1.*\nagain$/)
  })
})

describe('a replace', () => {
  const state = stateOf(history().user('one').calls('a', 'b').results().user('two').calls('c').results().says('done'))

  it('shadows a span of positions, whose seqs may be out of order', () => {
    const once = replace(state, { start: 0, end: 3 })
    expect(seqs(once)).toEqual([8, 4, 5, 6, 7])
    expect(seqs(replace(once, { start: 8, end: 6 }))).toEqual([9, 7])
    expect(seqs(state)).toEqual([0, 1, 2, 3, 4, 5, 6, 7])
  })

  it('keeps nodes in order just before the checkpoint', () => {
    expect(seqs(replace(state, { start: 0, end: 6, keep: [0, 5, 6] }))).toEqual([0, 5, 6, 8, 7])
  })

  it('leads with the checkpoint if what is kept does not begin with the user', () => {
    expect(seqs(replace(state, { start: 0, end: 6, keep: [5, 6] }))).toEqual([8, 5, 6, 7])
  })

  it.each([
    [{ start: 0, end: 2 }, 'would part a call from its result'],
    [{ start: 2, end: 4 }, 'would part a call from its result'],
    [{ start: 4, end: 0 }, 'stands before'],
    [{ start: 0, end: 99 }, 'not on the surface'],
    [{ start: 0, end: 4, keep: [1, 2] }, 'not whole steps'],
    [{ start: 0, end: 3, keep: [7] }, 'not whole steps'],
  ])('refuses %o', (span, cause) => {
    expect(() => replace(state, span)).toThrow(cause)
  })

  it('refuses to shadow a pinned node', () => {
    const pinned = dryRun(state, [{ type: 'surface/pin', data: { origin: 2, pinned: true } }])
    expect(() => replace(pinned, { start: 0, end: 3 })).toThrow('node 2 is pinned')
  })
})

describe('a shortened copy', () => {
  const state = stateOf(history().user('go').calls('a').results(prose(200)))
  const short = offload(state.nodes[2], { text: { head: 10, tail: 10 } })

  it('takes the place and the identity of its node', () => {
    const { nodes } = shorten(state, 2, short)
    expect(nodes.map(({ seq, origin }) => [seq, origin])).toEqual([
      [0, 0],
      [1, 1],
      [3, 2],
    ])
    expect(toolCalls(nodes[1].message)[0].id).toBe(nodes[2].message.callId)
  })

  it('must leave a ref, and must answer the same call', () => {
    expect(() => shorten(state, 2, toolResult('call_1', 'gone'))).toThrow('leaves no ref')
    expect(() => shorten(state, 2, { ...short, callId: 'other' })).toThrow('changes the role or calls')
  })

  it('counts as a rewrite only once a reply has seen the node', () => {
    expect(shorten(state, 2, short).rewrittenAt).toBe(-1)
    expect(
      shorten(
        dryRun(
          state,
          history()
            .says('seen')
            .messages.map((m) => messageEvent(m)),
        ),
        2,
        short,
      ).rewrittenAt,
    ).toBe(4)
  })
})

describe('events', () => {
  const custom = { seq: 0, time: 0, type: 'my-plugin/note', data: { a: 1 } }

  it('of a plugin are carried, and change nothing', () => {
    expect(fold(emptyState, [checkEvent(custom)])).toEqual({ ...emptyState, head: 0 })
  })

  it('are refused if they are unknown and might change the surface', () => {
    expect(() => checkEvent({ ...custom, surfaceOp: 'append' })).toThrow('surfaceOp')
    expect(() => checkEvent({ ...custom, type: 'surface/shuffle' })).toThrow('may change the surface')
  })

  it.each([{ type: 'surface/shuffle' }, { type: 'system/message', surfaceOp: 'append' }])(
    'of a later version that change the surface stop the fold and the verifier: $type',
    async (fields) => {
      const events = [{ ...custom, ...fields }]
      expect(() => fold(emptyState, events)).toThrow(expect.objectContaining({ code: 'newer-format' }))
      await expect(verifyLog({ read: () => [events] })).rejects.toMatchObject({ code: 'newer-format' })
    },
  )

  it('may leave no gap', () => {
    expect(() => fold(emptyState, [{ ...custom, seq: 1 }])).toThrow('cannot follow event -1')
  })
})
