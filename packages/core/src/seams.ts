import type { Summary } from './events.js'
import type { Header, ToolSpec } from './header.js'
import type { Abortable } from './log.js'
import type { AssistantMessage, ContentBlock, Message, ToolCall } from './message.js'
import type { Node } from './pairing.js'
import type { Session } from './session.js'
import type { SessionState } from './state.js'

/** A header and its messages: what a codec reads and writes. */
export interface Conversation {
  readonly header: Header
  readonly messages: readonly Message[]
}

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
}

/** Counts in one model's tokens. A message is counted once, however often it is asked for. */
export interface Counter {
  /** Names the tokenizer. */
  readonly encoding: string
  text(text: string): number
  /** What the message adds to a request, with its framing. */
  message(message: Message): number
  /** What a request costs before its first message. */
  header(header: Header): number
}

export interface Limits {
  readonly window: number
  /** The most that a request may hold: the window less the output reserve. */
  readonly budget: number
}

export interface TokenMeter {
  /** Fails with `unknown-model` if neither the header nor the table of models gives a window. */
  limits(header: Header): Limits
  /** The counter for a state's model, scaled by what its replies' usage has shown. */
  counter(state: SessionState): Counter
  /** The size of the state's next request, from the last usage that still holds, if there is one. */
  measure(state: SessionState): number
  /** The same size with nothing learned from usage. Replies record it, so that learning never counts history again. */
  estimate?(state: SessionState): number
}

export interface LlmRequest extends Conversation {
  /** The cap on this reply alone. */
  readonly maxOutputTokens: number
}

/** A model that Foldback may call, to summarize. */
export interface Llm {
  /** What differs from the conversation's header, such as a cheaper `model` and its `window`. */
  readonly header?: Header | undefined
  complete(request: LlmRequest, options?: Abortable): Promise<AssistantMessage>
}

export interface SummaryRequest extends Abortable {
  readonly header: Header
  /** Whole steps, in order. */
  readonly nodes: readonly Node[]
  /** The summary so far: that of the last checkpoint, or of the earlier parts of a long span. */
  readonly prior?: string | undefined
  /** Facts that will stand beside the summary, and that it need not repeat. */
  readonly index?: string | undefined
  readonly focus?: string | undefined
  readonly maxTokens: number
  /** Counts for the agent that will read the summary. */
  readonly counter: Counter
}

export interface Summarizer {
  readonly name: string
  /** True if it costs neither money nor time: it is then never run ahead of time, in parts or under a cap. */
  readonly free?: boolean | undefined
  /** Changes whenever the same nodes would be summarized differently, as with another model or prompt. */
  recipe?(header: Header): string
  /** The most tokens of messages that one call can take, if there is a limit. */
  capacity?(header: Header, maxTokens: number): number
  summarize(request: SummaryRequest): Promise<Omit<Summary, 'summarizer' | 'recipe' | 'draft'>>
}

/** A shorter message to put in the place of a node. It holds a placeholder with the node's ref. */
export interface Prune {
  readonly origin: number
  readonly strategy: string
  readonly message: Message
  /** Writes a better message of about the same size, at a price. It runs only if the prune is committed. */
  refine?(options: Abortable): Promise<Message>
}

export interface PruneView {
  readonly state: SessionState
  /** The nodes that may be shortened: none is pinned or left out of account. */
  readonly candidates: readonly Node[]
  readonly counter: Counter
  /** The size of the request over the window. */
  readonly utilization: number
}

/** Shrinks nodes on paper. Pruners run one after another, each on what the one before left. */
export interface Pruner {
  readonly name: string
  prune(view: PruneView): readonly Prune[]
}

export interface ToolOutput {
  readonly blocks: readonly ContentBlock[]
  readonly isError?: boolean
}

/** A tool that Foldback offers to the model. */
export interface Tool extends ToolSpec {
  run(call: ToolCall, session: Session, options: Abortable): Promise<ToolOutput>
}
