import { sleep } from '../base/waiting.js'
import { deadlineOf, isOverdue } from '../compaction/deadline.js'
import { doesNotFit, fits } from '../compaction/fit.js'
import { FoldbackError } from '../model/errors.js'
import { headerEvents, type NewEvent } from '../model/events.js'
import type { DeclareTools, Header } from '../model/header.js'
import type { Patience, WithLlm } from '../seams/llm.js'
import { settle } from '../surface/request.js'
import type { SessionState } from '../surface/state.js'
import type { SessionDependencies } from './pool.js'
import type { Session } from './session.js'

const LOCK_POLL_MS = 50
/** How many more turns the hooks get after the deadline, when other workers keep coming between. */
const OVERDUE_TURNS = 8

/**
 * Waits for another worker's bracket to end. It finishes that bracket itself if the worker dies, or at the step's
 * deadline, which costs the worker its summary at most. False if `givesUpAt` came first. Each of its `lostTurns`
 * doubles the time that an overdue step leaves the other, or two such steps would take the lock from each other for good.
 */
export async function lockReleased(
  session: Session,
  step: Patience,
  givesUpAt: number,
  lostTurns = 0,
): Promise<boolean> {
  const { signal } = step
  const graceEndsAt = performance.now() + LOCK_POLL_MS * (2 ** lostTurns - 1)
  const waitedFor = session.state.bracket?.id
  if (!waitedFor) return true
  return session.observer.waitFor('lock', async () => {
    while (session.state.bracket?.id === waitedFor) {
      if (Date.now() > givesUpAt && !isOverdue(step)) return false
      await sleep(LOCK_POLL_MS, signal)
      await session.refresh({ signal })
      const force = isOverdue(step) && performance.now() >= graceEndsAt
      if (session.state.bracket?.id === waitedFor) await session.recover({ signal, force })
    }
    return true
  })
}

/** What the hooks of a step are told. */
export function stepOf(
  session: Session,
  { signal, llm, deadline = deadlineOf(session) }: WithLlm,
): WithLlm & { session: Session } {
  return { session, signal, llm, deadline }
}

/** Fails if a reply or a rewind has landed since `head`. Going on would close that reply's calls as if they had failed. */
export function checkUnanswered(id: string, { answeredAt }: SessionState, head: number): void {
  if (answeredAt <= head) return
  const what = `session "${id}" was answered or rewound by another worker at event ${answeredAt}`
  throw new FoldbackError('reply-conflict', `${what}; this step stored no reply`)
}

/** The header event that declares the tools of the plugins that are installed now, if those are others than it names. */
function followPlugins(header: Header, declareTools: DeclareTools): NewEvent[] {
  // An adapter says at each sync which tools its request declares, and those may be none of ours.
  const next = header.hostOwned ? header : declareTools(header)
  return String(next.pluginTools ?? []) === String(header.pluginTools ?? []) ? [] : headerEvents(header, next)
}

/** Whether hooks that began at `before` found the lock taken, lost it, or had the surface change under them. */
function wasDisturbed({ state, ownBracket }: Session, before: SessionState): boolean {
  const { lastBracket: ended, changedAt, editedAt } = state
  const isContested = ended && ended.seq > before.head && (ended.outcome === 'interrupted' || ended.id !== ownBracket)
  return Boolean(before.bracket || isContested) || Math.max(changedAt, editedAt) > before.head
}

export interface ReadyOptions extends WithLlm {
  /** Set straight after a sync, which has just met the end of the log. */
  readonly isCaughtUp?: boolean
}

/** Runs the `agent/pre-step` hooks until the state's request fits, or nothing more can make it. */
export async function readyState(
  session: Session,
  { registry, lockWaitMs = Infinity, declareTools }: SessionDependencies,
  options: ReadyOptions,
): Promise<SessionState> {
  const step = stepOf(session, options)
  const { signal } = step
  const givesUpAt = Date.now() + lockWaitMs
  if (!options.isCaughtUp || session.state.bracket) await session.recover({ signal })
  const { head } = session.state
  const settleOwn = (state: SessionState): readonly NewEvent[] => {
    checkUnanswered(session.id, state, head)
    return settle(state)
  }
  // Most steps have nothing to write here, and need not queue up behind other writers to learn that.
  const write = (decide: typeof settleOwn): Promise<unknown> | undefined =>
    decide(session.state).length > 0 ? session.transact(decide, { signal }) : undefined
  await write(({ header }) => followPlugins(header, declareTools))
  for (let overdueTurns = 0; ; ) {
    await write(settleOwn)
    await registry.optional('tokenMeter')?.countAhead?.(session.state, { signal })
    const before = session.state
    await registry.runHooks('agent/pre-step', step)
    await write(settleOwn)
    const { state } = session
    const meter = registry.optional('tokenMeter')
    if (!meter || fits(meter, state)) return state
    const hasTurns = !isOverdue(step) || ++overdueTurns <= OVERDUE_TURNS
    if (state.bracket) {
      if (hasTurns && (await lockReleased(session, step, givesUpAt, Math.max(0, overdueTurns - 1)))) continue
      const what = `session "${session.id}" is being compacted by ${state.bracket.owner}`
      throw new FoldbackError('compaction-busy', `${what}; wait, or run foldback recover --force`)
    }
    if (!wasDisturbed(session, before) || !hasTurns) throw doesNotFit(session.id, meter, state)
  }
}
