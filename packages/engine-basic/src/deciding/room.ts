// How the tokens under a pass's target are shared among the tail, the keep rules, the ledger and the facts.
import { heldSteps, type PricedStep } from '#core'
import { sectionsOf } from '../ledger/ledger-text.js'
import type { Ledger } from '../ledger/schema.js'
import { assuredTokens } from '../ledger/sections.js'
import { tokensOf } from '../shared/steps.js'
import { PLAN, ROOM } from '../shared/tuning.js'
import { overflowOf, type PassInput, sizeNow } from './pass-input.js'
import { type Policy, summaryAim } from './policy.js'

/** The size that the checkpoint is expected to have. The real one is measured once it is written. */
export function expectedCheckpoint({ policy }: PassInput): number {
  return summaryAim(policy.maxSummary) + policy.ledger
}

/** The most that a pass may leave behind, if it cannot reach its target. */
export function maxSizeAfterPass({ target, threshold }: Policy): number {
  return (target + threshold) / 2
}

/** The tokens under `goal` that are free for the tail and for kept steps. */
export function roomUnder(input: PassInput, steps: readonly PricedStep[], goal = input.policy.target): number {
  const { state, policy, counter } = input
  const held = heldSteps(state)
  const fixed = counter.header(state.header) + tokensOf(steps.filter(({ first }) => held.has(first.origin)))
  const threshold = overflowOf(input) ? Math.min(policy.threshold, sizeNow(input)) / 2 : policy.threshold
  return Math.max(0, ((threshold - fixed) * goal) / policy.threshold - expectedCheckpoint(input))
}

/** The room beside the tail, in tokens. */
export interface Shares {
  /** What there is under the target. */
  readonly aimed: number
  /** What there is if the target is missed by as much as a pass may miss it. */
  readonly firm: number
  /** What the ledger needs for its assured lines, beyond its usual size. It may take them from the firm room. */
  readonly receipts: number
  readonly facts: number
}

export function sharesOf(
  input: PassInput,
  all: readonly PricedStep[],
  tail: readonly PricedStep[],
  ledger: Ledger,
): Shares {
  const { policy, counter, state } = input
  const beside = (tokens: number, room: number): number => Math.max((1 - PLAN.maxTail) * room, room - tokens)
  const aimed = beside(tokensOf(tail), roomUnder(input, all))
  // A long tail is gone after the next pass, but instructions that were cut for it would never come back.
  const spare = Math.max(0, policy.threshold * (1 - 2 * PLAN.minGain) - maxSizeAfterPass(policy))
  const lent = overflowOf(input) ? 0 : Math.min(spare, Math.max(0, tokensOf(tail) - policy.retain))
  const firm = beside(tokensOf(tail) - lent, roomUnder(input, all, maxSizeAfterPass(policy)))
  if (!policy.ledgerGrows) return { aimed, firm, receipts: 0, facts: 0 }
  const receipts = Math.max(0, assuredTokens(sectionsOf(ledger, state.header.cwd), counter) - policy.ledger)
  return { aimed, firm, receipts: Math.min(receipts, firm), facts: ROOM.facts(aimed) }
}

/** What the rules that are not firm may spend, once the firm ones have kept so many tokens. */
export function softRoom({ aimed, firm, receipts, facts }: Shares, firmTokens: number): number {
  const taken = firmTokens + receipts + facts
  return Math.min(firm - taken, Math.max(aimed - taken, ROOM.leastSoftShare * aimed))
}
