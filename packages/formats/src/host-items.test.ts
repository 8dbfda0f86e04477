import { expect, test } from 'vitest'
import { type Message, NOTES, toolResult, userMessage } from '#core'
import { anthropic, openaiChat, openaiResponses, type ProviderCodec } from './public.js'

const user = (content: unknown) => ({ role: 'user', content })
const use = (id: string) => ({ type: 'tool_use', id, name: 'files.read', input: {} })
const result = (id: string, more = {}) => ({ type: 'tool_result', tool_use_id: id, content: 'Done', ...more })
const call = (call_id: string, more = {}) => ({ type: 'function_call', call_id, name: 'run', arguments: '{}', ...more })
const output = (call_id: string) => ({ type: 'function_call_output', call_id, output: '' })
const LONG = `call_${'x'.repeat(60)}`
const chatCall = {
  role: 'assistant',
  tool_calls: [{ id: LONG, type: 'function', function: { name: 'f', arguments: '' } }],
}

function edited(codec: ProviderCodec, items: unknown[], edit: (messages: Message[]) => Message[]): unknown[] {
  const { header, messages } = codec.read(items)
  return codec.history({ header: structuredClone(header), messages: edit([...messages]) })
}

test.each<[string, ProviderCodec, unknown[]]>([
  [
    'system messages, two users and a long id',
    openaiChat,
    [
      { role: 'developer', content: 'Be brief' },
      user('a'),
      user('b'),
      chatCall,
      { role: 'tool', tool_call_id: LONG, content: '' },
    ],
  ],
  [
    'calls in the background',
    openaiResponses,
    [user('a'), call('1', { async: true }), call('2', { async: true }), user('b'), output('1')],
  ],
  [
    'a result that is still running, then the final one',
    anthropic,
    [
      user('a'),
      { role: 'assistant', content: [use('1')] },
      user([result('1', { status: 'running' })]),
      { role: 'assistant', content: 'Waiting' },
      user([result('1')]),
    ],
  ],
  ['an opening reply', anthropic, [{ role: 'assistant', content: 'Hello' }, user('a')]],
])("a history with %s comes back as the host's own items", (_, codec, items) => {
  const history = edited(codec, items, (messages) => messages)
  expect(history.map((item) => items.indexOf(item))).toEqual([...items.keys()])
})

test('a call that was left broken is closed, and nothing else changes', () => {
  const items = [user('a'), chatCall, user('b')]
  const closing = { role: 'tool', tool_call_id: LONG, content: NOTES.outcomeUnknown.write() }
  expect(edited(openaiChat, items, (messages) => messages)).toEqual(items.toSpliced(2, 0, closing))
})

test("the log's closing and moving of a call in the background are undone", () => {
  const items = [user('a'), call('1', { async: true }), call('2', { async: true }), user('b'), output('1')]
  const closing: Message = { ...toolResult('2', 'unknown'), source: 'engine' }
  const folded = ([a, calls, b, done]: Message[]) => [a, calls, done, closing, b] as Message[]
  expect(edited(openaiResponses, items, folded)).toEqual(items)
})

test('beside a shortened result, the rest of its message is as the host wrote it', () => {
  const whole = result('2', { is_error: false, cache_control: { type: 'ephemeral' }, novel: 1 })
  const items = [
    user('a'),
    { role: 'assistant', content: [use('1'), use('2')] },
    user([result('1'), whole, { type: 'text', text: 'b' }]),
  ]
  const history = edited(anthropic, items, (messages) =>
    messages.with(2, toolResult('1', 'short')).toSpliced(1, 0, userMessage('note', 'checkpoint')),
  )
  expect(history[0]).toBe(items[0])
  expect(history[2]).toBe(items[1])
  expect(history[3]).toEqual(user([result('1', { content: 'short' }), whole, { type: 'text', text: 'b' }]))
})
