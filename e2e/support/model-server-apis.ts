import type { RequestFormat } from './validate.js'

/** A reply with all that the server adds to its script. */
export interface Completion {
  readonly id: string
  readonly model: string
  readonly thinking?: { readonly text: string; readonly signature: string } | undefined
  readonly text: string
  readonly calls: readonly {
    readonly id: string
    readonly name: string
    readonly namespace?: string
    readonly json: string
  }[]
  readonly cutOff: boolean
  /** `input` includes `cached`, and `output` includes `reasoning`. */
  readonly usage: Record<'input' | 'cached' | 'output' | 'reasoning', number>
}

export type Chunk = Record<string, unknown>

export interface Api {
  readonly path: string
  /** The field of a body that holds the history. */
  readonly history: string
  /** The server's tokens for each of o200k's. */
  readonly scale: number
  whole(completion: Completion): unknown
  chunks(completion: Completion, body: { stream_options?: { include_usage?: boolean } }): Chunk[]
}

function halves(text: string): string[] {
  const characters = [...text]
  const middle = characters.length >> 1
  return [characters.slice(0, middle).join(''), characters.slice(middle).join('')].filter(Boolean)
}

function chatResponse({ id, model, thinking, text, calls, cutOff, usage }: Completion) {
  const toolCalls = calls.map(({ id, name, json }) => ({ id, type: 'function', function: { name, arguments: json } }))
  const message = {
    role: 'assistant',
    content: text || null,
    reasoning_content: thinking?.text,
    tool_calls: calls.length > 0 ? toolCalls : undefined,
  }
  return {
    id,
    object: 'chat.completion',
    created: 0,
    model,
    choices: [{ index: 0, message, finish_reason: cutOff ? 'length' : calls.length > 0 ? 'tool_calls' : 'stop' }],
    usage: {
      prompt_tokens: usage.input,
      completion_tokens: usage.output,
      total_tokens: usage.input + usage.output,
      prompt_tokens_details: { cached_tokens: usage.cached },
      completion_tokens_details: { reasoning_tokens: usage.reasoning },
    },
  }
}

const chat: Api = {
  path: '/chat/completions',
  history: 'messages',
  scale: 1,
  whole: chatResponse,
  chunks(completion, { stream_options }) {
    const { choices, usage, ...response } = chatResponse(completion)
    const head = { ...response, object: 'chat.completion.chunk' }
    const deltas = [
      { role: 'assistant' },
      ...halves(completion.thinking?.text ?? '').map((piece) => ({ reasoning_content: piece })),
      ...halves(completion.text).map((piece) => ({ content: piece })),
      ...completion.calls.flatMap(({ id, name, json }, index) => [
        { tool_calls: [{ index, id, type: 'function', function: { name, arguments: '' } }] },
        ...halves(json).map((piece) => ({ tool_calls: [{ index, function: { arguments: piece } }] })),
      ]),
    ]
    return [
      ...deltas.map((delta) => ({ ...head, choices: [{ index: 0, delta, finish_reason: null }] })),
      { ...head, choices: choices.map(({ index, finish_reason }) => ({ index, delta: {}, finish_reason })) },
      ...(stream_options?.include_usage ? [{ ...head, choices: [], usage }] : []),
    ]
  },
}

/** Each item of a Responses reply: whole, as it is announced, and the events that fill it in. */
function itemsOf({ id, thinking, text, calls }: Completion): { whole: Chunk; empty: Chunk; events: Chunk[] }[] {
  const deltas = (type: string, whole: string, place = {}) => halves(whole).map((delta) => ({ type, delta, ...place }))
  const part = { type: 'output_text', text, annotations: [] }
  const thought = thinking && {
    whole: {
      type: 'reasoning',
      id: `rs_${id}`,
      summary: [{ type: 'summary_text', text: thinking.text }],
      encrypted_content: thinking.signature,
    },
    empty: { summary: [], encrypted_content: null },
    events: [
      { type: 'reasoning_summary_part.added', summary_index: 0, part: { type: 'summary_text', text: '' } },
      ...deltas('reasoning_summary_text.delta', thinking.text, { summary_index: 0 }),
    ],
  }
  const said = text && {
    whole: { type: 'message', id: `msg_${id}`, role: 'assistant', status: 'completed', content: [part] },
    empty: { content: [] },
    events: [
      { type: 'content_part.added', content_index: 0, part: { ...part, text: '' } },
      ...deltas('output_text.delta', text, { content_index: 0 }),
    ],
  }
  const called = calls.map(({ id, name, namespace, json }) => {
    const input = JSON.parse(json)
    const [type, field, text] =
      typeof input === 'string' ? ['custom_tool_call', 'input', input] : ['function_call', 'arguments', json]
    return {
      whole: {
        type,
        id: `fc_${id}`,
        call_id: id,
        name,
        ...(namespace && { namespace }),
        [field]: text,
        status: 'completed',
      },
      empty: { [field]: '' },
      events: deltas(`${type}_${field}.delta`, text),
    }
  })
  return [...(thought ? [thought] : []), ...(said ? [said] : []), ...called]
}

function responsesResponse(completion: Completion) {
  const { id, model, cutOff, usage } = completion
  return {
    id: `resp_${id}`,
    object: 'response',
    created_at: 0,
    model,
    status: cutOff ? 'incomplete' : 'completed',
    incomplete_details: cutOff ? { reason: 'max_output_tokens' } : null,
    output: itemsOf(completion).map(({ whole }) => whole),
    usage: {
      input_tokens: usage.input,
      input_tokens_details: { cached_tokens: usage.cached },
      output_tokens: usage.output,
      output_tokens_details: { reasoning_tokens: usage.reasoning },
      total_tokens: usage.input + usage.output,
    },
  }
}

const responses: Api = {
  path: '/responses',
  history: 'input',
  scale: 1,
  whole: responsesResponse,
  chunks(completion) {
    const response = responsesResponse(completion)
    const items = itemsOf(completion).flatMap(({ whole, empty, events }, output_index) => [
      { type: 'output_item.added', output_index, item: { ...whole, ...empty } },
      ...events.map((event) => ({ ...event, output_index, item_id: whole.id })),
      { type: 'output_item.done', output_index, item: whole },
    ])
    const started = { ...response, status: 'in_progress', output: [], usage: null }
    const events: Chunk[] = [{ type: 'created', response: started }, ...items, { type: response.status, response }]
    return events.map((event, sequence_number) => ({ ...event, type: `response.${event.type}`, sequence_number }))
  },
}

/** Each block of an Anthropic reply: whole, as it starts, and its deltas. */
function blocksOf({ thinking, text, calls }: Completion): { whole: Chunk; empty: Chunk; deltas: Chunk[] }[] {
  const thought = thinking && {
    whole: { type: 'thinking', thinking: thinking.text, signature: thinking.signature },
    empty: { thinking: '', signature: '' },
    deltas: [
      ...halves(thinking.text).map((piece) => ({ type: 'thinking_delta', thinking: piece })),
      { type: 'signature_delta', signature: thinking.signature },
    ],
  }
  const said = text && {
    whole: { type: 'text', text },
    empty: { text: '' },
    deltas: halves(text).map((piece) => ({ type: 'text_delta', text: piece })),
  }
  const called = calls.map(({ id, name, json }) => ({
    whole: { type: 'tool_use', id, name, input: JSON.parse(json) },
    empty: { input: {} },
    deltas: halves(json).map((piece) => ({ type: 'input_json_delta', partial_json: piece })),
  }))
  return [...(thought ? [thought] : []), ...(said ? [said] : []), ...called]
}

function anthropicResponse(completion: Completion) {
  const { id, model, calls, cutOff, usage } = completion
  return {
    id: `msg_${id}`,
    type: 'message',
    role: 'assistant',
    model,
    content: blocksOf(completion).map(({ whole }) => whole),
    stop_reason: cutOff ? 'max_tokens' : calls.length > 0 ? 'tool_use' : 'end_turn',
    stop_sequence: null,
    usage: {
      input_tokens: usage.input - usage.cached,
      cache_read_input_tokens: usage.cached,
      cache_creation_input_tokens: 0,
      output_tokens: usage.output,
    },
  }
}

const anthropic: Api = {
  path: '/messages',
  history: 'messages',
  scale: 1.4,
  whole: anthropicResponse,
  chunks(completion) {
    const { stop_reason, usage, ...message } = anthropicResponse(completion)
    const started = { ...message, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } }
    return [
      { type: 'message_start', message: started },
      ...blocksOf(completion).flatMap(({ whole, empty, deltas }, index) => [
        { type: 'content_block_start', index, content_block: { ...whole, ...empty } },
        ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
        { type: 'content_block_stop', index },
      ]),
      { type: 'message_delta', delta: { stop_reason, stop_sequence: null }, usage },
      { type: 'message_stop' },
    ]
  },
}

export const APIS: Record<RequestFormat, Api> = { 'openai-chat': chat, 'openai-responses': responses, anthropic }
