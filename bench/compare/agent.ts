import type { ChatMessage, Cue } from '#cli'
import type { Header } from '#core'
import { openaiChat } from '#formats'

// The peers are in a package of their own, where our `#` names mean nothing.
export type { ChatMessage, Cue } from '#cli'
export { isFields, type Message, parseJson, textOf, toolCalls } from '#core'

export interface Setup {
  readonly header: Header
  readonly window: number
  /** A share of the window. Without it, the contender's own default holds. */
  readonly threshold?: number | undefined
  /** Charges for a summary call, and gives the stand-in summary. */
  summarize(request: readonly ChatMessage[]): string
}

/** A compactor inside an agent's loop. A step gives its request in the compactor's own form, so that it can be timed. */
export interface Agent<Request> {
  step(cue: Cue): Promise<Request>
  inChatForm(request: Request): ChatMessage[]
}

export function systemOf({ system }: Header): ChatMessage[] {
  return openaiChat.request({ header: { system }, messages: [] }).messages
}
