import { type AssistantMessage, type Fields, isFields, toolCalls, type Usage } from '#core'
import { cutOff, notAReply, replyError } from '../content.js'
import { asCount, asFields, asList, asText, defined, typeOf } from '../json.js'
import { FORMAT, REASONING_KEYS, readReply } from './read.js'

const STOPS = new Map<unknown, AssistantMessage['stop']>([
  ['stop', 'end'],
  ['tool_calls', 'tool-call'],
  ['function_call', 'tool-call'],
  ['length', 'length'],
  ['model_length', 'window'],
  ['content_filter', 'refusal'],
  ['error', 'error'],
])
/** The fields that a stream sends in pieces. Any other is sent whole, and maybe again. */
const IN_PIECES = new Set([
  'content',
  'refusal',
  'arguments',
  'input',
  'text',
  'thinking',
  'summary',
  ...REASONING_KEYS,
])

/** The fields that may hold a list of parts, or a text, and in one stream both by turns. */
const PARTS = ['content', 'thinking']

/** `prompt_tokens` includes what was cached. */
function readUsage(value: unknown): Usage | undefined {
  const usage = asFields(value)
  const input = asCount(usage.prompt_tokens)
  if (input === undefined) return undefined
  const details = asFields(usage.prompt_tokens_details)
  return defined({
    input,
    output: asCount(usage.completion_tokens) ?? 0,
    cacheRead: asCount(details.cached_tokens ?? usage.prompt_cache_hit_tokens ?? usage.cached_tokens),
    cacheWrite: asCount(details.cache_write_tokens),
    reasoning: asCount(asFields(usage.completion_tokens_details).reasoning_tokens),
  })
}

export function reply(response: unknown): AssistantMessage {
  const { choices, error, model, usage } = asFields(response)
  const choice = asFields(asList(choices)[0])
  if (error ?? choice.error) throw replyError(FORMAT, error ?? choice.error)
  if (!isFields(choice.message)) throw notAReply(FORMAT, response)
  const message = readReply(choice.message)
  const stated = choice.message.refusal ? 'refusal' : STOPS.get(choice.finish_reason)
  const stop = stated === 'end' && toolCalls(message).length > 0 ? 'tool-call' : stated
  return defined({ ...message, model: asText(model), stop, usage: readUsage(usage ?? choice.usage) })
}

function grow(whole: Fields, delta: Fields): Fields {
  const grown = Object.entries(delta).map(([key, piece]) => {
    const before = whole[key]
    if (PARTS.includes(key) && piece && [before, piece].some(Array.isArray)) return [key, growParts(before, piece)]
    if (IN_PIECES.has(key) && typeof piece === 'string' && !Array.isArray(before))
      return [key, (asText(before) ?? '') + piece]
    if (Array.isArray(piece)) return [key, piece.reduce(growList, [...asList(before)])]
    return [key, isFields(piece) ? grow(asFields(before), piece) : piece || (before ?? piece)]
  })
  return { ...whole, ...Object.fromEntries(grown) }
}

function asParts(content: unknown): readonly unknown[] {
  return typeof content === 'string' && content !== '' ? [{ type: 'text', text: content }] : asList(content)
}

/** A text or a thought goes on from the part before it, if that is of its type. */
function growParts(before: unknown, pieces: unknown): unknown[] {
  const parts = [...asParts(before)]
  for (const piece of asParts(pieces)) {
    const type = typeOf(piece)
    const goesOn = (type === 'text' || type === 'thinking') && typeOf(parts.at(-1)) === type
    parts.push(goesOn ? grow(asFields(parts.pop()), asFields(piece)) : piece)
  }
  return parts
}

/** Pieces of one item share an index. Some servers give none, or the same to all, and then a new id starts an item. */
function growList(list: unknown[], piece: unknown): unknown[] {
  const { index, id, type } = asFields(piece)
  const position = list.findLastIndex((item) => {
    const known = asFields(item)
    const sameKind = !type || !known.type || type === known.type
    return (
      known.index === index && sameKind && (index === undefined && !id ? !type : !id || !known.id || id === known.id)
    )
  })
  if (position < 0 || !isFields(piece)) list.push(piece)
  else list[position] = grow(asFields(list[position]), piece)
  return list
}

export function streamedReply(chunks: readonly unknown[]): AssistantMessage {
  let message: Fields = { role: 'assistant', content: null }
  const last: Fields = {}
  for (const { choices, error, model, usage, x_groq } of chunks.map(asFields)) {
    const choice = asFields(asList(choices).find((item) => !asFields(item).index))
    if (error ?? choice.error) throw replyError(FORMAT, error ?? choice.error)
    message = grow(message, asFields(choice.delta))
    last.model = model || last.model
    // Kimi puts usage in the choice, and Groq in a field of its own. Some servers fill the other chunks' with zeros.
    last.usage =
      [usage, choice.usage, asFields(x_groq).usage].find((one) => readUsage(one)?.input) ?? last.usage ?? usage
    last.finish = choice.finish_reason || last.finish
  }
  if (!last.finish) throw cutOff(FORMAT)
  if (message.tool_calls)
    message.tool_calls = asList(message.tool_calls).map((call) => ({ ...asFields(call), index: undefined }))
  message.content ||= null
  return reply({ model: last.model, usage: last.usage, choices: [{ message, finish_reason: last.finish }] })
}
