import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { assistantMessage, stepsOf, toolResult, userMessage } from '#core'
import { violations } from '../../../e2e/support/validate.js'
import { anthropic, openaiChat, openaiResponses } from './public.js'

const user = (content) => ({ role: 'user', content })
const says = (content) => ({ role: 'assistant', content })
const checkpoint = userMessage('[Checkpoint]', 'checkpoint')
const call = (id) => ({ type: 'tool-call', id, name: 'read', arguments: '{}' })
const step = (id) => [assistantMessage([call(id)]), toolResult(id, 'ok')]
const rolesOf = (items) => items.map(({ role }) => role).join(' ')

describe('for a model that wants turns to alternate', () => {
  const header = { model: 'devstral-small-2' }

  test('any history alternates, has no user after a tool, and has ids of nine characters', () => {
    const piece = fc.constantFrom(
      [userMessage('a')],
      [checkpoint],
      [userMessage('Summarize.', 'engine')],
      [assistantMessage('b')],
      step('call_1'),
      [assistantMessage([call('open')])],
    )
    const property = fc.property(fc.array(piece, { maxLength: 8 }), (pieces) => {
      const body = openaiChat.request({ header, messages: [userMessage('Go.'), ...pieces.flat()] })
      const turns = body.messages.filter(({ role, tool_calls }) => role !== 'tool' && !tool_calls)
      expect(rolesOf(turns)).toMatch(/^user( assistant user)*( assistant)?$/)
      expect(rolesOf(body.messages)).not.toContain('tool user')
      for (const { tool_call_id: id = 'a'.repeat(9) } of body.messages) expect(id).toMatch(/^[a-z\d]{9}$/)
      expect(violations('openai-chat', body)).toEqual([])
    })
    fc.assert(property, { seed: 1, numRuns: 200 })
  })

  test("the host's own order stays, and a checkpoint does not change its neighbours", () => {
    const items = [user('a'), user('b'), user('c')]
    const { messages } = openaiChat.read(items)
    expect(openaiChat.history({ header, messages })).toEqual(items)
    expect(openaiChat.history({ header, messages: messages.with(1, checkpoint) })).toEqual([
      items[0],
      says('[Noted.]'),
      user('[Checkpoint]'),
      says('[Noted.]'),
      items[2],
    ])
  })
})

test("a reply without reasoning gets a blank one for a model that wants it on each, unless it is the host's", () => {
  const messages = [...openaiChat.read([user('a'), says('b'), user('c')]).messages, ...step('a')]
  const reasoningFor = (model) =>
    openaiChat
      .request({ header: { model }, messages })
      .messages.filter(({ role }) => role === 'assistant')
      .map((reply) => reply.reasoning_content)
  expect(['kimi-k2.5', 'gpt-5'].map(reasoningFor)).toEqual([
    [undefined, ' '],
    [undefined, undefined],
  ])
})

describe('for anthropic', () => {
  const request = (messages) => {
    const body = anthropic.request({ header: {}, messages })
    expect(violations('anthropic', body)).toEqual([])
    return body.messages
  }

  test("a system message that a pass has kept stays in its role, and closes the user's turn", () => {
    const removal = {
      role: 'system',
      content: [{ type: 'tool_removal', tool: { type: 'tool_reference', name: 'rm' } }],
    }
    const [task, system, reply] = anthropic.read([user('a'), removal, says('b')]).messages
    expect(system).toMatchObject({ role: 'user', source: 'harness', native: { sent: { role: 'system' } } })
    expect(request([task, system, checkpoint, reply])[2]).toEqual(removal)
    expect(rolesOf(request([task, reply, system, reply, checkpoint]))).toBe('user assistant user system assistant user')
  })

  test("nothing stands before the provider's own compaction", () => {
    const items = [says([{ type: 'compaction', content: 'So far.' }]), user('a')]
    const [compaction, next] = anthropic.read(items).messages
    expect(request([compaction, next])).toEqual(items)
    expect(request([checkpoint, compaction, next])[0]).toEqual(items[0])
    expect(anthropic.history({ header: {}, messages: [checkpoint, compaction, next] })[0]).toBe(items[0])
  })
})

describe('an approval', () => {
  const items = [
    user('a'),
    { type: 'mcp_approval_request', id: 'r', name: 'post' },
    { type: 'mcp_approval_response', approval_request_id: 'r', approve: true },
    { type: 'mcp_call', id: 'c', approval_request_id: 'r' },
  ]
  const { messages } = openaiResponses.read(items)

  test('is one step with its request', () => {
    const steps = stepsOf(messages.map((message, seq) => ({ seq, origin: seq, message })))
    expect(steps.map(({ nodes }) => nodes.length)).toEqual([1, 2, 1])
  })

  test('that has lost the call which followed it is shown as text, so that it is not carried out again', () => {
    const history = openaiResponses.history({ header: {}, messages: messages.with(3, checkpoint) })
    expect(rolesOf(history)).toBe('user assistant user user')
  })
})

test.each(['configuration_update', 'reasoning_deadline', 'current_time_reminder', 'agent_message', 'hologram'])(
  "a Responses item of type %s is neither the model's nor the user's",
  (type) => {
    const { messages } = openaiResponses.read([user('a'), says('b'), { type, text: 'c' }, user('d')])
    expect(messages[2]).toMatchObject({ role: 'user', source: 'harness', blocks: [{ type: 'opaque' }] })
  },
)
