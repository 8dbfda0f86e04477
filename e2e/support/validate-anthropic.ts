import { z } from 'zod'
import {
  anything,
  base64,
  cap,
  check,
  objectSchema,
  repeated,
  safeId,
  textOr,
  webUrl,
  words,
} from './validate-shapes.js'

const MAX_MARKS = 4
const MAX_MESSAGES = 100_000

const toolName = z.string().regex(/^[a-zA-Z0-9_-]{1,128}$/)
const cache_control = z.looseObject({ type: z.literal('ephemeral') }).nullish()
const text = z.strictObject({ type: z.literal('text'), text: words, cache_control, citations: anything })

function source(...mediaTypes: string[]) {
  return z.discriminatedUnion('type', [
    z.strictObject({ type: z.literal('base64'), media_type: z.enum(mediaTypes), data: base64 }),
    z.strictObject({ type: z.literal('url'), url: webUrl }),
    z.looseObject({ type: z.enum(['file', 'text', 'content']) }),
  ])
}

const content = [
  text,
  z.strictObject({
    type: z.literal('image'),
    source: source('image/png', 'image/jpeg', 'image/gif', 'image/webp'),
    cache_control,
    transformations: anything,
  }),
  z.strictObject({
    type: z.literal('document'),
    source: source('application/pdf'),
    cache_control,
    title: anything,
    context: anything,
    citations: anything,
  }),
  z.looseObject({
    type: z.enum(['search_result', 'container_upload', 'tool_reference', 'browser_state', 'compaction']),
  }),
] as const

const result = z
  .strictObject({
    type: z.literal('tool_result'),
    tool_use_id: safeId,
    content: textOr(z.discriminatedUnion('type', content)).optional(),
    is_error: z.boolean().optional(),
    cache_control,
    toolset_name: anything,
    status: z.enum(['running', 'completed', 'failed']).optional(),
  })
  .refine(
    ({ status, is_error }) => status === undefined || is_error === undefined,
    'status and is_error exclude each other',
  )

const SERVER_TOOLS = [
  'web_search',
  'web_fetch',
  'code_execution',
  'bash_code_execution',
  'text_editor_code_execution',
  'tool_search',
  'advisor',
  'mcp',
]
const replyBlock = z.discriminatedUnion('type', [
  text,
  z.strictObject({ type: z.literal('thinking'), thinking: z.string(), signature: words }),
  z.strictObject({ type: z.literal('redacted_thinking'), data: words }),
  z.strictObject({
    type: z.literal('tool_use'),
    id: safeId,
    name: toolName,
    input: z.looseObject({}),
    cache_control,
    caller: anything,
    toolset_name: anything,
  }),
  z.looseObject({ type: z.enum(['server_tool_use', 'mcp_tool_use']), id: safeId }),
  z.looseObject({ type: z.enum(SERVER_TOOLS.map((tool) => `${tool}_tool_result`)), tool_use_id: safeId }),
  z.looseObject({ type: z.enum(['compaction', 'container_upload', 'mcp_tool_listing', 'fallback']) }),
])

const toolChange = z.strictObject({
  type: z.enum(['tool_addition', 'tool_removal']),
  tool: z.looseObject({}),
  cache_control,
})

const message = z.discriminatedUnion('role', [
  z.strictObject({ role: z.literal('user'), content: textOr(z.discriminatedUnion('type', [...content, result])) }),
  z.strictObject({ role: z.literal('assistant'), content: textOr(replyBlock) }),
  z
    .strictObject({
      role: z.literal('system'),
      content: textOr(z.discriminatedUnion('type', [text, toolChange])).optional(),
      clear_at: z.enum(['next_user_message', 'never']).nullish(),
      output_config: z.looseObject({}).nullish(),
    })
    .refine(({ content, output_config }) => content || Object.keys(output_config ?? {}).length > 0, 'says nothing'),
])

const tool = z.union([
  z.looseObject({ name: toolName, input_schema: objectSchema }),
  z.looseObject({ type: z.string().regex(/_\d{8}$|toolset/), name: toolName.optional() }),
])

const schema = z.looseObject({
  max_tokens: cap,
  system: textOr(text).optional(),
  messages: z.array(message).min(1).max(MAX_MESSAGES),
  tools: z.array(tool).optional(),
})

type Body = z.infer<typeof schema>
type Block = { type: string; id?: unknown; tool_use_id?: unknown; status?: unknown }

/** The provider joins neighbours of one role before it applies its rules. */
function turnsOf({ messages }: Body): { role: string; blocks: Block[] }[] {
  const turns: { role: string; blocks: Block[] }[] = []
  for (const { role, content = [] } of messages) {
    if (turns.at(-1)?.role !== role) turns.push({ role, blocks: [] })
    turns.at(-1)?.blocks.push(...(typeof content === 'string' ? [{ type: 'text' }] : content))
  }
  return turns
}

function marksIn(items: unknown): number {
  if (!Array.isArray(items)) return 0
  return items.reduce((sum, item) => sum + (item?.cache_control ? 1 : 0) + marksIn(item?.content), 0)
}

/** A system message stands between a user's turn and the reply to it. */
function placement(turns: ReturnType<typeof turnsOf>): string[] {
  const opensWell = turns[0]?.role === 'user' || turns[0]?.blocks[0]?.type === 'compaction'
  const misplaced = turns.flatMap(({ role }, index) =>
    role === 'system' && (turns[index - 1]?.role !== 'user' || turns[index + 1]?.role === 'user')
      ? [`turn ${index}: a system message must follow a user message, and precede a reply or end the list`]
      : [],
  )
  return opensWell ? misplaced : ['the first message must be from the user', ...misplaced]
}

function order(body: Body): string[] {
  const turns = turnsOf(body)
  const faults = placement(turns)
  /** The calls whose last result had the status `running`. */
  const unfinished = new Set<unknown>()
  const ids: unknown[] = []
  const running = new Set<unknown>()
  let waiting = new Set<unknown>()
  for (const [index, { role, blocks }] of [...turns, { role: 'end', blocks: [] }].entries()) {
    const fault = (what: string): number => faults.push(`turn ${index}: ${what}`)
    for (const [position, { type, id, tool_use_id, status }] of blocks.entries()) {
      if (type === 'tool_result') {
        if (!waiting.delete(tool_use_id) && !unfinished.delete(tool_use_id))
          fault(`result ${tool_use_id} has no call in the previous message`)
        if (status === 'running') unfinished.add(tool_use_id)
        if (position > 0 && blocks[position - 1]?.type !== type) fault('results must come before any other block')
      } else if (role === 'user' && running.size > 0) fault('only results may follow an unresolved server tool')
      else if (type.endsWith('_tool_use')) running.add(id)
      else if (type.endsWith('_tool_result') && !running.delete(tool_use_id)) fault(`${type} has no server call`)
    }
    for (const id of waiting) fault(`call ${id} has no result directly after it`)
    if (blocks.at(-1)?.type.endsWith('thinking')) fault('a reply cannot end with thinking')
    const made = blocks.filter(({ type }) => type === 'tool_use').map(({ id }) => id)
    ids.push(...made)
    waiting = new Set(made)
  }
  const marks = marksIn(body.tools) + marksIn(body.system) + marksIn(body.messages) + marksIn([body])
  if (marks > MAX_MARKS) faults.push(`${marks} blocks have cache_control, and at most ${MAX_MARKS} may`)
  const names = (body.tools ?? []).flatMap(({ name }) => name ?? [])
  return [...faults, ...repeated('call id', ids), ...repeated('tool name', names)]
}

export function anthropicRules(body: unknown): string[] {
  return check(schema, body, order)
}
