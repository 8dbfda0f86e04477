import type { Block, Fields, Message, OpaqueBlock } from '#core'
import { defineCodec, type ProviderCodec } from '../codec.js'
import { asFields, asList, asText, defined, typeOf, wellFormed } from '../json.js'
import { isImage, PDF } from '../media.js'
import { sentOf } from '../native.js'
import { CALLS, CUSTOM_CALL, callAnswered, FORMAT, isHostItem } from './items.js'
import { showUnpaired } from './pairs.js'
import { read } from './read.js'
import { reply, streamedReply } from './reply.js'
import { write } from './write.js'

type Part =
  | { type: 'input_text'; text: string }
  | { type: 'input_image'; image_url: string; detail: 'auto' | 'low' | 'high' }
  | { type: 'input_file'; file_data?: string; file_url?: string; filename?: string }

export type OpenAiResponsesItem =
  | { type?: 'message'; role: 'user' | 'assistant' | 'system' | 'developer'; content: string | Part[] }
  | { type: 'reasoning'; id: string; summary: { type: 'summary_text'; text: string }[]; encrypted_content?: string }
  | { type: 'function_call'; call_id: string; name: string; arguments: string }
  | { type: 'function_call_output'; call_id: string; output: string | Part[] }
  | { type: 'custom_tool_call'; call_id: string; name: string; input: string }
  | { type: 'custom_tool_call_output'; call_id: string; output: string | Part[] }

export type OpenAiResponsesBody = {
  model?: string
  instructions?: string
  input: OpenAiResponsesItem[]
  tools?: { type: 'function'; name: string; description?: string; parameters: Fields; strict: boolean }[]
  max_output_tokens?: number
}

const HOSTED = /^(?:\w+_call|mcp_\w+|item_reference|program)$/

/** The provider finds its own items by their ids, so one that a harness stored without its id cannot go back. */
function takesOpaque({ value }: OpaqueBlock, role: Message['role']): boolean {
  const { type, id, file_id, encrypted_content } = asFields(value)
  if (type === 'compaction') return Boolean(asText(encrypted_content))
  if (role === 'assistant') return isHostItem(value) || (typeof id === 'string' && HOSTED.test(typeOf(value)))
  return file_id !== undefined || (role === 'user' && isHostItem(value))
}

function withSent(block: Exclude<Block, OpaqueBlock>, changes: Fields): Block {
  const sent = defined({ ...sentOf(block), ...changes })
  return defined({ ...block, native: Object.keys(sent).length > 0 ? { format: FORMAT, sent } : undefined })
}

/** Reasoning needs the item that followed it, and an item that is named by its id needs its reasoning. */
function mend(message: Message): Message {
  const blocks = message.blocks.slice(0, message.blocks.findLastIndex(({ type }) => type !== 'reasoning') + 1)
  const reasoned = blocks.some(({ type }) => type === 'reasoning')
  const mended = blocks.map((block) => {
    if (block.type === 'opaque') return block
    if (block.type === 'media') {
      const needsName = !isImage(block) && block.data !== undefined && !sentOf(block).filename
      return needsName ? withSent(block, { filename: 'document.pdf' }) : block
    }
    // A built-in tool's call is not valid without its id.
    const { id, type = CUSTOM_CALL } = sentOf(block)
    return id && !reasoned && type === CUSTOM_CALL ? withSent(block, { id: undefined }) : block
  })
  return { ...message, blocks: mended } as Message
}

/** The JSON of a built-in tool is parsed only as it is written, and may then show a lone surrogate that was escaped. */
function finish(body: Fields): Fields {
  const isBuiltIn = (item: unknown): boolean =>
    CALLS.get(callAnswered(typeOf(item)) ?? typeOf(item))?.name !== undefined
  return { ...body, input: showUnpaired(asList(body.input)).map((item) => (isBuiltIn(item) ? wellFormed(item) : item)) }
}

/** OpenAI's Responses, with the whole history in each request. */
export const openaiResponses: ProviderCodec<OpenAiResponsesBody> = defineCodec({
  name: FORMAT,
  historyKey: 'input',
  callId: /^[\w-]{1,64}$/,
  opensWithUser: false,
  mediaInResults: true,
  resultsFollowCalls: false,
  flagsErrors: false,
  takesAnyMedia: false,
  takesReasoning: (block) => block.native !== undefined && Boolean(block.signature || sentOf(block).id),
  takesOpaque,
  takesMedia: (block) => isImage(block) || block.mediaType === PDF,
  takesFreeText: (call) => sentOf(call).type !== undefined,
  staysOpen: (call) => sentOf(call).async === true,
  mend,
  read,
  write,
  finish,
  finishHistory: showUnpaired,
  reply,
  streamedReply,
})
