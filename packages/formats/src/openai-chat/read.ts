import {
  type AssistantMessage,
  type Block,
  type ContentBlock,
  type Conversation,
  type Fields,
  isFields,
  type Message,
  type ReasoningBlock,
  type ToolCall,
  type ToolResult,
  type ToolSpec,
} from '#core'
import { byAuthor } from '../authors.js'
import {
  badInput,
  listHint,
  mapObjects,
  quoted,
  readContent,
  readItems,
  readOutput,
  soleText,
  text,
} from '../content.js'
import type { MarkItem } from '../host-items.js'
import { asFields, asText } from '../json.js'
import { pushAll } from '../lists.js'
import { ANY_IMAGE, mediaAt } from '../media.js'
import { type Hints, nativeOf, opaque, unknownItem, withHints } from '../native.js'
import { readHeader, specFields, toolSpec } from '../settings.js'
import { liftSystem, lowerSystem, SYSTEM_ROLES } from '../system.js'

export const FORMAT = 'openai-chat'
/** Where compatible servers put a reply's reasoning, which some of them need back. */
export const REASONING_KEYS = ['reasoning_content', 'reasoning']
const SENT_OF_PART = ['cache_control', 'prompt_cache_breakpoint', 'image_url', 'file']
/** `extra_content` holds Gemini's thought signatures, and `reasoning_details` OpenRouter's. */
const SENT_OF_REPLY = ['name', 'extra_content', 'reasoning_details']
const PLAIN_SYSTEM = JSON.stringify({ format: FORMAT, sent: { role: 'system' } })

function readPart(part: unknown): ContentBlock {
  const wire = asFields(part)
  const { type } = wire
  const kept = (written: Fields, hints?: Hints) => nativeOf(FORMAT, wire, { type, ...written }, SENT_OF_PART, hints)
  if (type === 'text' && typeof wire.text === 'string') return { ...text(wire.text), ...kept({ text: wire.text }) }
  if (type === 'refusal' && typeof wire.refusal === 'string') {
    return { ...text(wire.refusal), ...kept({ refusal: wire.refusal }, { as: 'refusal part' }) }
  }
  const url = asText(wire.image_url) ?? asText(asFields(wire.image_url).url)
  if (type === 'image_url' && url !== undefined) {
    const isBare = wire.image_url === url
    const media = mediaAt(url, ANY_IMAGE)
    const as = isBare ? 'bare url' : media.mediaType.startsWith('image/') ? undefined : 'image'
    return { ...media, ...kept({ image_url: isBare ? url : { url } }, as ? { as } : undefined) }
  }
  const { file_data } = asFields(wire.file)
  const file = type === 'file' && typeof file_data === 'string' ? mediaAt(file_data, '') : undefined
  if (file?.data !== undefined && !/^(?:image|audio)\//.test(file.mediaType)) {
    return { ...file, ...kept({ file: { file_data } }) }
  }
  const { data, format } = asFields(wire.input_audio)
  if (type === 'input_audio' && typeof data === 'string' && typeof format === 'string') {
    return { type: 'media', mediaType: `audio/${format}`, data, ...kept({ input_audio: { data, format } }) }
  }
  return opaque(FORMAT, part)
}

function readCall(wire: Fields): ToolCall {
  const id = asText(wire.id) ?? ''
  const [kind, key] = wire.type === 'custom' ? ['custom', 'input'] : ['function', 'arguments']
  const { name, [key]: given } = asFields(wire[kind])
  if (typeof name !== 'string') throw badInput(`its ${kind}.name must be text, but it is ${quoted(name)}`)
  const isParsed = isFields(given)
  const written = isParsed ? JSON.stringify(given) : (asText(given) ?? '')
  const base = { id, type: 'function', [kind]: { name, [key]: isParsed ? given : written } }
  const sendable = kind === 'custom' ? ['type'] : ['extra_content']
  const native = nativeOf(FORMAT, wire, base, sendable, isParsed ? { as: 'object' } : undefined)
  return { type: 'tool-call', id, name, arguments: written, ...native }
}

/** Before `tool_calls`, a reply made one call, which had no id and was answered by name. */
function legacyId(name: unknown): string {
  return `function_${name}`
}

function readCalls({ tool_calls, function_call }: Fields): ToolCall[] {
  if (!isFields(function_call)) return tool_calls ? mapObjects(tool_calls, 'tool call', readCall) : []
  const legacy = readCall({ id: legacyId(function_call.name), type: 'function', function: function_call })
  return [withHints(FORMAT, legacy, { joins: false }), ...readCalls({ tool_calls })]
}

export function readReply(wire: Fields): AssistantMessage {
  const content = readContent(wire.content, readPart)
  const calls = readCalls(wire)
  const written: Fields = { role: 'assistant', content: content.length > 0 ? wire.content : null }
  if (Array.isArray(wire.tool_calls) && wire.tool_calls.length > 0) written.tool_calls = wire.tool_calls
  if (isFields(wire.function_call)) written.function_call = wire.function_call
  const reasoning: ReasoningBlock[] = []
  for (const key of REASONING_KEYS) {
    const thought = wire[key]
    if (typeof thought !== 'string') continue
    written[key] = thought
    reasoning.push({ type: 'reasoning', text: thought, native: { format: FORMAT, sent: { key } } })
  }
  const blocks: Block[] = [...reasoning, ...content]
  if (typeof wire.refusal === 'string') {
    written.refusal = wire.refusal
    blocks.push(withHints(FORMAT, text(wire.refusal), { as: 'refusal' }))
  }
  const native = nativeOf(FORMAT, wire, written, SENT_OF_REPLY, listHint(wire.content))
  return { role: 'assistant', source: 'model', blocks: [...blocks, ...calls], ...native }
}

function readResult(wire: Fields): ToolResult {
  const { role, tool_call_id, tool_call_ids, name, content } = wire
  const listed = Array.isArray(tool_call_ids) ? tool_call_ids[0] : undefined
  const callId = role === 'function' ? legacyId(name) : (asText(tool_call_id ?? listed) ?? '')
  const { blocks, hints } = readOutput(content, readPart)
  const written = { role: 'tool', tool_call_id: callId, content: blocks.length > 0 ? content : null }
  const native = nativeOf(FORMAT, wire, written, [], hints)
  return { role: 'tool', source: 'harness', callId, blocks, ...native }
}

function readMessage(wire: Fields): Message[] {
  const { role, content } = wire
  if (role === 'assistant') return [readReply(wire)]
  if (role === 'tool' || role === 'function') return [readResult(wire)]
  if (role !== 'user' && !SYSTEM_ROLES.includes(role)) {
    if (typeof role === 'string') return [unknownItem(FORMAT, wire)]
    throw badInput(`its role must be system, developer, user, assistant or tool, but it is ${quoted(role)}`)
  }
  const blocks = readContent(content, readPart)
  const written = { role: 'user', content: blocks.length > 0 ? content : null }
  const native = nativeOf(FORMAT, wire, written, ['role', 'name'], listHint(content))
  if (role !== 'user') {
    return [{ role: 'user', source: 'harness', blocks, ...native }]
  }
  const [first, ...rest] = byAuthor(FORMAT, blocks)
  return [{ ...first, ...native }, ...rest]
}

function readTool(wire: Fields): ToolSpec {
  const kind = wire.type === 'custom' ? 'custom' : 'function'
  // A compatible server's own tool, such as a search, is known by its type alone.
  const isBuiltIn = (wire.type ?? kind) !== kind
  const inner = isBuiltIn ? {} : asFields(wire[kind])
  const spec = toolSpec(inner, 'parameters', isBuiltIn ? wire.type : 'function')
  const written = {
    type: 'function',
    [kind]: isBuiltIn ? undefined : specFields(inner, 'parameters', spec, 'function'),
  }
  return {
    ...spec,
    ...nativeOf(FORMAT, wire, written, isBuiltIn ? Object.keys(wire) : ['type', kind, 'cache_control']),
  }
}

export function read(body: Fields, mark: MarkItem): Conversation {
  const messages = readItems(body.messages, 'message', mark, (wire, earlier) => pushAll(earlier, readMessage(wire)))
  const lifted = liftSystem(FORMAT, messages)
  const [first, ...others] = lowerSystem(lifted).leading
  const isPlain = others.length === 0 && JSON.stringify(first?.native) === PLAIN_SYSTEM
  const system = first && ((isPlain ? soleText(first.blocks) : undefined) ?? lifted)
  const cap = ['max_completion_tokens', 'max_tokens'].find((key) => body[key])
  const spelling = { cap: cap ?? 'max_tokens', hints: cap ? { as: cap } : undefined }
  const header = readHeader(body, { format: FORMAT, taken: { messages: body.messages }, system, readTool, ...spelling })
  return { header, messages }
}
