import type { Conversation, Header } from '../model/header.js'
import type { AssistantMessage } from '../model/message.js'

/** Translates between messages and one provider's format. */
export interface Codec<Body = unknown> {
  readonly name: string
  /**
   * A request that the provider accepts, sharing no object with the conversation. In the messages, each call's result
   * follows it directly. Adding messages must not change how the earlier ones are written, or the cache is lost.
   */
  request(conversation: Conversation): Body
  /** Reads a whole response. */
  reply(response: unknown): AssistantMessage
  /** Reads a streamed response from its chunks. It fails if they hold an error, or end before the reply does. */
  streamedReply(chunks: readonly unknown[]): AssistantMessage
  /** A chunk as it may be logged: without the credentials that a provider echoes from the request. */
  redact?(chunk: unknown): unknown
  /** The body with the credentials that this codec took out of the request from which it read `header`. */
  authorize?(body: Body, header: Header): Body
}
