import { randomUUID } from 'node:crypto'
import { setImmediate } from 'node:timers/promises'
import type { Logger } from 'pino'
import {
  auditTime,
  fromEvent,
  ignoreElements,
  merge,
  type Observable,
  Subject,
  share,
  startWith,
  takeUntil,
  throttle,
} from 'rxjs'
import { GuardedObservable } from '../base/guarded-observable.js'
import type { Abortable } from '../base/waiting.js'
import { mapPaced, Queue } from '../base/waiting.js'
import { Eraser, type Filter } from '../erase/eraser.js'
import { FoldbackError, hasCode, kindOf, messageOf } from '../model/errors.js'
import { checkEvent, type Event, isMessageEvent, type NewEvent, rewroteHistory, stamp } from '../model/events.js'
import { paceFor } from '../model/limits.js'
import { emptyState, type Projection, type SessionState } from '../surface/state.js'
import { Backlog } from './backlog.js'
import { fenced, fencing } from './fence.js'
import type { SessionLog } from './log.js'
import { advance, freeze } from './replay.js'
import { loadSnapshot, saveSnapshot, snapshotKey } from './snapshot.js'

/** The most events from the opening of a session that are kept for a second reader. */
const MAX_OPENING = 1024

/** In nodes. To decide on a change to such a surface is a long turn of the event loop, and to fold it is another. */
const HUGE_SURFACE = 10_000

/** Chooses the events to append at a state. It runs again if another writer got there first, so it has no effects. */
export type Decide = (state: SessionState) => readonly NewEvent[] | Promise<readonly NewEvent[]>

export interface WriteOptions extends Abortable {
  /** The lease of a bracket that the events leave open. Without one, any worker may recover that bracket at once. */
  leaseMs?: number
  /** Another batch follows whose seqs are already fixed, so no event of ours may come between. */
  continues?: boolean
}

export interface JournalDependencies {
  readonly logger: Logger
  /** Aborts when the context is disposed. */
  readonly closed: AbortSignal
  projections(): readonly Projection[]
  filters(): readonly Filter[]
}

/** An event exactly as a log would give it back, so that this process and any other fold the same. */
function asStored(event: Event): Event {
  try {
    return freeze(checkEvent(JSON.parse(JSON.stringify(event))))
  } catch (error) {
    if (error instanceof FoldbackError) throw error
    throw new FoldbackError('invalid-event', `event (${event.type}) is not JSON: ${messageOf(error)}`)
  }
}

function isArrival(event: Event): boolean {
  return isMessageEvent(event) && event.surfaceOp === 'append' && event.data.source !== 'engine'
}

/** Keeps one session's state in step with its log. The state moves only after the log has. */
export class Journal {
  readonly events$: Observable<Event>
  /** Told of the events by which the state moves. Unlike a subscriber of `events$`, it makes nobody follow the log. */
  onMoved: ((events: readonly Event[]) => void) | undefined
  readonly #committed = new Subject<Event>()
  readonly #queue = new Queue()
  /** Reads that began while a `decide` ran. They cannot wait for it, since it may be waiting for them. */
  #asides: Queue | undefined
  #isDeciding = false
  readonly #deps: JournalDependencies
  #state = emptyState
  #projections: readonly Projection[] = []
  #snapshotKey = ''
  #backlog = new Backlog()
  #opening: readonly Event[] | undefined = []
  #eraser = new Eraser([])
  #foreignMessageAt = -1
  /** The state was read after every redaction up to this seq. */
  #readAfter = -1

  constructor(
    readonly log: SessionLog,
    deps: JournalDependencies,
  ) {
    this.#deps = deps
    const following = log.changes$.pipe(
      startWith(undefined),
      auditTime(0),
      // Notifications that come during a slow read cause one more read, so that reads do not queue up before an append.
      throttle(() => this.#follow(), { trailing: true }),
      ignoreElements(),
    )
    const events = merge(this.#committed, following).pipe(takeUntil(fromEvent(deps.closed, 'abort')), share())
    this.events$ = new GuardedObservable(events, (error) => this.#warn('a subscriber of events$ failed', error))
  }

  get state(): SessionState {
    return this.#state
  }

  /** The seq of the last message that another writer appended, apart from Foldback's own notes. */
  get foreignMessageAt(): number {
    return this.#foreignMessageAt
  }

  /** Takes out of a value what the log would not store of it. */
  get eraser(): Eraser {
    this.#eraser = this.#eraser.with(this.#deps.filters(), this.#state.redactions)
    return this.#eraser
  }

  /** The events that were read since opening, if nothing has been appended. It gives them only once. */
  takeOpening(): readonly Event[] {
    const opening = this.#opening ?? []
    this.#opening = undefined
    return opening
  }

  /** Catches up with other writers. */
  refresh({ signal }: Abortable = {}): Promise<SessionState> {
    if (this.#isDeciding) this.#asides ??= new Queue()
    return (this.#asides && this.#isDeciding ? this.#asides : this.#queue).run(() => this.#catchUp(signal), signal)
  }

  /** Appends what `decide` returns as one atomic batch, at exactly the state that it saw. */
  transact(decide: Decide, { signal, leaseMs = 0, continues }: WriteOptions = {}): Promise<readonly Event[]> {
    return this.#queue.run(async () => {
      for (;;) {
        const state = this.#state
        const decided = await this.#decide(decide)
        if (this.#state !== state) continue
        if (decided.length === 0) return []
        const { eraser } = this
        const pace = state.nodes.length > HUGE_SURFACE ? () => setImmediate() : paceFor(decided)
        await pace()
        const given = await mapPaced(stamp(decided, state.head, Date.now()), asStored, paceFor(decided))
        const events = eraser.isIdle ? given : (await eraser.events(given, { signal })).map(freeze)
        const stored = !continues && this.#projections.includes(fencing) ? fenced(state, events) : events
        const next = await advance(this.log, state, stored, { projections: this.#projections, signal })
        await pace()
        if ((await this.log.append({ id: randomUUID(), events: stored, leaseMs }, { signal })) === 'appended') {
          this.#opening = undefined
          this.#moveTo(next, stored)
          await this.#snapshotIfDue(signal)
          return events
        }
        if ((await this.#catchUp(signal)).head <= state.head) {
          throw new FoldbackError(
            'history-changed',
            `the log no longer ends at or after event ${state.head}; was the database restored from a backup?`,
          )
        }
      }
    }, signal)
  }

  async #decide(decide: Decide): Promise<readonly NewEvent[]> {
    this.#isDeciding = true
    try {
      return await decide(this.#state)
    } finally {
      this.#isDeciding = false
      if (this.#asides) await this.#asides.run(async () => undefined)
      this.#asides = undefined
    }
  }

  async #catchUp(signal: AbortSignal | undefined): Promise<SessionState> {
    const projections = this.#deps.projections()
    const key = snapshotKey(projections)
    if (key !== this.#snapshotKey) await this.#restore(key, projections, signal)
    for await (const page of this.log.read({ from: this.#state.head + 1, signal })) {
      if (this.#state.head >= 0 && page.some((event) => event.seq > this.#readAfter && rewroteHistory(event))) {
        await this.#readAgain(page.at(-1) as Event, signal)
        return this.#catchUp(signal)
      }
      this.#opening = this.#opening && this.#opening.length < MAX_OPENING ? this.#opening.concat(page) : undefined
      this.#foreignMessageAt = page.findLast(isArrival)?.seq ?? this.#foreignMessageAt
      this.#moveTo(await advance(this.log, this.#state, page.map(freeze), { projections, signal }), page)
    }
    await this.#snapshotIfDue(signal)
    return this.#state
  }

  /** A redaction has rewritten what the state was folded from. The log's end is found first, so that once is enough. */
  async #readAgain({ seq }: Event, signal: AbortSignal | undefined): Promise<void> {
    let head = seq
    for await (const page of this.log.read({ from: seq + 1, signal })) head += page.length
    const before = this.#state.head
    await this.#restore(this.#snapshotKey, this.#projections, signal)
    // A snapshot may have skipped messages of other writers.
    if (this.#state.head > before) this.#foreignMessageAt = this.#state.head
    this.#readAfter = head
  }

  /** Starts from a snapshot: on opening, when plugins have come or gone, and after a redaction. */
  async #restore(key: string, projections: readonly Projection[], signal: AbortSignal | undefined): Promise<void> {
    const saved = await loadSnapshot(this.log, key, { signal })
    const skipsSubscribers = this.#committed.observed && saved && saved.head > this.#state.head
    let state = (!skipsSubscribers && saved) || emptyState
    const backlog = new Backlog(state.head)
    if (state.head < this.#state.head) {
      for await (const page of this.log.read({ from: state.head + 1, to: this.#state.head, signal })) {
        state = await advance(this.log, state, page.map(freeze), { projections, signal })
        backlog.add(page)
      }
    }
    this.#snapshotKey = key
    this.#backlog = backlog
    this.#opening &&= []
    this.#projections = projections
    this.#moveTo(state, [])
  }

  #moveTo(state: SessionState, events: readonly Event[]): void {
    this.#state = state
    this.#backlog.add(events)
    this.onMoved?.(events)
    for (const event of events) this.#committed.next(event)
  }

  async #snapshotIfDue(signal: AbortSignal | undefined): Promise<void> {
    const state = this.#state
    const [backlog, { length }] = [this.#backlog, state.nodes]
    // Opening reads the surface anyway, so weight alone calls for a snapshot only once something has left that.
    const hasShed = Math.max(state.editedAt, state.rewrittenAt) > Math.max(backlog.after, 0)
    if (!backlog.isLong(length) && !(hasShed && backlog.isHeavy(length))) return
    this.#backlog = new Backlog(state.head)
    await saveSnapshot(this.log, this.#snapshotKey, state, { signal }).catch((error) =>
      this.#warn('a snapshot was not saved', error),
    )
  }

  /** Reads what other writers appended. An outage does not end `events$`: the next notification reads what was missed. */
  async #follow(): Promise<void> {
    const { closed } = this.#deps
    try {
      await this.refresh({ signal: closed })
    } catch (error) {
      if (!closed.aborted && !hasCode(error, 'database-unavailable', 'database-locked')) throw error
    }
  }

  #warn(what: string, error: unknown): void {
    this.#deps.logger.warn({ error: kindOf(error) }, what)
  }
}
