import { classifyOverflow, refusesOrder, refusesThinking, turnRulesOf } from '#dialects'
import { headerEvents } from '../model/events.js'
import { mediaCount } from '../model/media.js'
import type { Message } from '../model/message.js'
import type { WithLlm } from '../seams/llm.js'
import { dropThinking } from '../surface/request.js'
import type { SessionState } from '../surface/state.js'
import { hasReasoning } from '../surface/thinking.js'
import { lockReleased, stepOf } from './making-room.js'
import type { SessionDependencies } from './pool.js'
import type { Session } from './session.js'

/** Changes the session so that a request which the provider refused may be taken. False if nothing has changed. */
export async function mendAfterRefusal(
  error: unknown,
  session: Session,
  deps: SessionDependencies,
  step: WithLlm,
): Promise<boolean> {
  return (
    (await learnsTurnOrder(error, session, step.signal)) ||
    (await dropsRefusedThinking(error, session, step.signal)) ||
    shrinksAfter(error, session, deps, step)
  )
}

/** Runs the `agent/request-error` hooks, and tells whether the surface has shrunk, by their doing or another worker's. */
async function shrinksAfter(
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
async function learnsTurnOrder(error: unknown, session: Session, signal: AbortSignal | undefined): Promise<boolean> {
  if (!refusesOrder(error) || turnRulesOf(session.state.header).alternates) return false
  await session.transact(({ header }) => headerEvents(header, { ...header, alternates: true }), { signal })
  return true
}

/**
 * Thinking from before Foldback, or from a call that passed it by, is bound to a request without our tools and
 * checkpoints. The log cannot tell, so the provider's refusal does. True if there was thinking to drop.
 */
async function dropsRefusedThinking(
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
