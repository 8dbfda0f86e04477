import type { Message } from '../model/message.js'
import type { Node } from '../model/pairing.js'
import type { SessionState } from '../surface/state.js'
import type { RefineOptions } from './engine.js'
import type { Counter } from './meter.js'

/** A shorter message to put in the place of a node. It holds a placeholder with the node's ref. */
export interface Prune {
  readonly origin: number
  readonly strategy: string
  readonly message: Message
  /**
   * Writes a better message of about the same size, at a price. It runs only if the prune is committed.
   * Pass `options` on to the summarizer.
   */
  refine?(options: RefineOptions): Promise<Message>
}

export interface PruneView {
  readonly state: SessionState
  /** The nodes that may be shortened: none is pinned or ignored. */
  readonly candidates: readonly Node[]
  readonly counter: Counter
  /** The size of the request over the window. */
  readonly utilization: number
}

/** Proposes shorter copies of nodes, and writes nothing. Pruners run one after another, each on what the one before left. */
export interface Pruner {
  readonly name: string
  prune(view: PruneView): readonly Prune[]
}
