import { type AssistantMessage, type Block, type Fields, type Header, isTextBlock, type Message, textOf } from '#core'
import { limitCacheMarks } from '../cache-marks.js'
import { defineCodec, type ProviderCodec } from '../codec.js'
import { text } from '../content.js'
import { asFields, asList } from '../json.js'
import { isImage, PDF } from '../media.js'
import { hintsOf, sentOf } from '../native.js'
import { FORMAT, read } from './read.js'
import { reply, streamedReply } from './reply.js'
import { capKey, write } from './write.js'

type TextPart = { type: 'text'; text: string }
type UserPart =
  | TextPart
  | { type: 'image_url'; image_url: { url: string } }
  | { type: 'input_audio'; input_audio: { data: string; format: 'wav' | 'mp3' } }
  | { type: 'file'; file: { file_data: string; filename?: string } }
type Call = { id: string; type: 'function'; function: { name: string; arguments: string } }

export type OpenAiChatMessage =
  | { role: 'system'; content: string | TextPart[] }
  | { role: 'developer'; content: string | TextPart[] }
  | { role: 'user'; content: string | UserPart[] }
  | { role: 'assistant'; content: string | TextPart[] | null; tool_calls?: Call[] }
  | { role: 'tool'; tool_call_id: string; content: string | TextPart[] }

export type OpenAiChatBody = {
  /** Missing if the header names no model. */
  model: string
  messages: OpenAiChatMessage[]
  tools?: { type: 'function'; function: { name: string; description?: string; parameters?: Fields } }[]
  max_completion_tokens?: number
  max_tokens?: number
}

const AUDIO = ['audio/wav', 'audio/mp3']

/** A file needs a name. */
function named(block: Block): Block {
  if (block.type !== 'media' || block.mediaType !== PDF || sentOf(block).file) return block
  return { ...block, native: { format: FORMAT, sent: { file: { filename: 'document.pdf' } } } }
}

/** Many compatible servers take only a string from the assistant and from a tool. Reasoning alone is no message. */
function mend(message: Message): Message {
  const blocks: Block[] = message.blocks.map(named)
  if (blocks.every(({ type }) => type === 'reasoning')) return { ...message, blocks: [] }
  const texts = blocks.filter(isTextBlock)
  if (message.role === 'user' || texts.length < 2 || texts.some(({ native }) => native)) {
    return { ...message, blocks } as Message
  }
  return { ...message, blocks: [text(textOf(message)), ...blocks.filter((block) => !isTextBlock(block))] } as Message
}

/** A space, since some of these servers refuse an empty text too. */
function withReasoning(reply: AssistantMessage): AssistantMessage {
  if (reply.blocks.some(({ type }) => type === 'reasoning')) return reply
  const native = { format: FORMAT, sent: { key: 'reasoning_content' } }
  return { ...reply, blocks: [{ type: 'reasoning', text: ' ', native }, ...reply.blocks] }
}

/** Keeps the host's own words for the system role and for the output cap. */
function finish({ max_tokens, max_completion_tokens = max_tokens, ...body }: Fields, header: Header): Fields {
  const opening = Array.isArray(header.system) ? header.system[0] : undefined
  const first = asFields(asList(body.messages)[0])
  const asDeveloper = opening?.native?.format === FORMAT && hintsOf(opening).outer?.sent?.role === 'developer'
  if (asDeveloper && first.role === 'system') first.role = 'developer'
  limitCacheMarks(body)
  return max_completion_tokens === undefined ? body : { ...body, [capKey(header)]: max_completion_tokens }
}

/** OpenAI's Chat Completions, and the servers that copy it. */
export const openaiChat: ProviderCodec<OpenAiChatBody> = defineCodec({
  name: FORMAT,
  historyKey: 'messages',
  callId: /^[!-~]{1,40}$/,
  harnessKeys: ['message_type', 'tool_call_ids', 'agent', 'extra'],
  opensWithUser: false,
  mediaInResults: false,
  flagsErrors: false,
  takesAnyMedia: false,
  takesReasoning: (block) => sentOf(block).key !== undefined,
  takesOpaque: ({ value }, role) => role === 'user' && asFields(asFields(value).file).file_id !== undefined,
  takesMedia: (block) => isImage(block) || (block.data !== undefined && [PDF, ...AUDIO].includes(block.mediaType)),
  takesFreeText: (call) => sentOf(call).type === 'custom',
  mend,
  withReasoning,
  read,
  write,
  finish,
  reply,
  streamedReply,
})
