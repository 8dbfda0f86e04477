import { describe, expect, test } from 'vitest'
import { userMessage } from '#core'
import { anthropic, openaiChat, openaiResponses } from './public.js'

const OVERFLOW = { message: 'prompt is too long: 9 tokens > 8 maximum' }
const usage = { input: 100, output: 9, cacheRead: 60, reasoning: 4 }
const blocks = [
  { type: 'reasoning', text: 'Hm, so.' },
  { type: 'text', text: 'Looking.' },
  { type: 'tool-call', id: 'a', name: 'read', arguments: '{"path":"x"}' },
]

const chat = (() => {
  const counts = {
    prompt_tokens: 100,
    completion_tokens: 9,
    prompt_tokens_details: { cached_tokens: 60 },
    completion_tokens_details: { reasoning_tokens: 4 },
  }
  const call = (args) => ({ id: 'a', type: 'function', function: { name: 'read', arguments: args } })
  const message = {
    role: 'assistant',
    reasoning_content: 'Hm, so.',
    content: 'Looking.',
    tool_calls: [call('{"path":"x"}')],
  }
  const deltas = [
    { role: 'assistant', content: '', reasoning_content: 'Hm,' },
    { content: null, reasoning_content: ' so.' },
    { content: 'Look', reasoning_content: null },
    { content: 'ing.' },
    { tool_calls: [{ index: 0, ...call('') }] },
    { tool_calls: [{ index: 0, function: { arguments: '{"path"' } }] },
    { tool_calls: [{ index: 0, id: '', function: { name: '', arguments: ':"x"}' } }] },
  ]
  return {
    codec: openaiChat,
    response: { model: 'm', usage: counts, choices: [{ message, finish_reason: 'tool_calls' }] },
    handedBack: [message],
    chunks: [
      ...deltas.map((delta) => ({ model: 'm', choices: [{ index: 0, delta }] })),
      { choices: [{ delta: {}, finish_reason: 'tool_calls' }] },
      { choices: [], usage: counts },
    ],
    error: { error: OVERFLOW },
  }
})()

const messages = (() => {
  const input = { input_tokens: 40, cache_read_input_tokens: 60 }
  const output = { output_tokens: 9, output_tokens_details: { thinking_tokens: 4 } }
  const use = { type: 'tool_use', id: 'a', name: 'read', input: {} }
  const content = [
    { type: 'thinking', thinking: 'Hm, so.', signature: 's' },
    { type: 'text', text: 'Looking.' },
    { ...use, input: { path: 'x' } },
  ]
  const streamed = [
    [{ type: 'thinking', thinking: '', signature: '' }, { thinking: 'Hm,' }, { thinking: ' so.' }, { signature: 's' }],
    [{ type: 'text', text: '' }, { text: 'Look' }, { text: 'ing.' }],
    [use, { partial_json: '' }, { partial_json: '{"path"' }, { partial_json: ': "x"}' }],
  ]
  return {
    codec: anthropic,
    response: { model: 'm', content, stop_reason: 'tool_use', usage: { ...input, ...output } },
    handedBack: [{ role: 'assistant', content }],
    chunks: [
      {
        type: 'message_start',
        message: { model: 'm', content: [], stop_reason: null, usage: { ...input, output_tokens: 1 } },
      },
      ...streamed.flatMap(([content_block, ...deltas], index) => [
        { type: 'content_block_start', index, content_block },
        ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta: { type: 'any_delta', ...delta } })),
      ]),
      { type: 'message_delta', delta: { stop_reason: 'tool_use' }, usage: { ...output, input_tokens: null } },
      { type: 'message_stop' },
    ],
    error: { type: 'error', error: OVERFLOW },
  }
})()

const responses = (() => {
  const output = [
    { type: 'reasoning', id: 'rs', summary: [{ type: 'summary_text', text: 'Hm, so.' }], encrypted_content: 'whole' },
    {
      type: 'message',
      id: 'msg',
      role: 'assistant',
      content: [{ type: 'output_text', text: 'Looking.', annotations: [] }],
    },
    { type: 'function_call', id: 'fc', call_id: 'a', name: 'read', arguments: '{"path":"x"}' },
  ]
  const counts = {
    input_tokens: 100,
    output_tokens: 9,
    input_tokens_details: { cached_tokens: 60 },
    output_tokens_details: { reasoning_tokens: 4 },
  }
  const response = { model: 'm', status: 'completed', error: null, output, usage: counts }
  return {
    codec: openaiResponses,
    response,
    handedBack: output,
    chunks: [
      { type: 'response.output_item.added', item: { ...output[0], encrypted_content: 'part' } },
      ...output.map((item) => ({ type: 'response.output_item.done', item })),
      { type: 'response.completed', response: { ...response, output: [] } },
    ],
    error: { type: 'response.failed', response: { output: [], error: OVERFLOW } },
  }
})()

describe.each([chat, messages, responses])(
  'a reply in $codec.name',
  ({ codec, response, handedBack, chunks, error }) => {
    test('has its blocks, its reason to stop, and all the input that occupied the window', () => {
      const reply = codec.reply(response)
      expect(reply).toMatchObject({ blocks, model: 'm', stop: 'tool-call' })
      expect(reply.usage).toEqual(usage)
    })

    test('is the same when streamed', () => {
      expect(codec.streamedReply(chunks)).toEqual(codec.reply(response))
    })

    test('has the same blocks when the host hands it back', () => {
      expect(codec.read(handedBack).messages[0].blocks).toEqual(codec.reply(response).blocks)
    })

    test('fails if its stream ends early', () => {
      expect(() => codec.streamedReply(chunks.slice(0, -2))).toThrow(/ended before its reply did/)
    })

    test("fails in the provider's words if its stream holds an error", () => {
      const failure = { code: 'bad-reply', message: expect.stringContaining(OVERFLOW.message), cause: OVERFLOW }
      expect(() => codec.streamedReply([chunks[0], error])).toThrow(expect.objectContaining(failure))
    })

    test('fails if it is no response at all', () => {
      expect(() => codec.reply(undefined)).toThrow(/expected an .* response, but got missing/)
    })
  },
)

test.each([[0], [undefined]])(
  'parallel calls that all stream under the index %s are told apart by their ids',
  (index) => {
    const pieces = ['a', 'b'].flatMap((id) => [
      { index, id, type: 'function', function: { name: 'read', arguments: '{' } },
      { index, function: { arguments: '}' } },
    ])
    const chunks = pieces.map((piece) => ({ choices: [{ delta: { tool_calls: [piece] } }] }))
    expect(openaiChat.streamedReply([...chunks, { choices: [{ finish_reason: 'stop' }] }])).toMatchObject({
      stop: 'tool-call',
      blocks: [
        { id: 'a', arguments: '{}' },
        { id: 'b', arguments: '{}' },
      ],
    })
  },
)

test('arguments that the output cap cut short are kept as far as they came', () => {
  const reply = anthropic.streamedReply([
    ...messages.chunks.slice(0, -3),
    { type: 'message_delta', delta: { stop_reason: 'max_tokens' } },
  ])
  expect([reply.stop, reply.blocks.at(-1).arguments]).toEqual(['length', '{"path"'])
})

test("after a provider's own compaction, the last iteration tells what occupies the window", () => {
  const iterations = [
    { type: 'compaction', input_tokens: 900, output_tokens: 50 },
    { type: 'message', input_tokens: 70, output_tokens: 9 },
  ]
  const reply = anthropic.reply({
    content: [{ type: 'compaction', content: 'So far.' }],
    usage: { input_tokens: 970, iterations },
  })
  expect(reply).toMatchObject({ usage: { input: 70, output: 9 }, blocks: [{ type: 'opaque', compaction: true }] })
})

test('a reply that filled the window or the cap says so', () => {
  expect(anthropic.reply({ content: [], stop_reason: 'model_context_window_exceeded' }).stop).toBe('window')
  expect(openaiResponses.reply({ output: [], status: 'incomplete' }).stop).toBe('length')
})

test('a chat stream that mixes lists of parts and plain text loses none of it', () => {
  const thought = (text) => [{ type: 'thinking', thinking: [{ type: 'text', text }] }]
  const contents = ['', thought('Hm'), thought(', so.'), 'It is ', [{ type: 'text', text: 'red' }], '.', '']
  const chunks = contents.map((content, at) => ({
    choices: [{ delta: { content }, finish_reason: at === 6 ? 'stop' : null }],
  }))
  const [, sent] = openaiChat.request({
    header: {},
    messages: [userMessage('Why?'), openaiChat.streamedReply(chunks)],
  }).messages
  expect(sent.content).toEqual([...thought('Hm, so.'), { type: 'text', text: 'It is red.' }])
})

test("a reply's long id and unknown fields go back to its provider, and what only a response has does not", () => {
  const call = { id: `call_${'x'.repeat(60)}`, type: 'function', function: { name: 'read', arguments: '{}' } }
  const message = { role: 'assistant', content: null, tool_calls: [call], thinking_blocks: [{ signature: 'c2ln' }] }
  const reply = openaiChat.reply({ choices: [{ message: { ...message, refusal: null, annotations: [] } }] })
  expect(openaiChat.request({ header: {}, messages: [reply] }).messages[0]).toEqual(message)
})
