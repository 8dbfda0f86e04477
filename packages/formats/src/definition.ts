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
  ToolResult,
} from '#core'
import type { MarkItem } from './host-items.js'

/** What a provider accepts. A request is repaired to these rules before it is written. */
export interface Rules {
  readonly name: string
  /** A call id that does not match is respelled. */
  readonly callId: RegExp
  /** A tool's name that does not match is respelled. */
  readonly toolName: RegExp
  /** If set, a call id that a request of the host's own uses twice is numbered too. */
  readonly uniqueIds: boolean
  /** Whether a system message must close the user's turn. If so, one that opens the history joins the system prompt. */
  readonly systemEndsTurn: boolean
  /** If set, a note is put in front of a history that opens with the assistant. */
  readonly opensWithUser: boolean
  /** If not set, a result's pictures and files move to a user message after it. */
  readonly mediaInResults: boolean
  /** If set, nothing may stand between a call and its result. */
  readonly resultsFollowCalls: boolean
  /** Whether the format can mark a result as an error. */
  readonly flagsErrors: boolean
  /** If set, media is passed on unchecked: for an SDK that itself knows what each of its providers can read. */
  readonly takesAnyMedia: boolean
  /** Whether reasoning can be sent back. Another format's reasoning has been left out before this is asked. */
  takesReasoning(block: ReasoningBlock): boolean
  /** Whether an opaque block of this format can be sent. If not, its readable fields are sent as text. */
  takesOpaque(block: OpaqueBlock, role: Message['role']): boolean
  /** Whether the provider reads this kind of media. Its address or base64 has been checked already. */
  takesMedia(block: MediaBlock): boolean
  /** Whether the call's arguments may be other than a JSON object. */
  takesFreeText(call: ToolCall): boolean
  /** Whether the provider lets the call go without a result, as one that runs in the background. */
  staysOpen(call: ToolCall): boolean
  /** Whether the result says that its call still runs, so that another result may follow. */
  isInterim(result: ToolResult): boolean
  /** Whether the provider is known to refuse the message as it stands. Then it is repaired, though a host sent it. */
  refuses(message: Message): boolean
  /** Repairs that only this provider needs. Running it twice changes nothing more. */
  mend(message: Message): Message
}

/** One provider's format. A rule that is left out accepts anything. */
export interface CodecDefinition extends Partial<Rules> {
  readonly name: string
  /** The field of a body that holds the history. */
  readonly historyKey: string
  /** Keys that harnesses add to the messages that they record. A history with one is repaired, and loses such keys. */
  readonly harnessKeys?: readonly string[]
  /** Adds to a reply of ours, or to one that we have edited, the reasoning that some models want on each. */
  withReasoning?(reply: AssistantMessage): AssistantMessage
  /** If it calls `mark` for each item of the history, `history` gives back the host's own items for those messages. */
  read(body: Fields, mark: MarkItem): Conversation
  /** The inverse of `read`. Every `native` and opaque block that it meets is of this format. */
  write(conversation: Conversation): Fields
  /** Applies the rules that look at the whole written body, such as a limit on cache marks. */
  finish?(body: Fields, header: Header): Fields
  /** Mends what a compaction broke among the host's own items, which were `given`. It changes none in place. */
  finishHistory?(items: readonly unknown[], given: readonly unknown[]): readonly unknown[]
  reply(response: unknown): AssistantMessage
  /** Leave it out if the provider does not stream. */
  streamedReply?(chunks: readonly unknown[]): AssistantMessage
}

export const ACCEPTS_ANYTHING: Omit<Rules, 'name'> = {
  callId: /./,
  toolName: /^[\w-]{1,64}$/,
  uniqueIds: false,
  systemEndsTurn: false,
  opensWithUser: false,
  mediaInResults: true,
  resultsFollowCalls: true,
  flagsErrors: true,
  takesAnyMedia: true,
  takesReasoning: ({ native }) => native !== undefined,
  takesOpaque: () => true,
  takesMedia: () => true,
  takesFreeText: () => true,
  staysOpen: () => false,
  isInterim: () => false,
  refuses: () => false,
  mend: (message) => message,
}
