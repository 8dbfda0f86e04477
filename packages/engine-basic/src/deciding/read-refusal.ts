import { type SessionState, unseenNodes } from '#core'
import { classifyOverflow, type Overflow, type RequestLimits, suspectOverflow } from '#dialects'
import { REFUSALS } from '../shared/tuning.js'
import { type Bounds, type Lesson, lessonsOf } from './learned-limits.js'
import { amountOf, isTotal, loadOf, WEIGHTS } from './load.js'

/** A refusal that a smaller request may cure. */
export interface Refusal {
  readonly overflow: Overflow
  /** What the next try must keep to, beside the window. */
  readonly bounds?: Bounds
  /** What later steps should know. */
  readonly lesson?: Lesson
}

/** The limit that the provider stated, unless by our own count the request kept to it. Then it lies somewhat lower. */
function overLimit(state: SessionState, overflow: Overflow): Refusal {
  const { measure = 'bytes', limit: stated = Infinity } = overflow.exceeded ?? {}
  const load = loadOf(state)
  const amount = amountOf(load, measure)
  // What was refused is hidden from us, so only a shorter history can be rid of it.
  if (amount === 0) return { overflow: { kind: 'tokens' } }
  if (stated < amount) {
    const limits = { [measure]: stated }
    return { overflow, bounds: { limits }, lesson: { limits } }
  }
  const { first, again } = REFUSALS.shareOfRefused
  const guess = (share: number): RequestLimits => ({ [measure]: Math.floor(share * amount) })
  const limits = guess(lessonsOf(state).refused ? again : first)
  // Unseen media go only once the request has been tried without all that is older, or if nothing else can help.
  const unseen = new Set(unseenNodes(state))
  const hasSeen = load.attachments.some((item) => !unseen.has(item.node) && WEIGHTS[measure](item) > 0)
  const isCredible = measure !== 'bytes' || amount >= REFUSALS.leastBytes
  return {
    overflow,
    bounds: { limits, sparesUnseen: hasSeen && isTotal(measure) },
    lesson: isCredible ? { guesses: guess(first) } : {},
  }
}

/** What an error says about the state's request. `fullness` is that request's share of the threshold. */
export function readRefusal(error: unknown, state: SessionState, fullness: () => number): Refusal | undefined {
  const overflow = classifyOverflow(error)
  if (overflow?.kind === 'bytes') return overLimit(state, overflow)
  if (overflow) return { overflow, ...(overflow.outputTokens && { lesson: { outputTokens: overflow.outputTokens } }) }

  const suspicion = suspectOverflow(error)
  if (!suspicion || lessonsOf(state).suspected) return undefined
  if (suspicion.kind === 'bytes' && amountOf(loadOf(state), 'bytes') >= REFUSALS.leastBytes) {
    const refusal = overLimit(state, { kind: 'bytes' })
    return { ...refusal, lesson: { ...refusal.lesson, suspected: true } }
  }
  const isLikely = suspicion.hinted || fullness() >= REFUSALS.nearThreshold
  return isLikely ? { overflow: { kind: 'tokens' }, lesson: { suspected: true } } : undefined
}
