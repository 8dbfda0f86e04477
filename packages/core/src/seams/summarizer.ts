import type { Summary } from '../model/events.js'
import type { Header } from '../model/header.js'
import type { Node } from '../model/pairing.js'
import type { RefineOptions } from './engine.js'
import type { Counter } from './meter.js'

export interface SummaryRequest extends RefineOptions {
  readonly header: Header
  /** Whole steps, in order. */
  readonly nodes: readonly Node[]
  /** True if the conversation's own request begins with just these nodes, so that a provider may have them cached. */
  readonly isPrefix?: boolean | undefined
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
