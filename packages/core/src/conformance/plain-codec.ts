import type { Conversation } from '../model/header.js'
import type { AssistantMessage } from '../model/message.js'
import { assistantMessage } from '../model/message.js'
import type { Codec } from '../seams/codec.js'

/** A codec for tests: the request is the conversation, a response is a message or its text, and chunks are text. */
export const plainCodec: Codec<Conversation> = {
  name: 'plain',
  request: (conversation) => conversation,
  reply: (response) => (typeof response === 'string' ? assistantMessage(response) : (response as AssistantMessage)),
  streamedReply: (chunks) => assistantMessage(chunks.join('')),
}
