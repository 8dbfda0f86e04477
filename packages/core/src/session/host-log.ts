import { LRUCache } from 'lru-cache'
import type { Abortable } from '../base/waiting.js'
import { Queue } from '../base/waiting.js'
import { HOST_EDITED, revertEvent } from '../compaction/revert.js'
import type { Branch } from '../log/branches.js'
import type { Decide } from '../log/journal.js'
import type { SessionLog } from '../log/log.js'
import { stateAt } from '../log/replay.js'
import type { NewEvent } from '../model/events.js'
import type { Node } from '../model/pairing.js'
import type { Original } from '../reconcile/history-index.js'
import { HistoryIndex } from '../reconcile/history-index.js'
import type { SessionState } from '../surface/state.js'
import type { Session } from './session.js'

/** How many branches that this process has left are returned to without reading the log. */
const BRANCHES_IN_MEMORY = 8

/** What a session keeps in memory for hosts that own their history. A session that never syncs has none. */
export class HostLog {
  static readonly #all = new WeakMap<Session, HostLog>()
  /** It must be used inside `session.transact`, after `catchUp`, so that only one caller reads the log at a time. */
  readonly index: HistoryIndex
  /** Calls of this process take turns from their sync until their request is derived. */
  readonly turns = new Queue()
  readonly #session: Session
  readonly #left = new LRUCache<number, SessionState>({ max: BRANCHES_IN_MEMORY })

  private constructor(session: Session) {
    this.#session = session
    // The session's log is typed as a reader, so that plugins cannot write past the journal. The index adds only snapshots.
    this.index = new HistoryIndex(session.log as SessionLog)
  }

  static of(session: Session): HostLog {
    const known = HostLog.#all.get(session) ?? new HostLog(session)
    HostLog.#all.set(session, known)
    return known
  }

  /** Runs `decide` at a state with which the index has caught up, and appends the events that it returns. */
  async transact(decide: Decide, options: Abortable): Promise<void> {
    await this.#session.transact(async (state) => {
      await this.index.catchUp(state.head, options)
      return decide(state)
    }, options)
  }

  /** The state from which an array goes on: the present one, or that of a branch just before the log left it. */
  async stateOf(branch: Branch<Original> | undefined, now: SessionState, options: Abortable): Promise<SessionState> {
    return branch ? (this.#left.get(branch.head) ?? stateAt(this.#session.log, branch.head, options)) : now
  }

  /** The event that returns to the history as of the seq `to`, with `nodes` of the state `base` as its surface. */
  rewind(now: SessionState, base: SessionState, to: number, nodes: readonly Node[]): NewEvent {
    this.#left.set(now.head, now)
    const reason =
      base !== now
        ? 'the host has returned to an earlier branch'
        : to < now.head
          ? HOST_EDITED
          : 'the host has changed which messages it keeps'
    const event = revertEvent(to, 'drop', reason, nodes)
    const { reasoningDroppedThrough } = base
    return reasoningDroppedThrough === now.reasoningDroppedThrough
      ? event
      : { ...event, data: { ...event.data, reasoningDroppedThrough } }
  }
}
