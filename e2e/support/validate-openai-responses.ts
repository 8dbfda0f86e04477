import { z } from 'zod'
import {
  anything,
  cap,
  check,
  imageUrl,
  jsonObject,
  objectSchema,
  repeated,
  safeId,
  textOr,
  toolName,
  words,
} from './validate-shapes.js'

const id = safeId.optional()
const mark = { prompt_cache_breakpoint: anything }
const inputPart = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal('input_text'), text: words, ...mark }),
  z.strictObject({
    type: z.literal('input_image'),
    image_url: imageUrl.nullish(),
    file_id: anything,
    detail: anything,
    ...mark,
  }),
  z
    .looseObject({ type: z.literal('input_file') })
    .refine((file) => !file.file_data || file.filename, 'needs a filename'),
])
const outputPart = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal('output_text'), text: words, annotations: anything, logprobs: anything }),
  z.strictObject({ type: z.literal('refusal'), refusal: words }),
])

const message = z.discriminatedUnion('role', [
  z.strictObject({
    type: z.literal('message'),
    role: z.enum(['user', 'system', 'developer']),
    content: textOr(inputPart),
  }),
  z.strictObject({
    type: z.literal('message'),
    role: z.literal('assistant'),
    content: textOr(outputPart),
    id,
    status: anything,
    phase: anything,
  }),
])

const exchange = { id, call_id: safeId, status: anything, caller: anything }
const async = z.boolean().optional()
const BUILT_IN = ['local_shell_call', 'shell_call', 'apply_patch_call', 'computer_call']
const HOSTED = [
  'web_search_call',
  'file_search_call',
  'code_interpreter_call',
  'image_generation_call',
  'mcp_call',
  'mcp_list_tools',
  'mcp_approval_request',
  'item_reference',
  'program',
]
const item = z.discriminatedUnion('type', [
  message,
  z
    .strictObject({
      type: z.literal('reasoning'),
      id,
      summary: z.array(z.strictObject({ type: z.literal('summary_text'), text: z.string() })),
      content: anything,
      encrypted_content: words.nullish(),
      status: anything,
    })
    .refine((item) => item.id || item.encrypted_content, 'needs an id or encrypted_content'),
  z.strictObject({
    type: z.literal('function_call'),
    name: toolName,
    arguments: jsonObject,
    async,
    namespace: anything,
    ...exchange,
  }),
  z.strictObject({
    type: z.literal('custom_tool_call'),
    name: toolName,
    input: z.string(),
    async,
    namespace: anything,
    ...exchange,
  }),
  z.strictObject({
    type: z.enum(['function_call_output', 'custom_tool_call_output']),
    output: textOr(inputPart),
    ...exchange,
  }),
  z.looseObject({ type: z.enum(BUILT_IN.flatMap((type) => [type, `${type}_output`])), call_id: safeId }),
  z.looseObject({ type: z.enum(HOSTED), id: safeId }),
  z.looseObject({ type: z.literal('mcp_approval_response'), approval_request_id: safeId, approve: z.boolean() }),
  z.looseObject({ type: z.literal('reasoning_deadline'), id: safeId, deadline: words, reason: words }),
  z.looseObject({ type: z.literal('current_time_reminder'), id: safeId, current_time: words }),
  z.looseObject({
    type: z.literal('agent_message'),
    author: words,
    recipient: words,
    content: z.array(z.looseObject({})),
  }),
  z.looseObject({ type: z.literal('compaction'), encrypted_content: words }),
  z.looseObject({
    type: z.enum([
      'tool_search_call',
      'configuration_update',
      'tool_search_output',
      'program_output',
      'additional_tools',
      'compaction_trigger',
    ]),
  }),
])

const tool = z.union([
  z.looseObject({ type: z.literal('function'), name: toolName, parameters: objectSchema.nullable() }),
  z.looseObject({ type: z.string().refine((type) => type !== 'function') }),
])

const typed = z.preprocess((given) => (typeof given === 'object' ? { type: 'message', ...given } : given), item)
const schema = z.looseObject({
  instructions: z.string().nullish(),
  input: textOr(typed),
  tools: z.array(tool).optional(),
  max_output_tokens: cap.optional(),
})

type Item = {
  type: string
  role?: unknown
  id?: unknown
  call_id?: unknown
  async?: unknown
  approval_request_id?: unknown
}

function isFromModel({ type, role }: Item): boolean {
  return type === 'message' ? role === 'assistant' : !/_(?:output|response)$/.test(type)
}

function order({ input, tools = [] }: z.infer<typeof schema>): string[] {
  const items: Item[] = typeof input === 'string' ? [] : input
  const faults: string[] = []
  const ids: unknown[] = []
  const waiting = new Map<unknown, string>()
  const inBackground = new Set(items.flatMap((item) => (item.async ? [item.call_id] : [])))
  const blocking = (): unknown[] => [...waiting.keys()].filter((id) => !inBackground.has(id))
  for (const [index, item] of items.entries()) {
    const { type, call_id } = item
    const next = items[index + 1]
    if (type === 'reasoning' && !(next && isFromModel(next))) {
      faults.push(`input[${index}]: reasoning without its required following item`)
    }
    if (type === 'message' && !isFromModel(item) && blocking().length > 0) {
      faults.push(`input[${index}]: stands between a call and its output`)
    }
    if (type === 'mcp_approval_response' && !items.slice(0, index).some(({ id }) => id === item.approval_request_id)) {
      faults.push(`input[${index}]: no approval request found for ${item.approval_request_id}`)
    }
    if (call_id === undefined || type.startsWith('tool_search') || type.startsWith('program')) continue
    if (isFromModel(item)) {
      waiting.set(call_id, type)
      ids.push(call_id)
    } else {
      if (`${waiting.get(call_id)}_output` !== type)
        faults.push(`input[${index}]: no tool call found for ${type} ${call_id}`)
      waiting.delete(call_id)
    }
  }
  for (const id of blocking()) faults.push(`no output found for call ${id}`)
  const names = tools.flatMap(({ name }) => name ?? [])
  const itemIds = items.flatMap(({ id }) => id ?? [])
  return [...faults, ...repeated('call id', ids), ...repeated('item id', itemIds), ...repeated('tool name', names)]
}

export function responsesRules(body: unknown): string[] {
  return check(schema, body, order)
}
