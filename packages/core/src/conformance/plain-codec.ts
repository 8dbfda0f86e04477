import type { AssistantMessage } from '../message.js'
import { assistantMessage } from '../message.js'
import type { Codec, Conversation } from '../seams.js'

/** A codec for tests: the request is the conversation, a response is a message or its text, and chunks are text. */
export const plainCodec: Codec<Conversation> = {
  name: 'plain',
  request: (conversation) => conversation,
  reply: (response) => (typeof response === 'string' ? assistantMessage(response) : (response as AssistantMessage)),
  streamedReply: (chunks) => assistantMessage(chunks.join('')),
}
