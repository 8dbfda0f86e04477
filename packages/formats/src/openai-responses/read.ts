import {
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
  toolCalls,
} from '#core'
import { byAuthor } from '../authors.js'
import { badInput, listHint, quoted, readContent, readItems, readOutput, text } from '../content.js'
import type { MarkItem } from '../host-items.js'
import { asFields, asList, asText, defined, typeOf } from '../json.js'
import { pushAll } from '../lists.js'
import { ANY_IMAGE, isImage, mediaAt, PDF } from '../media.js'
import { type Hints, nativeOf, opaque, unknownItem, withHints } from '../native.js'
import { readHeader, specFields, toolSpec } from '../settings.js'
import { liftSystem, SYSTEM_ROLES } from '../system.js'
import {
  CALLS,
  type CallKind,
  CUSTOM_CALL,
  callAnswered,
  FORMAT,
  FUNCTION_CALL,
  isAnswer,
  isHostItem,
  isUnknownItem,
  PARAGRAPH,
} from './items.js'

const SENT_OF_PART = ['detail', 'filename', 'prompt_cache_breakpoint']
const TEXT_PART = /^(?:(?:input_|output_)?text)?$/
const SENT_OF_CALL = ['type', 'id', 'namespace', 'caller', 'async']

function readPart(part: unknown): ContentBlock {
  const wire = asFields(part)
  const { type, image_url, file_data, file_url } = wire
  const kept = (written: Fields) => nativeOf(FORMAT, wire, written, SENT_OF_PART)
  if (typeof wire.text === 'string' && TEXT_PART.test(typeOf(part)))
    return { ...text(wire.text), ...kept({ type: 'input_text', text: wire.text }) }
  const image = type === 'input_image' && typeof image_url === 'string' ? mediaAt(image_url, ANY_IMAGE) : undefined
  if (image && isImage(image)) return { ...image, ...kept({ type, image_url, detail: 'auto' }) }
  const file = type === 'input_file' && typeof file_data === 'string' ? mediaAt(file_data, '') : undefined
  if (file?.data !== undefined && !isImage(file)) return { ...file, ...kept({ type, file_data }) }
  if (type === 'input_file' && typeof file_url === 'string') {
    return { type: 'media', mediaType: PDF, url: file_url, ...kept({ type, file_url }) }
  }
  return opaque(FORMAT, part)
}

/** A block for each part. The first holds the item's own fields. An item with a part that is not text is one opaque block. */
function readSaid(wire: Fields): Block[] {
  const { role, content } = wire
  const item = (hints: Hints | undefined) => nativeOf(FORMAT, wire, { role, content }, ['id', 'phase'], hints)
  if (typeof content === 'string') return [{ ...text(content), ...item(wire.id ? { form: 'string' } : undefined) }]
  const parts = asList(content).map(asFields)
  const keyOf = (part: Fields): string => (part.type === 'refusal' ? 'refusal' : 'text')
  if (parts.length === 0 || parts.some((part) => typeof part[keyOf(part)] !== 'string')) return [opaque(FORMAT, wire)]
  return parts.map((part, index) => {
    const key = keyOf(part)
    const inner = nativeOf(FORMAT, part, { type: 'output_text', [key]: part[key] }).native
    const hints: Hints = defined({ form: 'parts', inner, as: key === 'text' ? undefined : key })
    const block = text(`${part[key]}`)
    return index === 0 ? { ...block, ...item(hints) } : withHints(FORMAT, block, { ...hints, joins: true })
  })
}

/** The text is the summary's parts as paragraphs. Their lengths are sent, since they must come back as they were. */
function readReasoning(wire: Fields): ReasoningBlock {
  const parts = asList(wire.summary).map(asFields)
  const isPlain = parts.every(
    (part) => part.type === 'summary_text' && asText(part.text) && Object.keys(part).length === 2,
  )
  const texts = isPlain ? parts.map((part) => `${part.text}`) : []
  const signature = asText(wire.encrypted_content)
  const summary = isPlain && Array.isArray(wire.summary) ? wire.summary : []
  const written = { type: 'reasoning', summary, encrypted_content: signature }
  const { native = { format: FORMAT } } = nativeOf(FORMAT, wire, written, ['id', 'content', 'summary'])
  if (texts.length > 1) native.sent = { ...native.sent, lengths: texts.map(({ length }) => length) }
  return defined({ type: 'reasoning', text: texts.join(PARAGRAPH), signature, native })
}

function readCall(wire: Fields, { key, name: builtIn }: CallKind): ToolCall {
  const id = asText(wire.call_id) ?? asText(wire.id) ?? ''
  const name = builtIn ?? asText(wire.name)
  if (name === undefined) throw badInput(`its name must be text, but it is ${quoted(wire.name)}`)
  const given = wire[key]
  const isParsed = builtIn !== undefined || isFields(given)
  const written = isParsed ? (JSON.stringify(given) ?? '') : (asText(given) ?? '')
  const base = { type: FUNCTION_CALL, call_id: id, name: builtIn ? undefined : name, [key]: isParsed ? given : written }
  const hints = isParsed && !builtIn ? { as: 'object' } : undefined
  const native = nativeOf(FORMAT, wire, base, builtIn ? Object.keys(wire) : SENT_OF_CALL, hints)
  const call: ToolCall = { type: 'tool-call', id, name, arguments: written, ...native }
  return wire.async === true ? withHints(FORMAT, call, { later: true }) : call
}

/** The blocks of an item that the model wrote, or undefined if it comes from the host's side. */
export function readReplyItem(wire: Fields): Block[] | undefined {
  const { type, role } = wire
  if (role !== undefined && (type ?? 'message') === 'message') return role === 'assistant' ? readSaid(wire) : undefined
  if (type === 'reasoning') return [readReasoning(wire)]
  const kind = CALLS.get(type)
  if (kind) return [readCall(wire, kind)]
  if (typeof type !== 'string' && wire.id === undefined) throw badInput('an item needs a role or a type')
  return isHostItem(wire) ? undefined : [opaque(FORMAT, wire)]
}

function readResult(wire: Fields, call: string): ToolResult {
  const { output } = wire
  const callId = asText(wire.call_id) ?? asText(wire.id) ?? ''
  const result = { role: 'tool', source: 'harness', callId } as const
  const written = { type: `${FUNCTION_CALL}_output`, call_id: callId, output: output ?? '' }
  if (call === FUNCTION_CALL || call === CUSTOM_CALL) {
    const { blocks, hints } = readOutput(output, readPart)
    const base = { ...written, type: undefined, output: blocks.length > 0 ? output : '' }
    return { ...result, blocks, ...nativeOf(FORMAT, wire, base, ['caller'], hints) }
  }
  const { type, image_url } = asFields(output)
  if (type === 'computer_screenshot' && typeof image_url === 'string') {
    const native = nativeOf(FORMAT, wire, { ...written, output: { image_url } }, Object.keys(wire))
    return { ...result, blocks: [mediaAt(image_url, ANY_IMAGE)], ...native }
  }
  const isText = typeof written.output === 'string'
  const { native } = nativeOf(FORMAT, wire, written, Object.keys(wire))
  const blocks = [text(isText ? `${written.output}` : JSON.stringify(output))]
  return {
    ...result,
    blocks,
    native: { format: FORMAT, ...native, sent: { ...native?.sent, ...(!isText && { json: true }) } },
  }
}

/** The messages of an item from the host's side. */
export function readHostItem(wire: Fields): Message[] {
  const { type, role, content } = wire
  const call = callAnswered(type)
  if (call) return [readResult(wire, call)]
  if (type === 'compaction') return [{ ...unknownItem(FORMAT, wire), source: 'checkpoint' }]
  if (isHostItem(wire)) return [unknownItem(FORMAT, wire, isAnswer(wire) ? { attached: true } : undefined)]
  if (role !== 'user' && !SYSTEM_ROLES.includes(role)) {
    if (typeof role === 'string') return [unknownItem(FORMAT, wire)]
    throw badInput(`its role must be system, developer, user or assistant, but it is ${quoted(role)}`)
  }
  const blocks = readContent(content, readPart)
  const written = { role: 'user', content: blocks.length > 0 ? content : null }
  const native = nativeOf(FORMAT, wire, written, ['role'], listHint(content))
  if (role !== 'user') return [{ role: 'user', source: 'harness', blocks, ...native }]
  const [first, ...rest] = byAuthor(FORMAT, blocks)
  return [{ ...first, ...native }, ...rest]
}

function readTool(wire: Fields): ToolSpec {
  const spec = toolSpec(wire, 'parameters', wire.type)
  const written = { ...specFields(wire, 'parameters', spec, wire.type), type: 'function' }
  const strict = (wire.type ?? 'function') === 'function' && { strict: false }
  return { ...spec, ...nativeOf(FORMAT, wire, { ...written, ...strict }, Object.keys(wire)) }
}

/** An unknown item is part of the reply before it, if that reply is not over: it waits for a result, or more of it is `next`. */
function isWithinReply(last: Message | undefined, items: readonly unknown[], next: number): boolean {
  if (last?.role !== 'assistant') return false
  if (last.blocks.findLast(({ type }) => type !== 'opaque')?.type === 'reasoning' || toolCalls(last).length > 0)
    return true
  let position = next
  while (position < items.length && isUnknownItem(asFields(items[position]))) position++
  const { role = 'assistant', type } = asFields(items[position])
  return position < items.length && role === 'assistant' && !isHostItem({ type })
}

export function read(body: Fields, mark: MarkItem): Conversation {
  const { input, instructions } = body
  const isText = typeof input === 'string'
  // A stored prompt may be all that a request has.
  const items = isText ? [{ role: 'user', content: input }] : (input ?? (body.prompt && []))
  let position = 0
  const messages = readItems(items, 'item', mark, (wire, messages) => {
    const blocks = readReplyItem(wire)
    const last = messages.at(-1)
    position++
    if (isUnknownItem(wire) && !isWithinReply(last, asList(items), position)) {
      messages.push(unknownItem(FORMAT, wire, wire.call_id === undefined ? undefined : { attached: true }))
    } else if (!blocks) pushAll(messages, readHostItem(wire))
    else if (last?.role === 'assistant') pushAll(last.blocks, blocks)
    else messages.push({ role: 'assistant', source: 'model', blocks })
  })
  const given = asText(instructions)
  const lifted = liftSystem(FORMAT, messages)
  const system = lifted.length > 0 ? [...(given === undefined ? [] : [text(given)]), ...lifted] : given
  const spelling = { cap: 'max_output_tokens', hints: isText ? ({ form: 'string' } as const) : undefined, readTool }
  const header = readHeader(body, { format: FORMAT, taken: { input, instructions: given }, system, ...spelling })
  return { header, messages }
}
