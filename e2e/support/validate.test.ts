import { describe, expect, test } from 'vitest'
import { violations } from './validate.js'

const user = { role: 'user', content: 'hi' }

function suite(format, bodyOf, valid, faults) {
  describe(`the ${format} validator`, () => {
    test('accepts a tool round', () => expect(violations(format, bodyOf(valid))).toEqual([]))
    const shared = [
      ['an empty history', [], /small/],
      ['blank text', [{ role: 'user', content: ' ' }], /blank/],
      ['a lone surrogate', [{ role: 'user', content: 'a\ud83d' }], /surrogate/],
      ["a harness's key", [{ ...user, agent: 'main' }], /agent/],
    ]
    test.each([...shared, ...faults])('refuses %s', (_, history, cause) => {
      expect(violations(format, bodyOf(history)).join('\n')).toMatch(cause)
    })
  })
}

{
  const calls = (id, name = 'read', args = '{}') => ({
    role: 'assistant',
    content: null,
    tool_calls: [{ id, type: 'function', function: { name, arguments: args } }],
  })
  const result = (id, content = 'ok') => ({ role: 'tool', tool_call_id: id, content })
  const picture = (url) => [{ type: 'image_url', image_url: { url } }]
  const long = 'x'.repeat(41)
  suite(
    'openai-chat',
    (messages) => ({ messages }),
    [user, calls('a'), result('a')],
    [
      ['an orphan result', [user, result('a')], /answers no call/],
      ['an unanswered call', [user, calls('a')], /must be followed/],
      ['a message between a call and its result', [user, calls('a'), user, result('a')], /must be followed/],
      ['a repeated id', [user, calls('a'), result('a'), calls('a'), result('a')], /twice/],
      ['a long id', [user, calls(long), result(long)], /big/],
      ['an illegal tool name', [user, calls('a', 'fs.read'), result('a')], /name/],
      ['arguments that are not JSON', [user, calls('a', 'read', '{'), result('a')], /JSON object/],
      ['an empty list of calls', [user, { role: 'assistant', content: 'x', tool_calls: [] }], /tool_calls/],
      ['an empty reply', [user, { role: 'assistant', content: null }], /needs content/],
      ['a picture in a result', [user, calls('a'), result('a', picture('https://example.com/a.png'))], /content/],
      ['broken base64', [{ role: 'user', content: picture('data:image/png;base64,<gone>') }], /base64/],
    ],
  )
}

{
  const says = (...content) => ({ role: 'assistant', content })
  const hears = (...content) => ({ role: 'user', content })
  const call = (id, input = {}) => ({ type: 'tool_use', id, name: 'read', input })
  const result = (id) => ({ type: 'tool_result', tool_use_id: id, content: 'ok' })
  const text = { type: 'text', text: 'so' }
  const thinking = { type: 'thinking', thinking: '', signature: 's' }
  const marked = { ...text, cache_control: { type: 'ephemeral' } }
  suite(
    'anthropic',
    (messages) => ({ max_tokens: 1, messages }),
    [user, says(thinking, call('a')), hears(result('a'), text)],
    [
      ['a reply first', [says(text), user], /first message/],
      ['a developer role', [user, { role: 'developer', content: 'x' }], /role/],
      ['a system message first', [{ role: 'system', content: 'x' }, user], /first message/],
      ['a system message before the user', [user, { role: 'system', content: 'x' }, user], /must follow/],
      ['an empty system message', [user, { role: 'system', output_config: {} }], /says nothing/],
      [
        'a second result of a call that has ended',
        [user, says(call('a')), hears(result('a')), says(text), hears(result('a'))],
        /has no call/,
      ],
      ['an orphan result', [hears(result('a'))], /has no call/],
      ['an unanswered call', [user, says(call('a')), user], /has no result/],
      ['text before a result', [user, says(call('a')), hears(text, result('a'))], /come before/],
      ['a repeated id', [user, says(call('a')), hears(result('a')), says(call('a')), hears(result('a'))], /twice/],
      ['an illegal id', [user, says(call('a.b')), hears(result('a.b'))], /pattern/],
      ['input that is no object', [user, says(call('a', 'ls')), hears(result('a'))], /input/],
      ['unsigned thinking', [user, says({ ...thinking, signature: '' }, text)], /signature/],
      ['a reply that ends with thinking', [user, says(thinking), user], /end with thinking/],
      ['an unknown block', [hears({ type: 'file', path: 'a' })], /type/],
      [
        'a server result without its call',
        [user, says({ type: 'web_search_tool_result', tool_use_id: 's' })],
        /no server call/,
      ],
      ['text after an open server call', [user, says({ type: 'server_tool_use', id: 's' }), user], /unresolved/],
      ['five cache marks', [hears(marked, marked, marked, marked, marked)], /cache_control/],
    ],
  )
}

{
  const call = (id) => ({ type: 'function_call', call_id: id, name: 'read', arguments: '{}' })
  const output = (id, type = 'function_call_output') => ({ type, call_id: id, output: 'ok' })
  const reasoning = { type: 'reasoning', summary: [], encrypted_content: 'e' }
  suite(
    'openai-responses',
    (input) => ({ input }),
    [user, reasoning, call('a'), output('a')],
    [
      ['an orphan output', [user, output('a')], /no tool call found/],
      ['an unanswered call', [user, call('a')], /no output found/],
      ['an output of the wrong kind', [user, call('a'), output('a', 'custom_tool_call_output')], /no tool call found/],
      ['a repeated id', [user, call('a'), output('a'), call('a'), output('a')], /twice/],
      ['an illegal id', [user, call('a|b'), output('a|b')], /pattern/],
      ['reasoning with nothing after it', [user, reasoning, user], /following item/],
      ['reasoning without a summary', [user, { ...reasoning, summary: undefined }, call('a'), output('a')], /summary/],
      ['input text from the assistant', [{ role: 'assistant', content: [{ type: 'input_text', text: 'x' }] }], /type/],
    ],
  )
}
