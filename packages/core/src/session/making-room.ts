import { classifyOverflow, refusesOrder, refusesThinking, turnRulesOf } from '#dialects'
import { sleep } from '../base/waiting.js'
import { deadlineOf, isOverdue } from '../compaction/deadline.js'
import { doesNotFit, fits } from '../compaction/fit.js'
import { FoldbackError } from '../model/errors.js'
import type { NewEvent } from '../model/events.js'
import { headerEvents } from '../model/events.js'
import type { Header } from '../model/header.js'
import { mediaCount } from '../model/media.js'
import type { Message } from '../model/message.js'
import { Observer } from '../observing/observer.js'
import type { Patience, WithLlm } from '../seams/llm.js'
import { dropThinking, settle } from '../surface/request.js'
import type { SessionState } from '../surface/state.js'
import { hasReasoning } from '../surface/thinking.js'
import type { SessionDependencies } from './pool.js'

import type { Session } from './session.js'
import type { DeclareTools } from './sync.js'

const LOCK_POLL_MS = 50
/** How many more turns the hooks get after the deadline, when other workers keep coming between. */
const OVERDUE_TURNS = 8

/**
 * Waits for another worker's bracket to end. It finishes that bracket itself if the worker dies, or at the step's
 * deadline, which costs the worker its summary at most. False if `givesUpAt` came first.
 */
async function lockReleased(session: Session, step: Patience, givesUpAt: number): Promise<boolean> {
  const { signal } = step
  const waitedFor = session.state.bracket?.id
  if (!waitedFor) return true
  return Observer.of(session).waitFor('lock', async () => {
    while (session.state.bracket?.id === waitedFor) {
      if (Date.now() > givesUpAt && !isOverdue(step)) return false
      await sleep(LOCK_POLL_MS, signal)
      await session.refresh({ signal })
      if (session.state.bracket?.id === waitedFor) await session.recover({ signal, force: isOverdue(step) })
    }
    return true
  })
}

/** What the hooks of a step are told. */
function stepOf(session: Session, { signal, llm, deadline = deadlineOf(session) }: WithLlm) {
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
      if (hasTurns && (await lockReleased(session, step, givesUpAt))) continue
      const what = `session "${session.id}" is being compacted by ${state.bracket.owner}`
      throw new FoldbackError('compaction-busy', `${what}; wait, or run foldback recover --force`)
    }
    // The hooks get another turn if they found the lock taken, if the surface changed under them, or if they lost the lock.
    const interruptedAt = state.lastBracket?.outcome === 'interrupted' ? state.lastBracket.seq : -1
    const worthAnother = before.bracket || Math.max(state.changedAt, state.editedAt, interruptedAt) > before.head
    if (!worthAnother || !hasTurns) throw doesNotFit(session.id, meter, state)
  }
}

/** Runs the `agent/request-error` hooks, and tells whether the surface has shrunk, by their doing or another worker's. */
export async function shrinksAfter(
  error: unknown,
  session: Session,
  { registry, lockWaitMs = Infinity }: SessionDependencies,
  options: WithLlm,
): Promise<boolean> {
  const step = stepOf(session, options)
  const before = session.state
  await registry.runHooks('agent/request-error', { ...step, error })
  const foundLocked = session.state.bracket && classifyOverflow(error)
  // If the other worker's compaction comes to nothing, the hooks get the turn that the lock cost them.
  if (
    foundLocked &&
    (await lockReleased(session, step, Date.now() + lockWaitMs)) &&
    session.state.editedAt === before.editedAt
  )
    await registry.runHooks('agent/request-error', { ...step, error })
  if (session.state.editedAt === before.editedAt) return false
  const counter = registry.optional('tokenMeter')?.counter(before)
  const tokens = (message: Message): number => counter?.message(message) ?? JSON.stringify(message.blocks).length
  const total = ({ nodes }: SessionState, weigh: typeof tokens): number =>
    nodes.reduce((sum, { message }) => sum + weigh(message), 0)
  // A small picture costs fewer tokens than the marker that stands for it.
  return [tokens, mediaCount].some((weigh) => total(session.state, weigh) < total(before, weigh))
}

/** If the provider wants roles to alternate and we did not know, the header says so from now on. True if it is news. */
export async function learnsTurnOrder(
  error: unknown,
  session: Session,
  signal: AbortSignal | undefined,
): Promise<boolean> {
  if (!refusesOrder(error) || turnRulesOf(session.state.header).alternates) return false
  await session.transact(({ header }) => headerEvents(header, { ...header, alternates: true }), { signal })
  return true
}

/**
 * Thinking from before Foldback, or from a call that passed it by, is bound to a request without our tools and
 * checkpoints. The log cannot tell, so the provider's refusal does. True if there was thinking to drop.
 */
export async function dropsRefusedThinking(
  error: unknown,
  session: Session,
  signal: AbortSignal | undefined,
): Promise<boolean> {
  const { header, nodes, editedAt, redactions } = session.state
  const isOurDoing = Boolean(header.pluginTools?.length || redactions) || editedAt >= 0
  if (!isOurDoing || header.boundThinking === false || !refusesThinking(error) || !nodes.some(hasReasoning))
    return false
  await session.transact((state) => dropThinking(state, 'the provider refused it'), { signal })
  return true
}
