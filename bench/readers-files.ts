import { prose } from '../packages/core/src/conformance/history.js'

const OUTPUT = `${prose(600)}\n"Quoted" café`
const ARGUMENTS = { path: 'src/main.ts' }
const timestamp = '2026-01-01T00:00:00.000Z'

/** A file's first lines, and the records of one step: a call, and a result of about 4 KB. */
interface Shape {
  readonly opening: string
  step(index: number): unknown[]
  readonly separator?: string
  readonly closing?: string
}

const chatStep = (index: number): unknown[] => [
  {
    role: 'assistant',
    content: null,
    tool_calls: [
      { id: `c${index}`, type: 'function', function: { name: 'read', arguments: JSON.stringify(ARGUMENTS) } },
    ],
  },
  { role: 'tool', tool_call_id: `c${index}`, content: OUTPUT },
]

export const SHAPES: Record<string, Shape> = {
  'claude-code': {
    opening: '',
    step: (index) => [
      {
        type: 'assistant',
        uuid: `a${index}`,
        parentUuid: index > 0 ? `r${index - 1}` : null,
        timestamp,
        message: {
          id: `m${index}`,
          role: 'assistant',
          content: [{ type: 'tool_use', id: `c${index}`, name: 'Read', input: ARGUMENTS }],
        },
      },
      {
        type: 'user',
        uuid: `r${index}`,
        parentUuid: `a${index}`,
        timestamp,
        message: { role: 'user', content: [{ type: 'tool_result', tool_use_id: `c${index}`, content: OUTPUT }] },
      },
    ],
  },
  codex: {
    opening: '',
    step: (index) => [
      {
        timestamp,
        type: 'response_item',
        payload: { type: 'function_call', call_id: `c${index}`, name: 'read', arguments: JSON.stringify(ARGUMENTS) },
      },
      {
        timestamp,
        type: 'response_item',
        payload: { type: 'function_call_output', call_id: `c${index}`, output: OUTPUT },
      },
    ],
  },
  pi: {
    opening: `${JSON.stringify({ type: 'session', timestamp })}\n`,
    step: (index) => [
      {
        type: 'message',
        timestamp,
        message: {
          role: 'assistant',
          content: [{ type: 'toolCall', id: `c${index}`, name: 'read', arguments: ARGUMENTS }],
        },
      },
      {
        type: 'message',
        timestamp,
        message: { role: 'toolResult', toolCallId: `c${index}`, content: [{ type: 'text', text: OUTPUT }] },
      },
    ],
  },
  dsh: {
    opening: `${JSON.stringify({ type: 'session', createdAt: 0 })}\n`,
    step: (index) => [
      {
        type: 'assistant/message',
        surfaceOp: 'append',
        data: { message: { content: [{ type: 'tool-call', id: `c${index}`, name: 'read', arguments: '{}' }] } },
      },
      {
        type: 'tool/result',
        surfaceOp: 'append',
        data: { message: { content: [{ toolCallId: `c${index}`, content: [{ type: 'text', text: OUTPUT }] }] } },
      },
    ],
  },
  'openai-chat lines': { opening: '', step: chatStep },
  'openai-chat document': {
    opening: '{"messages":[',
    step: chatStep,
    separator: ',',
    closing: '{"role":"user","content":"Go on."}]}',
  },
}

/** A file of about `size` bytes, in pieces. */
export function* fileOf({ opening, step, separator = '\n', closing = '' }: Shape, size: number): Generator<string> {
  yield opening
  for (let [index, written] = [0, 0]; written < size; index++) {
    const text = step(index)
      .map((record) => JSON.stringify(record) + separator)
      .join('')
    written += text.length
    yield text
  }
  yield closing
}
