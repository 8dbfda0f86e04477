import type {
  AssistantMessage,
  Conversation,
  Fields,
  Header,
  MediaBlock,
  Message,
  OpaqueBlock,
  ReasoningBlock,
  ToolCall,
} from '#core'

/** What a provider accepts. A request is repaired to these rules before it is written. */
export interface Rules {
  readonly name: string
  readonly callId: RegExp
  readonly opensWithUser: boolean
  readonly mediaInResults: boolean
  readonly flagsErrors: boolean
  /** Set for an SDK that fronts many providers, and itself sees to what each of them can read. */
  readonly takesAnyMedia?: boolean
  /** Asked of the format's own reasoning, and of reasoning that names no format. */
  takesReasoning(block: ReasoningBlock): boolean
  /** Asked of the format's own blocks, among which harnesses put theirs. */
  takesOpaque(block: OpaqueBlock, role: Message['role']): boolean
  /** Asked of media that is sound: a web address, or base64. */
  takesMedia(block: MediaBlock): boolean
  /** Whether the call's arguments may be other than a JSON object. */
  takesFreeText(call: ToolCall): boolean
  /** Repairs that only this provider needs. Running it twice changes nothing more. */
  mend(message: Message): Message
}

/** One provider's format. `write` is the inverse of `read`, and meets only natives of its own format. */
export interface Dialect extends Rules {
  /** The field of a body that holds the history. */
  readonly historyKey: string
  read(body: Fields): Conversation
  write(conversation: Conversation): Fields
  /** Makes a written body a request, by the rules that look at all of it. */
  finish(body: Fields, header: Header): Fields
  reply(response: unknown): AssistantMessage
  streamedReply(chunks: readonly unknown[]): AssistantMessage
}
