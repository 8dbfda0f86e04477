import { type AssistantMessage, type Block, type Fields, parseJson, type Usage } from '#core'
import { asCount, asFields, asText, cutOff, defined, notAReply, replyError } from '#formats'
import { FORMAT, readReplyPart } from './read.js'
import { V4_REPLY_PARTS } from './v4.js'

const STOPS = new Map<unknown, AssistantMessage['stop']>([
  ['stop', 'end'],
  ['tool-calls', 'tool-call'],
  ['length', 'length'],
  ['content-filter', 'refusal'],
  ['error', 'error'],
])
const WHOLE_PARTS: readonly unknown[] = ['tool-call', 'tool-result', 'file', ...V4_REPLY_PARTS]

/** The totals include what was cached and what was reasoned. */
function readUsage(value: unknown): Usage | undefined {
  const [input, output] = [asFields(asFields(value).inputTokens), asFields(asFields(value).outputTokens)]
  const total = asCount(input.total)
  if (total === undefined) return undefined
  return defined({
    input: total,
    output: asCount(output.total) ?? 0,
    cacheRead: asCount(input.cacheRead),
    cacheWrite: asCount(input.cacheWrite),
    reasoning: asCount(output.reasoning),
  })
}

function outputOf({ result: value, isError }: Fields): Fields {
  return { type: isError ? 'error-json' : typeof value === 'string' ? 'text' : 'json', value }
}

/** A part of a reply as the SDK will hand it back in the next prompt, if it will. */
function asPromptPart(part: Fields): Fields | undefined {
  const { type, text, toolCallId, toolName, providerMetadata: providerOptions } = part
  if (type === 'reasoning' || (type === 'text' && text)) return { type, text, providerOptions }
  if (type === 'file') return { type, data: part.data, mediaType: part.mediaType, providerOptions }
  if (V4_REPLY_PARTS.includes(type)) return defined({ ...part, providerMetadata: undefined, providerOptions })
  if (type === 'tool-result' && !part.preliminary) {
    return { type, toolCallId, toolName, output: outputOf(part), providerOptions }
  }
  if (type !== 'tool-call') return undefined
  const input = parseJson(asText(part.input)?.trim() || '{}')
  return { type, toolCallId, toolName, input, providerExecuted: part.providerExecuted, providerOptions }
}

function blocksOf(part: Fields): Block[] {
  const promptPart = asPromptPart(part)
  if (!promptPart) return []
  const block = readReplyPart(promptPart)
  // Arguments that are not JSON are kept as far as they came.
  const isBroken = block.type === 'tool-call' && promptPart.input === undefined
  return [isBroken ? { ...block, arguments: String(part.input) } : block]
}

export function reply(result: unknown): AssistantMessage {
  const { content, finishReason, usage, response } = asFields(result)
  if (!Array.isArray(content)) throw notAReply(FORMAT, result)
  const { unified, raw } = asFields(finishReason)
  return defined({
    role: 'assistant',
    source: 'model',
    blocks: content.map(asFields).flatMap(blocksOf),
    model: asText(asFields(response).modelId),
    stop: raw === 'model_context_window_exceeded' ? 'window' : STOPS.get(unified),
    usage: readUsage(usage),
  })
}

export function streamedReply(chunks: readonly unknown[]): AssistantMessage {
  const content: Fields[] = []
  const growing = new Map<string, Fields>()
  let response: Fields = {}
  let finish: Fields | undefined
  for (const part of chunks.map(asFields)) {
    if (part.type === 'error') throw replyError(FORMAT, part.error)
    if (part.type === 'response-metadata') response = { ...response, ...defined(part) }
    if (part.type === 'finish') finish = part
    if (WHOLE_PARTS.includes(part.type)) content.push(part)

    const [, type, phase] = /^(text|reasoning)-(start|delta|end)$/.exec(String(part.type)) ?? []
    if (!type) continue
    const key = `${type} ${part.id}`
    const known = phase === 'start' ? undefined : growing.get(key)
    const grown = known ?? { type, text: '' }
    if (!known) content.push(grown)
    growing.set(key, grown)
    grown.text += asText(part.delta) ?? ''
    grown.providerMetadata = part.providerMetadata ?? grown.providerMetadata
  }
  if (!finish) throw cutOff(FORMAT)
  return reply({ ...finish, content, response })
}
