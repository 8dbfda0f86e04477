import { setTimeout } from 'node:timers/promises'
import { digest } from '../base/json.js'
import { abortable, unlessFailed } from '../base/waiting.js'
import type { Journal } from '../log/journal.js'
import { FoldbackError, messageOf } from '../model/errors.js'
import { type EventOf, isEvent, type NewEvent } from '../model/events.js'
import { paceFor } from '../model/limits.js'
import type { CompactionResult, CompactOptions, RefineOptions, Trigger } from '../seams/engine.js'
import type { TokenMeter } from '../seams/meter.js'
import type { Prune } from '../seams/pruner.js'
import { refOf, refTo } from '../shorten/placeholder.js'
import type { SessionState } from '../surface/state.js'
import { afterChange, type Change, changeEvents, effectivePrunes, originsInSpan, respectingHolds } from './change.js'
import { byDeadline } from './deadline.js'
import { canCommit, type Ending, endEvent, finishBracket, HISTORY_CHANGED } from './recovery.js'

/** What an engine may know of the bracket in which it works. */
export interface Bracket {
  /** The ref for the checkpoint's text: it retrieves the messages behind it. */
  readonly ref: string
  /** Aborts with the caller's signal, when the lock is lost, and when the context is disposed. */
  readonly signal: AbortSignal
}

export interface Explanation {
  /** A stable word, such as `pruned` or `nothing-to-compact`. */
  readonly code: string
  readonly reason: string
}

/** A change to commit, or why there is none. */
export type Decision = Explanation & ({ readonly change: Change } | { readonly outcome: 'skipped' | 'failed' })

export type Work = (bracket: Bracket) => Decision | Promise<Decision>

export interface BracketOptions extends CompactOptions {
  trigger: Trigger
  /** The state on which the engine planned. Messages may have arrived since, but no edit. */
  planned: SessionState
  /** The size at which the engine acts by itself, for the record. */
  threshold?: number
}

export interface BracketDependencies extends Pick<RefineOptions, 'session'> {
  readonly journal: Journal
  readonly leaseMs: number
  readonly owner: string
  readonly meter: TokenMeter | undefined
  /** Aborts when the context is disposed. */
  readonly closed: AbortSignal
}

const RENEWALS_PER_LEASE = 3
const MIN_WRITE_MS = 60_000
const CLOSING_MS = 5000

/** The compactions of this process, each with the signal of its context. */
const underWay = new Map<Promise<unknown>, AbortSignal>()

/**
 * Runs an engine's work under the session's lock:
 *
 *     append [start] -> work -> append [summary] -> append [replacement, prunes, end]
 *
 * Every write checks, at its own head, that the bracket is still open. The lease only tells others whether to wait.
 */
export async function runBracket(
  deps: BracketDependencies,
  options: BracketOptions,
  work: Work,
): Promise<CompactionResult> {
  const running = takeAndRun(deps, options, work)
  underWay.set(running, deps.closed)
  try {
    return await running
  } finally {
    underWay.delete(running)
  }
}

/** Gives the compactions of disposed contexts a moment to release their locks, before the log is closed. */
export async function bracketsClosed(): Promise<void> {
  const closing = [...underWay].flatMap(([running, closed]) => (closed.aborted ? [running] : []))
  if (closing.length > 0) await unlessFailed(abortable(Promise.allSettled(closing), AbortSignal.timeout(CLOSING_MS)))
}

async function takeAndRun(deps: BracketDependencies, options: BracketOptions, work: Work): Promise<CompactionResult> {
  const { journal, leaseMs, owner } = deps
  const { trigger, planned, cause, threshold, signal } = options
  // Declining to start writes nothing, so no conflict would reveal that this worker's state is out of date.
  await journal.refresh({ signal })
  const [start] = await journal.transact(
    (state) => {
      signal?.throwIfAborted()
      if (state.bracket || state.editedAt > planned.head || isDone(state, cause)) return []
      // What is shortened on arrival is never undone.
      const surface = trigger === 'arrival' ? undefined : state.nodes.map(({ seq }) => seq)
      return [{ type: 'compaction/start', data: { id: idAt(state), trigger, owner, cause, threshold, surface } }]
    },
    // An abort during this write would leave it unknown whether the lock was taken, and so nobody to release it.
    { signal: writeSignal(deps), leaseMs },
  )
  if (!start || !isEvent(start, 'compaction/start')) return { trigger, ...notStarted(journal.state) }
  return { trigger, id: start.data.id, ...(await new HeldBracket(deps, options, start).run(work)) }
}

function writeSignal({ leaseMs }: BracketDependencies): AbortSignal {
  return AbortSignal.timeout(Math.max(leaseMs, MIN_WRITE_MS))
}

/** A new bracket's id. Its seq makes it unique, and it is not random, so that the same input always gives the same refs. */
function idAt({ head, nodes }: SessionState): string {
  return `${head + 1}-${digest(nodes.map(refOf)).slice(0, 16)}`
}

/** Whether another worker has already carried out the compaction that the agent asked for at the seq `cause`. */
function isDone({ lastBracket }: SessionState, cause: number | undefined): boolean {
  return cause !== undefined && lastBracket?.cause === cause && lastBracket.outcome !== 'interrupted'
}

function notStarted({ bracket }: SessionState): Ending {
  if (!bracket) return { ...HISTORY_CHANGED, outcome: 'skipped' }
  return { outcome: 'skipped', code: 'busy', reason: `${bracket.owner} is compacting this session` }
}

class HeldBracket {
  readonly #id: string
  readonly #lost = new AbortController()
  readonly #signal: AbortSignal

  constructor(
    readonly deps: BracketDependencies,
    readonly options: BracketOptions,
    readonly start: EventOf<'compaction/start'>,
  ) {
    this.#id = start.data.id
    this.#signal = AbortSignal.any([this.#lost.signal, deps.closed, ...(options.signal ? [options.signal] : [])])
  }

  async run(work: Work): Promise<Ending> {
    const ended = new AbortController()
    void this.#keepLease(ended.signal)
    try {
      const signal = this.#signal
      signal.throwIfAborted()
      const decision = await abortable(work({ ref: refTo(this.start.seq, this.start.data), signal }), signal)
      if ('change' in decision) await this.#commit(decision.change, decision)
      else await this.#write(() => [endEvent(this.#id, decision)])
    } catch (error) {
      if (!this.#lost.signal.aborted) {
        // If the log is out of reach this fails too, and the lease runs out instead.
        await this.#write((state) => this.#abandon(state, error)).catch(() => undefined)
        throw error
      }
    } finally {
      ended.abort()
    }
    return this.#ending()
  }

  async #commit(decided: Change, { code, reason }: Explanation): Promise<void> {
    const { planned } = this.options
    const { meter } = this.deps
    const checkpoint = decided.checkpoint && {
      ...decided.checkpoint,
      span: respectingHolds(planned, decided.checkpoint.span, this.options),
    }
    const pace = paceFor(planned.nodes)
    await pace()
    const prunes: Prune[] = []
    for (const prune of effectivePrunes(planned, { ...decided, checkpoint })) prunes.push(await this.#refined(prune))
    const change = { checkpoint, prunes }
    const tokens = meter && { before: meter.measure(planned), after: meter.measure(afterChange(planned, change)) }
    await pace()
    const batch = [
      ...changeEvents(planned, change, this.#id, meter?.counter(planned)),
      endEvent(this.#id, { outcome: 'committed', code, reason, tokens }),
    ]
    if (!checkpoint) {
      await this.#write((state) =>
        canCommit(state, { batch, covers: [] }) ? batch : [endEvent(this.#id, HISTORY_CHANGED)],
      )
      return
    }
    const { covers, shadows } = originsInSpan(planned.nodes, checkpoint.span)
    const data = { id: this.#id, ...checkpoint.summary, covers, shadows, kept: checkpoint.kept, batch }
    await this.#write(() => [{ type: 'compaction/summary', data }])
    // The owner commits with the same function as recovery, so a crash at this point changes nothing.
    await this.#write(finishBracket)
  }

  /** A refinement is optional, so if it fails or is late the prune stands as it was planned. */
  async #refined(prune: Prune): Promise<Prune> {
    if (!prune.refine) return prune
    const [{ session }, { llm, deadline }] = [this.deps, this.options]
    const refined = await byDeadline({ deadline, signal: this.#signal }, (signal) =>
      prune.refine?.({ session, llm, deadline, signal }),
    ).catch(() => this.#signal.throwIfAborted())
    return refined ? { ...prune, message: refined } : prune
  }

  #abandon(state: SessionState, error: unknown): readonly NewEvent[] {
    if (state.bracket?.summary) return finishBracket(state)
    const ending: Ending = this.#signal.aborted
      ? { outcome: 'interrupted', code: 'aborted', reason: 'the caller cancelled it' }
      : { outcome: 'failed', code: error instanceof FoldbackError ? error.code : 'error', reason: messageOf(error) }
    return [endEvent(this.#id, ending)]
  }

  /**
   * Appends only if this bracket is still the open one, which fences off an owner that has lost its lock. It ignores
   * the caller's signal, so that a cancelled compaction still releases the lock.
   */
  async #write(decide: (state: SessionState) => readonly NewEvent[]): Promise<void> {
    await this.deps.journal.transact((state) => (state.bracket?.id === this.#id ? decide(state) : []), {
      signal: writeSignal(this.deps),
    })
  }

  /** One renewal at a time, so that none pile up while the log is out of reach. */
  async #keepLease(signal: AbortSignal): Promise<void> {
    const { journal, leaseMs } = this.deps
    while (!signal.aborted) {
      try {
        await setTimeout(leaseMs / RENEWALS_PER_LEASE, undefined, { signal, ref: false })
        if (!(await journal.log.renew(this.#id, leaseMs, { signal }))) return this.#lost.abort()
      } catch {
        // A renewal that is missed costs at most this compaction.
      }
    }
  }

  /** How the log says that the bracket ended, whoever ended it. */
  async #ending(): Promise<Ending> {
    const { journal } = this.deps
    const { lastBracket } = this.#lost.signal.aborted ? await journal.refresh(this.options) : journal.state
    if (lastBracket?.id !== this.#id) {
      return { outcome: 'interrupted', code: 'lock-lost', reason: 'another worker took over the compaction' }
    }
    const { outcome, code, reason, tokens } = lastBracket
    return { outcome, code, reason, ...(tokens && { tokens }) }
  }
}
