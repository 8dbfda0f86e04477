import {
  type AssistantMessage,
  type Block,
  type ContentBlock,
  type Fields,
  type Message,
  parseJson,
  toolResult,
  userMessage,
} from '#core'
import { FORMAT as ANTHROPIC } from '../anthropic/read.js'
import { byAuthor } from '../authors.js'
import { badInput, readContent, text } from '../content.js'
import { asFields, asText, defined } from '../json.js'
import { ANY_IMAGE } from '../media.js'
import { opaque } from '../native.js'
import { FORMAT as CHAT, REASONING_KEYS } from '../openai-chat/read.js'
import { FORMAT as RESPONSES } from '../openai-responses/items.js'
import { readReplyItem } from '../openai-responses/read.js'
import { disjointUsage } from './harness.js'

export const FORMAT = 'pi'

const STOPS = new Map<unknown, AssistantMessage['stop']>([
  ['stop', 'end'],
  ['toolUse', 'tool-call'],
  ['length', 'length'],
  ['aborted', 'aborted'],
  ['error', 'error'],
])

export function readPart(part: unknown): ContentBlock {
  const { type, text: value, data, mimeType } = asFields(part)
  if (type === 'text' && typeof value === 'string') return text(value)
  if (type !== 'image' || typeof data !== 'string') return opaque(FORMAT, part)
  return { type: 'media', mediaType: asText(mimeType) ?? ANY_IMAGE, [data.startsWith('blob:') ? 'url' : 'data']: data }
}

/** What `thinkingSignature` holds depends on the API: a signature, a whole item, or the name of a field. */
function readThinking({ thinking, thinkingSignature, redacted }: Fields, api: string): Block {
  const signature = asText(thinkingSignature) || undefined
  const block = { type: 'reasoning', text: asText(thinking) ?? '' } as const
  const item = api.endsWith('responses') ? asFields(parseJson(signature ?? '')) : {}
  const [asItem] = (item.type === 'reasoning' && readReplyItem(item)) || []
  if (asItem) return asItem
  if (REASONING_KEYS.includes(signature ?? '')) return { ...block, native: { format: CHAT, sent: { key: signature } } }
  if (api !== 'anthropic-messages') return defined({ ...block, signature, native: { format: FORMAT } })
  const sent = redacted ? { type: 'redacted_thinking' } : undefined
  return defined({ ...block, signature, native: defined({ format: ANTHROPIC, sent }) })
}

/** Keeps a Responses item's id: OpenAI accepts replayed reasoning only with the id of the item that followed it. */
function itemId(id: unknown, api: string): Pick<Block & { type: 'text' }, 'native'> {
  return typeof id === 'string' && api.endsWith('responses') ? { native: { format: RESPONSES, sent: { id } } } : {}
}

/** For the Responses API, pi joins a call's id and its item's with a bar. */
function splitId(id: unknown): string[] {
  if (typeof id !== 'string') throw badInput('a call or a result has no id')
  return id.split('|', 2)
}

function readReplyBlock(part: unknown, api: string): Block {
  const wire = asFields(part)
  if (wire.type === 'thinking') return readThinking(wire, api)
  if (wire.type === 'toolCall') {
    const [id = '', item] = splitId(wire.id)
    const written = asText(wire.arguments) ?? JSON.stringify(wire.arguments ?? {})
    return { type: 'tool-call', id, name: asText(wire.name) ?? '', arguments: written, ...itemId(item, api) }
  }
  const block = readPart(part)
  const signature = asText(wire.textSignature)
  if (block.type !== 'text' || !signature) return block
  return { ...block, ...itemId(asFields(parseJson(signature)).id ?? signature, api) }
}

function readReply({ content, api, model, stopReason, usage }: Fields): AssistantMessage {
  const { input, output, cacheRead, cacheWrite, reasoning } = asFields(usage)
  return defined({
    role: 'assistant',
    source: 'model',
    blocks: readContent(content, (part) => readReplyBlock(part, asText(api) ?? '')),
    model: asText(model),
    stop: STOPS.get(stopReason),
    usage: disjointUsage({ input, output, cacheRead, cacheWrite, reasoning }),
  })
}

/** A command that the person ran themselves, whose output the model is shown. */
function readShellRun({ command, output, exitCode, cancelled }: Fields): Message {
  const outcome = cancelled
    ? '[cancelled]'
    : typeof exitCode === 'number' && exitCode !== 0 && `[exit code ${exitCode}]`
  const lines = [`[The user ran: ${asText(command) ?? ''}]`, asText(output), outcome]
  return userMessage(lines.filter(Boolean).join('\n'), 'harness')
}

/** Empty for a message that the model never saw. Extensions and forks add roles of their own. */
export function readMessage(wire: Fields): Message[] {
  const { role, content, summary } = wire
  if (wire.excludeFromContext) return []
  if (role === 'assistant') return [readReply(wire)]
  if (role === 'bashExecution') return [readShellRun(wire)]
  const blocks = readContent(content ?? summary, readPart)
  if (role === 'toolResult')
    return [toolResult(splitId(wire.toolCallId)[0] ?? '', blocks, { isError: wire.isError === true })]
  if (role === 'user' && !wire.synthetic && wire.attribution !== 'agent') return byAuthor(FORMAT, blocks)
  return blocks.length > 0 ? [userMessage(blocks, role === 'compactionSummary' ? 'checkpoint' : 'harness')] : []
}
