import { LRUCache } from 'lru-cache'
import { type Abortable, Queue } from '../base/waiting.js'
import { HOST_EDITED, revertEvent } from '../compaction/revert.js'
import type { Eraser } from '../erase/eraser.js'
import type { Branch } from '../log/branches.js'
import type { Decide, Journal } from '../log/journal.js'
import { foldOnto, stateAt } from '../log/replay.js'
import { hasCode } from '../model/errors.js'
import type { NewEvent } from '../model/events.js'
import { NEWER_REWINDS } from '../model/format-1.js'
import type { Node } from '../model/pairing.js'
import { HistoryIndex, type Original } from '../reconcile/history-index.js'
import { emptyState, type SessionState } from '../surface/state.js'

/** How many branches that this process has left are returned to without reading the log. */
const BRANCHES_IN_MEMORY = 8

/** What a session keeps in memory for hosts that own their history. It stays empty in a session that never syncs. */
export class HostLog {
  /** Calls of this process take turns from their sync until their request is derived. */
  readonly turns = new Queue()
  readonly #journal: Journal
  #index: HistoryIndex
  /** The last redaction as of which the index and the branches were read. */
  #redactedAt: number | undefined
  readonly #left = new LRUCache<number, SessionState>({ max: BRANCHES_IN_MEMORY })

  constructor(journal: Journal) {
    this.#journal = journal
    this.#index = new HistoryIndex(journal.log)
    journal.onMoved = (events) => this.#index.offer(events)
  }

  /** It must be used inside `session.transact`, after `catchUp`, so that only one caller reads the log at a time. */
  get index(): HistoryIndex {
    return this.#index
  }

  get eraser(): Eraser {
    return this.#journal.eraser
  }

  /** Whether another call has synced or been answered since `head`. What a hook of this process appends is no such thing. */
  wasOvertaken(head: number): boolean {
    return Math.max(this.#journal.state.answeredAt, this.#journal.foreignMessageAt) > head
  }

  /** Runs `decide` at a state with which the index has caught up, and appends the events that it returns. */
  async transact(decide: Decide, options: Abortable): Promise<void> {
    await this.#journal.transact(async (state) => {
      if (state.redactedAt !== this.#redactedAt) this.#forget(state)
      await this.index.catchUp(state.head, { ...options, inHand: this.#journal.takeOpening() })
      return decide(state)
    }, options)
  }

  /** Drops all that was made from the log before a redaction. */
  #forget({ redactedAt }: SessionState): void {
    this.#redactedAt = redactedAt
    this.#index = new HistoryIndex(this.#journal.log)
    this.#left.clear()
  }

  /** The state from which an array goes on: the present one, or that of a branch just before the log left it. */
  async stateOf(branch: Branch<Original> | undefined, now: SessionState, options: Abortable): Promise<SessionState> {
    return branch ? (this.#left.get(branch.head) ?? this.#surfaceAt(branch.head, options)) : now
  }

  /** A rewind lists the whole surface, so the fold begins at the last one. Only the state's surface is then complete. */
  async #surfaceAt(head: number, options: Abortable): Promise<SessionState> {
    const { log } = this.#journal
    const { seq = 0, reasoningDroppedThrough = -1 } = this.index.rewindUpTo(head) ?? {}
    try {
      return await foldOnto({ ...emptyState, head: seq - 1, reasoningDroppedThrough }, log, head, options)
    } catch (error) {
      // That rewind came in the middle of a compaction, whose start the fold has not seen.
      if (!hasCode(error, 'invalid-event')) throw error
      return stateAt(log, head, options)
    }
  }

  /** The event that returns to the history as of the seq `to`, with `nodes` of the state `base` as its surface. */
  rewind(now: SessionState, base: SessionState, to: number, nodes: readonly Node[]): NewEvent {
    this.#left.set(now.head, now)
    const reason = base !== now ? NEWER_REWINDS.returned : to < now.head ? HOST_EDITED : NEWER_REWINDS.dropped
    const event = revertEvent(to, 'drop', reason, nodes)
    const { reasoningDroppedThrough } = base
    return reasoningDroppedThrough === now.reasoningDroppedThrough
      ? event
      : { ...event, data: { ...event.data, reasoningDroppedThrough } }
  }
}
