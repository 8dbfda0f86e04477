import type { Abortable } from '../base/waiting.js'
import type { Conversation, Header } from '../model/header.js'
import type { AssistantMessage } from '../model/message.js'
import type { Node } from '../model/pairing.js'

export interface LlmRequest extends Conversation {
  /** The cap on this reply alone. */
  readonly maxOutputTokens: number
  /** Set if all of `messages` but the last stand for these nodes, with which the conversation's own request begins. */
  readonly prefix?: readonly Node[] | undefined
}

/** A model that Foldback may call, to summarize. */
export interface Llm {
  /** What differs from the conversation's header, such as a cheaper `model` and its `window`. */
  readonly header?: Header | undefined
  complete(request: LlmRequest, options?: LlmOptions): Promise<AssistantMessage>
}

export interface LlmOptions extends Abortable {
  /** To be awaited before each request after the first, so that it too is logged and counted. If it fails, give up. */
  beforeRetry?: ((error: unknown) => Promise<void>) | undefined
}

export interface Patience extends Abortable {
  /** When to stop waiting for a summary and do without a model, on the clock of `Date.now()`. */
  deadline?: number | undefined
}

/** The options of whatever may need a summary. */
export interface WithLlm extends Patience {
  /** Summarizes in the place of `ctx.llm`, for this call and the drafts that it starts. It is not kept after those. */
  llm?: Llm | undefined
}
