import {
  afterChange,
  type Change,
  type CompactOptions,
  type Counter,
  heldSteps,
  type KeepRule,
  NO_PAUSES,
  type Node,
  type OutcomeOf,
  type Pace,
  type PricedStep,
  type Pruner,
  pacer,
  type SessionState,
  settled,
  stepsOf,
  type TokenMeter,
} from '#core'
import type { Overflow } from '#dialects'
import type { LedgerWriter } from '../ledger/ledger-text.js'
import { priced } from '../shared/steps.js'
import { PLAN } from '../shared/tuning.js'
import type { Policy } from './policy.js'

/** Why a pass runs. */
export type PassReason =
  /** The request has reached the threshold. While it still fits, the pass is made only if it pays for itself. */
  | { readonly trigger: 'pressure' }
  /** The host or the agent asked for it, so it summarizes whatever that costs. */
  | { readonly trigger: 'manual' | 'agent' }
  /** The provider refused the request, which overrules our own count. */
  | { readonly trigger: 'context-overflow'; readonly overflow: Overflow }

/** All that a pass is planned from. Nothing in it does I/O. */
export interface PassInput {
  readonly reason: PassReason
  readonly state: SessionState
  readonly policy: Policy
  readonly meter: TokenMeter
  readonly counter: Counter
  readonly pruners: readonly Pruner[]
  readonly keepRules: readonly KeepRule[]
  readonly outcomeOf: OutcomeOf
  readonly writeLedger: LedgerWriter
  /** A fingerprint of the summarizer, its prompts and the focus. Only a draft with the same one can be used. */
  readonly recipe: string
  readonly options: CompactOptions
}

export function isRequested({ reason }: PassInput): boolean {
  return reason.trigger === 'manual' || reason.trigger === 'agent'
}

export function overflowOf({ reason }: PassInput): Overflow | undefined {
  return reason.trigger === 'context-overflow' ? reason.overflow : undefined
}

export function sizeNow({ state, meter }: PassInput): number {
  return meter.measure(settled(state))
}

export function sizeAfter({ state, meter }: PassInput, change: Change): number {
  return meter.measure(afterChange(state, change))
}

/** The size above which the request cannot be sent. */
export function ceilingOf(input: PassInput): number {
  const { policy } = input
  const overflow = overflowOf(input)
  if (!overflow) return policy.budget
  const size = sizeNow(input)
  const byProvider =
    overflow.promptTokens && overflow.promptTokens > policy.budget ? policy.budget / overflow.promptTokens : undefined
  return Math.min(policy.budget, size * (byProvider ?? (size > policy.budget ? 1 : PLAN.shareAfterOverflow)))
}

/** Whether the request cannot be sent as it is, whatever the reason for the pass. */
export function mustShrink(input: PassInput): boolean {
  return input.reason.trigger === 'context-overflow' || sizeNow(input) > input.policy.budget
}

/** The steps of a state with their sizes, less those that the caller said to `ignore`. */
export function consideredSteps({ counter, options }: PassInput, state: SessionState): PricedStep[] {
  return priced(stepsOf(state.nodes), counter).filter(({ first }) => !options.ignore?.includes(first.origin))
}

/** The nodes of a state that may be shortened. */
export function shortenable(input: PassInput, state: SessionState): Node[] {
  const held = heldSteps({ ...state, open: [] })
  return consideredSteps(input, state)
    .filter(({ first }) => !held.has(first.origin))
    .flatMap(({ nodes }) => nodes)
    .filter(({ origin }) => origin <= input.state.head)
}

/** Pauses for the event loop if far more has arrived at once than any request holds. */
export function paceOf(input: PassInput): Pace {
  return sizeNow(input) > Math.max(input.policy.window, PLAN.bulkTokens) ? pacer(input.options.signal) : NO_PAUSES
}
