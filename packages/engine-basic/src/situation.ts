import type { KeepRule, OutcomeOf } from '#core'
import {
  afterChange,
  type Change,
  type CompactOptions,
  type Counter,
  heldSteps,
  type Node,
  type PricedStep,
  type Pruner,
  type SessionState,
  settled,
  stepsOf,
  type TokenMeter,
} from '#core'
import type { Overflow } from '#dialects'
import type { LedgerWriter } from './ledger-text.js'
import type { Policy } from './policy.js'
import { priced } from './select-range.js'

/** All that a pass decides from. Nothing in it has effects. */
export interface Situation {
  readonly state: SessionState
  readonly policy: Policy
  readonly meter: TokenMeter
  readonly counter: Counter
  readonly pruners: readonly Pruner[]
  readonly keepRules: readonly KeepRule[]
  readonly outcomeOf: OutcomeOf
  readonly writeLedger: LedgerWriter
  /** Tells the drafts that answer this pass's question from others. */
  readonly recipe: string
  readonly options: CompactOptions
  /** Set if the provider refused the request. */
  readonly overflow?: Overflow | undefined
}

/** A provider that refuses what we count as fitting has shown that our count is off, by an unknown amount. */
const SHARE_AFTER_OVERFLOW = 0.7

export function sizeNow({ state, meter }: Situation): number {
  return meter.measure(settled(state))
}

export function sizeAfter({ state, meter }: Situation, change: Change): number {
  return meter.measure(afterChange(state, change))
}

/** The size above which the request cannot be sent. */
export function ceilingOf(situation: Situation): number {
  const { overflow, policy } = situation
  if (!overflow || overflow.kind === 'bytes') return policy.budget
  const size = sizeNow(situation)
  const known =
    overflow.promptTokens && overflow.promptTokens > policy.budget ? policy.budget / overflow.promptTokens : undefined
  return Math.min(policy.budget, size * (known ?? (size > policy.budget ? 1 : SHARE_AFTER_OVERFLOW)))
}

export function mustShrink(situation: Situation): boolean {
  return situation.overflow !== undefined || sizeNow(situation) > situation.policy.budget
}

/** The steps of a state that the pass takes into account. */
export function stepsInAccount({ counter, options }: Situation, state: SessionState): PricedStep[] {
  return priced(stepsOf(state.nodes), counter).filter(({ first }) => !options.ignore?.includes(first.origin))
}

/** The nodes of a state that may be shortened. */
export function shortenable(situation: Situation, state: SessionState): Node[] {
  const held = heldSteps({ ...state, open: [] })
  return stepsInAccount(situation, state)
    .filter(({ first }) => !held.has(first.origin))
    .flatMap(({ nodes }) => nodes)
    .filter(({ origin }) => origin <= situation.state.head)
}
