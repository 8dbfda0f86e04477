import type { Abortable } from '../base/waiting.js'
import type { Conversation, Header } from '../model/header.js'
import type { AssistantMessage } from '../model/message.js'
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
