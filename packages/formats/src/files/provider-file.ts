import { type Fields, type FoldbackError, isFields, type Transcript, type TranscriptEntry } from '#core'
import { type CodecName, codecs } from '../codecs.js'
import { badInput, quoted } from '../content.js'
import { asFields, asList, typeOf } from '../json.js'
import { itemIn } from '../native.js'
import type { Tally } from '../tally.js'
import { FOREIGN_MARKS, isPlainConverse } from './foreign.js'

/** The keys under which a request body holds its messages. */
const HISTORY_KEYS = ['messages', 'input']
/** Settings that only a request has. */
const REQUEST_KEYS = [
  'model',
  'max_tokens',
  'max_completion_tokens',
  'max_output_tokens',
  'temperature',
  'tool_choice',
  'response_format',
  'stream',
]
/** The keys under which `.traj` files, batch requests and proxy logs hold messages or a request body. */
const WRAPPER_KEYS = ['history', 'traj', 'conversation', 'body', 'request']

/** What proves a format in a message or a content part. Harnesses add fields of their own, so only its first mark counts. */
const MARKS: readonly (readonly [format: string, (wire: Fields, type: string) => boolean])[] = [
  ['anthropic', (_, type) => /^(?:server_)?tool_(?:use|result)$/.test(type)],
  ['openai-chat', (wire) => asList(wire.tool_calls).length > 0 || 'tool_call_id' in wire || 'tool_call_ids' in wire],
  ['openai-responses', (_, type) => /^(?:in|out)put_(?:text|image|file)$/.test(type)],
  ['openai-responses', (wire, type) => 'call_id' in wire && !('role' in wire) && /^$|call|output/.test(type)],
]

/** Weaker signs, used only if no mark is found, since compatible servers borrow these fields from each other. */
const HINTS: readonly (readonly [CodecName, (wire: Fields, type: string) => boolean])[] = [
  ['openai-responses', (wire, type) => 'input' in wire || (type === 'reasoning' && 'summary' in wire)],
  ['openai-chat', (_, type) => type === 'image_url'],
  [
    'anthropic',
    (wire, type) => /thinking$/.test(type) || ['system', 'input_schema', 'media_type'].some((key) => key in wire),
  ],
  ['anthropic', (wire, type) => (type === 'image' || type === 'document') && 'source' in wire],
]

/** The body or the bare history in a value, if there is one. */
function unwrap(value: unknown): Fields | readonly unknown[] | undefined {
  if (Array.isArray(value)) return value
  if (!isFields(value) || 'role' in value || 'call_id' in value) return undefined
  if ('trajectory_format' in value) return unwrap(value.messages)
  if (HISTORY_KEYS.some((key) => Array.isArray(value[key])) || typeof value.input === 'string') return value
  return WRAPPER_KEYS.map((key) => unwrap(value[key])).find(Boolean)
}

function conversationIn(values: readonly unknown[]): Fields | readonly unknown[] {
  const [only, ...others] = values.flatMap((value) => {
    const found = unwrap(value)
    return found ? [found] : []
  })
  if (only && values.length > 1) {
    const count = others.length > 0 ? `${others.length + 1} conversations` : 'a conversation and other records'
    throw badInput(`it holds ${count}; put one in a file of its own`)
  }
  return only ?? values
}

function historyOf(given: Fields | readonly unknown[]): readonly unknown[] {
  return isFields(given) ? asList(given.messages ?? given.input) : given
}

function withParts(message: unknown): Fields[] {
  return [message, ...asList(asFields(message).content)].map(asFields)
}

function markOf(marks: typeof MARKS, wire: Fields): string | undefined {
  return marks.find(([, has]) => has(wire, typeOf(wire)))?.[0]
}

function foreignMessage(position: number | undefined, format: string): FoldbackError {
  return badInput(`message ${position} is in the format of ${format}, which cannot be read from a file`)
}

function detect(given: Fields | readonly unknown[]): CodecName {
  const marked = new Map<string, number>()
  const hinted = new Set<CodecName>()
  const note = (wire: Fields, position?: number): void => {
    const type = typeOf(wire)
    for (const [format, has] of HINTS) if (has(wire, type)) hinted.add(format)
    if (position === undefined) return
    const format = markOf(MARKS, wire) ?? markOf(FOREIGN_MARKS, wire)
    if (format && !marked.has(format)) marked.set(format, position)
  }
  for (const wire of [given, ...asList(asFields(given).tools)]) note(asFields(wire))
  for (const [index, message] of historyOf(given).entries()) {
    for (const wire of withParts(message)) note(wire, index + 1)
  }
  if (marked.size === 0 && isPlainConverse(historyOf(given))) throw foreignMessage(1, 'Bedrock Converse')
  const [format = HINTS.find(([name]) => hinted.has(name))?.[0] ?? 'openai-chat', rival] = marked.keys()
  const where = (name: string): string => `message ${marked.get(name)} is in the format of ${name}`
  if (rival) throw badInput(`${where(format)}, but ${where(rival)}; say which to read with --from`)
  if (!(format in codecs)) throw foreignMessage(marked.get(format), format)
  return format as CodecName
}

/** Whether it was meant for a provider as it is. A list, or a data set's record, is what some program kept. */
function isRequest(given: Fields | readonly unknown[]): boolean {
  return isFields(given) && REQUEST_KEYS.some((key) => given[key] !== undefined)
}

/** mini-swe-agent ends a run with a message of its own that no model sees. */
function withoutExit(given: Fields | readonly unknown[], tally: Tally): unknown {
  if (isFields(given) || asFields(given.at(-1)).role !== 'exit') return given
  tally.add('exit messages left out')
  return given.slice(0, -1)
}

/** Fails, and names what the records are as far as that is known, unless the first is a message or an item. */
function checkIsHistory(records: readonly unknown[]): void {
  const first = asFields(records[0] ?? { role: 'user' })
  if ('role' in first || 'call_id' in first || /^(?:reasoning|compaction|item_reference)$/.test(typeOf(first))) return
  for (const [index, record] of records.entries()) {
    const format = withParts(record)
      .map((wire) => markOf(FOREIGN_MARKS, wire))
      .find(Boolean)
    if (format) throw foreignMessage(index + 1, format)
  }
  const keys = Object.keys(first)
    .slice(0, 6)
    .map((key) => JSON.stringify(key.slice(0, 30)))
  throw badInput(`it is JSON, but no known kind of transcript: its first record has ${keys.join(', ') || 'no fields'}`)
}

/** Reads a file's JSON values as one provider's request body, or as its messages. */
export function readProviderFile(values: readonly unknown[], from: CodecName | undefined, tally: Tally): Transcript {
  const given = conversationIn(values)
  if (!from && !isRequest(given)) checkIsHistory(historyOf(given))
  const format = from ?? detect(given)
  const { header, messages } = codecs[format].read(withoutExit(given, tally), { recorded: !isRequest(given) })
  for (const message of messages) {
    const { type = 'message', role } = itemIn(message) ?? {}
    if (type === 'message' && role !== undefined) tally.add(`messages of the unknown role ${quoted(role)}, kept unread`)
  }
  const entries = messages.map((message): TranscriptEntry => ({ kind: 'message', message }))
  const opening = Object.keys(header).length > 0 ? [{ kind: 'header', header } as const] : []
  return { format, entries: [...opening, ...entries], warnings: tally.lines() }
}
