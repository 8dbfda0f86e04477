import {
  type AssistantMessage,
  type Block,
  type ContentBlock,
  type Conversation,
  type Fields,
  type Header,
  isTextBlock,
  type Message,
  type ToolResult,
  type ToolSpec,
} from '#core'
import { byAuthor } from '../authors.js'
import { badInput, quoted, readContent, readItems, readOutput, text } from '../content.js'
import type { MarkItem } from '../host-items.js'
import { asFields, asText, defined } from '../json.js'
import { pushAll } from '../lists.js'
import { ANY_IMAGE, PDF } from '../media.js'
import { type Hints, nativeOf, opaque, unknownItem, withHints } from '../native.js'
import { readHeader, specFields, toolSpec } from '../settings.js'
import { liftSystem, SYSTEM_ROLES } from '../system.js'

export const FORMAT = 'anthropic'
const SENT_OF_TEXT = ['cache_control', 'citations']
const SENT_OF_MEDIA = ['cache_control', 'citations', 'title', 'context', 'transformations']
const SENT_OF_CALL = ['cache_control', 'caller', 'toolset_name']

function readMedia(wire: Fields): ContentBlock | undefined {
  const { type, media_type: mediaType, data, url } = asFields(wire.source)
  const kept = (kind: string, source: Fields) => nativeOf(FORMAT, wire, { type: kind, source }, SENT_OF_MEDIA)
  if (type === 'base64' && typeof mediaType === 'string' && typeof data === 'string') {
    const kind = mediaType.startsWith('image/') ? 'image' : 'document'
    return { type: 'media', mediaType, data, ...kept(kind, { type, media_type: mediaType, data }) }
  }
  if (type !== 'url' || typeof url !== 'string') return undefined
  return {
    type: 'media',
    mediaType: wire.type === 'image' ? ANY_IMAGE : PDF,
    url,
    ...kept(wire.type === 'image' ? 'image' : 'document', { type, url }),
  }
}

export function readPart(part: unknown): ContentBlock {
  const wire = asFields(part)
  const { type } = wire
  if (type === 'text' && typeof wire.text === 'string') {
    return { ...text(wire.text), ...nativeOf(FORMAT, wire, { type, text: wire.text }, SENT_OF_TEXT) }
  }
  return (type === 'image' || type === 'document' ? readMedia(wire) : undefined) ?? opaque(FORMAT, part)
}

export function readReplyBlock(part: unknown): Block {
  const wire = asFields(part)
  const { type, id, name, input, thinking, data } = wire
  const own = { native: { format: FORMAT } }
  if (type === 'tool_use') {
    if (typeof id !== 'string' || typeof name !== 'string') throw badInput('a tool_use block needs an id and a name')
    const native = nativeOf(FORMAT, wire, { type, id, name, input: input === undefined ? {} : input }, SENT_OF_CALL)
    return { type: 'tool-call', id, name, arguments: JSON.stringify(input) ?? '{}', ...native }
  }
  if (type === 'thinking' && typeof thinking === 'string') {
    const signature = asText(wire.signature)
    const native = nativeOf(FORMAT, wire, { type, thinking, signature })
    return defined({ type: 'reasoning', text: thinking, signature, ...own, ...native })
  }
  if (type === 'redacted_thinking' && typeof data === 'string') {
    return { type: 'reasoning', text: '', signature: data, ...nativeOf(FORMAT, wire, { data }, ['type']) }
  }
  return readPart(part)
}

function readResult(wire: Fields): ToolResult {
  const { type, tool_use_id: callId, content, is_error } = wire
  if (typeof callId !== 'string') throw badInput('a tool_result block needs a tool_use_id')
  const { blocks, hints } = readOutput(content, readPart)
  const isError = typeof is_error === 'boolean' ? is_error : undefined
  const written = { type, tool_use_id: callId, content: blocks.length > 0 ? content : undefined, is_error: isError }
  const native = nativeOf(FORMAT, wire, written, ['cache_control', 'toolset_name', 'status'], hints)
  const result: ToolResult = defined({ role: 'tool', source: 'harness', callId, isError, blocks, ...native })
  return wire.status === 'running' ? withHints(FORMAT, result, { later: true }) : result
}

/** What a message holds beside its blocks. We write its content as a list. */
function envelope(wire: Fields, role: string): ReturnType<typeof nativeOf> {
  const { content } = wire
  const hints: Hints | undefined = typeof content === 'string' ? { form: 'string' } : undefined
  return nativeOf(FORMAT, wire, { role, content: content ?? [] }, ['role'], hints)
}

export function readReply(wire: Fields): AssistantMessage {
  const blocks = readContent(wire.content, readReplyBlock)
  return { role: 'assistant', source: 'model', blocks, ...envelope(wire, 'assistant') }
}

/** The content of a user's message, as its results and the runs of blocks between them. */
export function readUserSide(content: unknown): Message[] {
  if (!Array.isArray(content)) return byAuthor(FORMAT, readContent(content, readPart))
  const messages: Message[] = []
  let run: ContentBlock[] = []
  for (const part of content) {
    if (asFields(part).type !== 'tool_result') run.push(readPart(part))
    else {
      if (run.length > 0) pushAll(messages, byAuthor(FORMAT, run))
      messages.push(readResult(asFields(part)))
      run = []
    }
  }
  return run.length > 0 || messages.length === 0 ? [...messages, ...byAuthor(FORMAT, run)] : messages
}

/** Whatever follows a result shares its message, and nothing else does, unless a hint says otherwise. */
function addUserSide(messages: Message[], wire: Fields): void {
  const { native } = envelope(wire, 'user')
  const parts: Message[] =
    wire.role === 'user'
      ? readUserSide(wire.content)
      : [{ role: 'user', source: 'harness', blocks: readContent(wire.content, readPart) }]
  for (const [index, part] of parts.entries()) {
    const joins = index > 0
    let message = part
    if (native && !joins)
      message = part.role === 'tool' ? withHints(FORMAT, part, { outer: native }) : { ...part, native }
    messages.push(joins === (messages.at(-1)?.role === 'tool') ? message : withHints(FORMAT, message, { joins }))
  }
}

function readSystem(system: unknown): Header['system'] {
  if (typeof system === 'string') return system
  const blocks = readContent(system, readPart)
  if (!blocks.every(isTextBlock)) throw badInput('the system prompt may hold only text')
  return blocks.length > 0 ? blocks : undefined
}

function readTool(wire: Fields): ToolSpec {
  const spec = toolSpec(wire, 'input_schema', wire.type)
  // Its server is declared in `mcp_servers`, which is the host's to send.
  const hints = wire.type === 'mcp_toolset' ? { needsHost: true } : undefined
  return {
    ...spec,
    ...nativeOf(FORMAT, wire, specFields(wire, 'input_schema', spec, wire.type), Object.keys(wire), hints),
  }
}

export function read(body: Fields, mark: MarkItem): Conversation {
  const messages = readItems(body.messages, 'message', mark, (wire, messages) => {
    if (wire.role === 'assistant') messages.push(readReply(wire))
    else if (wire.role === 'user' || SYSTEM_ROLES.includes(wire.role)) addUserSide(messages, wire)
    else if (typeof wire.role === 'string') messages.push(unknownItem(FORMAT, wire))
    else throw badInput(`its role must be user, assistant or system, but it is ${quoted(wire.role)}`)
  })
  const given = readSystem(body.system)
  const lifted = given === undefined ? liftSystem(FORMAT, messages) : []
  const taken = { messages: body.messages, system: given === undefined ? undefined : body.system }
  const system = lifted.length > 0 ? lifted : given
  return { header: readHeader(body, { format: FORMAT, cap: 'max_tokens', taken, system, readTool }), messages }
}
