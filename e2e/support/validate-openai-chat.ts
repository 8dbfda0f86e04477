import { z } from 'zod'
import {
  anything,
  base64,
  cap,
  check,
  imageUrl,
  jsonObject,
  objectSchema,
  repeated,
  textOr,
  toolName,
  words,
} from './validate-shapes.js'

const marks = { cache_control: anything, prompt_cache_breakpoint: anything }
const text = z.strictObject({ type: z.literal('text'), text: words, ...marks })
const userPart = z.discriminatedUnion('type', [
  text,
  z.strictObject({
    type: z.literal('image_url'),
    image_url: z.strictObject({ url: imageUrl, detail: anything }),
    ...marks,
  }),
  z.strictObject({
    type: z.literal('input_audio'),
    input_audio: z.strictObject({ data: base64, format: z.enum(['wav', 'mp3']) }),
  }),
  z.strictObject({
    type: z.literal('file'),
    file: z.union([z.strictObject({ file_data: words, filename: words }), z.looseObject({ file_id: words })]),
    ...marks,
  }),
])

const id = z.string().min(1).max(40)
const call = z.discriminatedUnion('type', [
  z.strictObject({
    type: z.literal('function'),
    id,
    function: z.strictObject({ name: toolName, arguments: jsonObject }),
    extra_content: anything,
  }),
  z.strictObject({ type: z.literal('custom'), id, custom: z.strictObject({ name: toolName, input: z.string() }) }),
])

const name = z.string().optional()
const message = z.discriminatedUnion('role', [
  z.strictObject({ role: z.enum(['system', 'developer']), content: textOr(text), name }),
  z.strictObject({ role: z.literal('user'), content: textOr(userPart), name }),
  z.strictObject({ role: z.literal('tool'), tool_call_id: id, content: textOr(text) }),
  z
    .strictObject({
      role: z.literal('assistant'),
      content: textOr(text).nullish(),
      tool_calls: z.array(call).min(1).optional(),
      name,
      reasoning_content: anything,
      reasoning: anything,
      reasoning_details: anything,
      extra_content: anything,
    })
    .refine(({ content, tool_calls }) => content || tool_calls, 'needs content or tool_calls'),
])

const tool = z.discriminatedUnion('type', [
  z.strictObject({
    type: z.literal('function'),
    function: z.strictObject({
      name: toolName,
      description: name,
      parameters: objectSchema.optional(),
      strict: anything,
    }),
    cache_control: anything,
  }),
  z.strictObject({ type: z.literal('custom'), custom: z.looseObject({ name: toolName }) }),
])

const schema = z.looseObject({
  messages: z.array(message).min(1),
  tools: z.array(tool).min(1).optional(),
  max_tokens: cap.optional(),
  max_completion_tokens: cap.optional(),
})

function pairing({ messages, tools = [] }: z.infer<typeof schema>): string[] {
  const faults: string[] = []
  const ids: string[] = []
  let waiting = new Set<string>()
  const close = (): void => {
    for (const id of waiting) faults.push(`call ${id} must be followed by a tool message`)
  }
  for (const [index, message] of messages.entries()) {
    if (message.role === 'tool') {
      if (!waiting.delete(message.tool_call_id))
        faults.push(`messages[${index}]: answers no call of the preceding message`)
      continue
    }
    close()
    const made = message.role === 'assistant' ? (message.tool_calls ?? []).map((call) => call.id) : []
    ids.push(...made)
    waiting = new Set(made)
  }
  close()
  const names = tools.map((tool) => (tool.type === 'function' ? tool.function : tool.custom).name)
  return [...faults, ...repeated('call id', ids), ...repeated('tool name', names)]
}

export function chatRules(body: unknown): string[] {
  return check(schema, body, pairing)
}
