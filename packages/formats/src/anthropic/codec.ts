import { type Block, FILLERS, type Fields, type Header, type MediaBlock, type Message, type OpaqueBlock } from '#core'
import { limitCacheMarks } from '../cache-marks.js'
import { defineCodec, type ProviderCodec } from '../codec.js'
import { soleText, text } from '../content.js'
import { asFields, asList, typeOf } from '../json.js'
import { isImage, PDF, sniff } from '../media.js'
import { hintsOf, sentOf } from '../native.js'
import { ESCAPED_SURROGATE } from '../repair.js'
import { FORMAT, read } from './read.js'
import { reply, streamedReply } from './reply.js'
import { showUnpaired } from './server-tools.js'
import { write } from './write.js'

type TextPart = { type: 'text'; text: string; cache_control?: { type: 'ephemeral' } }
type Source<Type> = { type: 'base64'; media_type: Type; data: string } | { type: 'url'; url: string }
type Part =
  | TextPart
  | { type: 'image'; source: Source<'image/png' | 'image/jpeg' | 'image/gif' | 'image/webp'> }
  | { type: 'document'; source: Source<'application/pdf'> }
type ResultPart = { type: 'tool_result'; tool_use_id: string; content?: string | Part[]; is_error?: boolean }
type ReplyPart =
  | TextPart
  | { type: 'thinking'; thinking: string; signature: string }
  | { type: 'redacted_thinking'; data: string }
  | { type: 'tool_use'; id: string; name: string; input: unknown }

export type AnthropicMessage =
  { role: 'user'; content: (Part | ResultPart)[] } | { role: 'assistant'; content: ReplyPart[] }

export type AnthropicBody = {
  /** Missing if the header names no model. */
  model: string
  max_tokens: number
  system?: string | TextPart[]
  messages: AnthropicMessage[]
  tools?: { name: string; description?: string; input_schema: { type: 'object'; [key: string]: unknown } }[]
}

/** The API requires `max_tokens`, and no Claude's limit is below this. */
const DEFAULT_MAX_TOKENS = 4096
/** The output reserve is by default at most this part of the window. */
const RESERVE_SHARE = 8
const MAX_IMAGE_BASE64 = 5 * 1024 * 1024
const REPLY_BLOCKS = /^(?:\w+_tool_(?:use|result)|compaction|container_upload|mcp_tool_listing|fallback)$/
const USER_BLOCKS = /^(?:search_result|container_upload|tool_reference|browser_state|compaction)$/

/** A picture or a document that we did not read as media is sound only with a source of these kinds. */
const OTHER_SOURCES = /^(?:image file|document (?:file|text|content))$/

function takesOpaque({ value }: OpaqueBlock, role: Message['role']): boolean {
  const type = typeOf(value)
  if (role === 'assistant') return REPLY_BLOCKS.test(type)
  return USER_BLOCKS.test(type) || OTHER_SOURCES.test(`${type} ${typeOf(asFields(value).source)}`)
}

function takesMedia(block: MediaBlock): boolean {
  return isImage(block) ? (block.data?.length ?? 0) <= MAX_IMAGE_BASE64 : block.mediaType === PDF
}

/** A reply may not end with thinking, and thinking may not be taken from the middle of a history. */
function mend(message: Message): Message {
  if (sentOf(message).role === 'developer') return { ...message, native: { format: FORMAT, sent: { role: 'system' } } }
  if (message.role !== 'assistant' || message.blocks.at(-1)?.type !== 'reasoning') return message
  return { ...message, blocks: [...message.blocks, text(FILLERS.replyEnded.write())] }
}

function refusesBlock(block: Block): boolean {
  if (block.type === 'tool-call') return !block.arguments.startsWith('{') || ESCAPED_SURROGATE.test(block.arguments)
  if (block.type === 'text') return !/\S/.test(block.text)
  return block.type === 'media' && isImage(block) && (sniff(block.data ?? '') ?? block.mediaType) !== block.mediaType
}

/** A result may be an empty string, and a system message may hold only settings. */
function refuses(message: Message): boolean {
  if (message.role === 'tool' && soleText(message.blocks) === '' && !hintsOf(message).form) return false
  if (message.blocks.length === 0) return message.role !== 'tool' && !sentOf(message).role
  return message.blocks.some(refusesBlock)
}

function defaultMaxTokens({ outputReserve, learnedWindow, window = learnedWindow }: Header): number {
  const share = Math.floor(Math.min(window ?? Infinity, learnedWindow ?? Infinity) / RESERVE_SHARE)
  return outputReserve || Math.max(1, Math.min(DEFAULT_MAX_TOKENS, share))
}

function finish(body: Fields, header: Header): Fields {
  limitCacheMarks(body)
  return {
    ...body,
    messages: showUnpaired(asList(body.messages)),
    max_tokens: body.max_tokens ?? defaultMaxTokens(header),
  }
}

/** Anthropic's Messages. */
export const anthropic: ProviderCodec<AnthropicBody> = defineCodec({
  name: FORMAT,
  historyKey: 'messages',
  callId: /^[\w-]{1,64}$/,
  harnessKeys: ['ts', 'modelInfo', 'metrics'],
  toolName: /^[\w-]{1,128}$/,
  uniqueIds: true,
  systemEndsTurn: true,
  opensWithUser: true,
  mediaInResults: true,
  flagsErrors: true,
  takesAnyMedia: false,
  takesReasoning: ({ signature }) => Boolean(signature),
  takesOpaque,
  takesMedia,
  takesFreeText: () => false,
  isInterim: (result) => sentOf(result).status === 'running',
  refuses,
  mend,
  read,
  write,
  finish,
  finishHistory: showUnpaired,
  reply,
  streamedReply,
})
