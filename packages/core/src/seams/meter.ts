import type { Abortable } from '../base/waiting.js'
import type { Header } from '../model/header.js'
import type { Message } from '../model/message.js'
import type { SessionState } from '../surface/state.js'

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
  /** Set if the window is only assumed. It tells a person so, and what to do. */
  readonly warning?: string
}

export interface TokenMeter {
  /** Fails with `unknown-model` if neither the header nor the table of models gives a window. */
  limits(header: Header): Limits
  /** @internal Logs no warning, since no request will go by these limits. */
  limits(header: Header, quietly: true): Limits
  /** The counter for a state's model, scaled by what its replies' usage has shown. */
  counter(state: SessionState): Counter
  /** The size of the state's next request, from the last usage that still holds, if there is one. */
  measure(state: SessionState): number
  /** The same size with nothing learned from usage. Replies record it, so that learning never counts history again. */
  estimate?(state: SessionState): number
  /** Counts the state's new messages with pauses for the event loop, so that the other methods then answer at once. */
  countAhead?(state: SessionState, options?: Abortable): Promise<void>
}
