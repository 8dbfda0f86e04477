import type { Exchange, Outcome } from '#core'
import { type PricedStep, tokensOf } from './select-range.js'

export type OutcomeOf = (exchange: Exchange) => Outcome

export interface KeepView {
  /** The steps that are about to be summarized, oldest first. */
  readonly steps: readonly PricedStep[]
  /** The steps that stay in any case. */
  readonly staying: readonly PricedStep[]
  /** The most tokens that the chosen steps may hold. */
  readonly budget: number
  readonly outcomeOf: OutcomeOf
}

/** Chooses steps to stay word for word, in front of the checkpoint. */
export interface KeepRule {
  readonly name: string
  /** The tokens that it asks for. It gets fewer if the pass would otherwise miss its target. */
  budget(window: number): number
  /** Most wanted first: what goes over the budget is not kept. */
  choose(view: KeepView): readonly PricedStep[]
}

/** The steps that fit, taken in order. One that is too large does not stop smaller ones behind it. */
export function withinBudget(steps: readonly PricedStep[], budget: number): PricedStep[] {
  let left = budget
  return steps.filter(({ tokens }) => {
    if (tokens > left) return false
    left -= tokens
    return true
  })
}

/** What the rules keep between them, out of one budget, in the order of the surface. */
export function applyKeepRules(rules: readonly KeepRule[], view: KeepView, window: number): PricedStep[] {
  const kept = new Set<PricedStep>()
  for (const rule of rules) {
    const steps = view.steps.filter((step) => !kept.has(step))
    const budget = Math.min(rule.budget(window), view.budget - tokensOf([...kept]))
    const chosen = rule.choose({ ...view, steps, staying: [...kept, ...view.staying], budget })
    for (const step of withinBudget(chosen, budget)) kept.add(step)
  }
  return view.steps.filter((step) => kept.has(step))
}

export type RuleSize = { readonly ratio: number } | { readonly tokens: number }

export function budgetOf(size: RuleSize): (window: number) => number {
  return (window) => ('tokens' in size ? size.tokens : size.ratio * window)
}
