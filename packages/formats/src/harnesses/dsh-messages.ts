import {
  type AssistantMessage,
  type Block,
  type ContentBlock,
  type Fields,
  type Header,
  type Message,
  toolResult,
  userMessage,
} from '#core'
import { badInput, mapObjects, readContent, text } from '../content.js'
import { asFields, asList, asText, defined } from '../json.js'
import { ANY_IMAGE } from '../media.js'
import { opaque } from '../native.js'
import { FORMAT as CHAT } from '../openai-chat/read.js'
import { toolSpec } from '../settings.js'
import { disjointUsage } from './harness.js'

export const FORMAT = 'dsh'

export const STOPS = new Map<unknown, AssistantMessage['stop']>([
  ['stop', 'end'],
  ['tool-calls', 'tool-call'],
  ['max-tokens', 'length'],
  ['aborted', 'aborted'],
  ['error', 'error'],
])

/** The harness stores images outside its log, so an image is read as an `attachment:` URL with no data. */
export function readPart(part: unknown): ContentBlock {
  const { type, text: value, attachment } = asFields(part)
  if (type === 'text' && typeof value === 'string') return text(value)
  const { attachmentId, mediaType } = asFields(attachment)
  if (type !== 'image' || typeof attachmentId !== 'string') return opaque(FORMAT, part)
  return { type: 'media', mediaType: asText(mediaType) ?? ANY_IMAGE, url: `attachment:${attachmentId}` }
}

function readReplyBlock(part: unknown): Block {
  const wire = asFields(part)
  const { type, id, name } = wire
  if (type === 'reasoning') {
    return { type, text: asText(wire.text) ?? '', native: { format: CHAT, sent: { key: 'reasoning_content' } } }
  }
  if (type !== 'tool-call') return readPart(part)
  if (typeof id !== 'string' || typeof name !== 'string') throw badInput('a call needs an id and a name')
  return { type, id, name, arguments: asText(wire.arguments) ?? JSON.stringify(wire.arguments ?? {}) }
}

export function readReply({ message, usage }: Fields, stop: AssistantMessage['stop']): AssistantMessage {
  const { content, source } = asFields(message)
  const counts = asFields(usage)
  return defined({
    role: 'assistant',
    source: 'model',
    blocks: readContent(content, readReplyBlock),
    model: asText(asFields(source).model),
    stop,
    usage: disjointUsage({
      input: counts.inputTokens,
      output: counts.outputTokens,
      cacheRead: counts.cacheReadTokens,
      cacheWrite: counts.cacheWriteTokens,
      reasoning: counts.reasoningTokens,
    }),
  })
}

export function readResult({ message }: Fields): Message {
  const wire = asFields(message)
  const { toolCallId, content, isError } = 'toolCallId' in wire ? wire : asFields(asList(wire.content)[0])
  if (typeof toolCallId !== 'string') throw badInput('a result names no call')
  return toolResult(toolCallId, readContent(content, readPart), { isError: isError === true })
}

export function readUser({ content, source }: Fields): Message {
  return userMessage(readContent(content, readPart), asFields(source).kind === 'user' ? 'human' : 'harness')
}

export function readHeader({ header }: Fields): Header {
  const { config, system, tools } = asFields(header)
  const { model, provider } = asFields(config)
  const specs = Array.isArray(tools)
    ? mapObjects(tools, 'tool', (tool) => toolSpec(tool, 'parameters', 'function'))
    : undefined
  return { model: asText(model), provider: asText(provider), system: asText(system), tools: specs }
}
