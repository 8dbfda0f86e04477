import type { KeepRule, KeepView, OutcomeOf } from '#core'
import { type Counter, type PricedStep, type Prune, type Step, stepsOf } from '#core'
import { priced, tokensOf } from './select-range.js'
import type { Situation } from './situation.js'

export interface Trim extends Prune {
  /** In tokens. */
  readonly saves: number
}

export function untrimmed(rule: KeepRule): KeepRule {
  return { ...rule, trim: undefined, budget: (window) => rule.budget(window), choose: (view) => rule.choose(view) }
}

/** The steps that fit, taken in order. One that is too large does not stop smaller ones behind it. */
function withinBudget(steps: readonly PricedStep[], budget: number): PricedStep[] {
  let left = budget
  return steps.filter(({ tokens }) => {
    if (tokens > left) return false
    left -= tokens
    return true
  })
}

function trimsOf(rule: KeepRule, step: Step, outcomeOf: OutcomeOf, counter: Counter): Trim[] {
  const shorter = new Map(rule.trim?.(step, outcomeOf).map(({ origin, message }) => [origin, message]))
  return step.nodes.flatMap(({ origin, message: whole }) => {
    const message = shorter.get(origin) ?? whole
    const saves = counter.message(whole) - counter.message(message)
    return saves > 0 ? [{ origin, strategy: rule.name, message, saves }] : []
  })
}

function asTrimmed(step: PricedStep, trims: readonly Trim[], counter: Counter): PricedStep[] {
  if (trims.length === 0) return [step]
  const shorter = new Map(trims.map(({ origin, message }) => [origin, message]))
  return priced(
    stepsOf(step.nodes.map((node) => ({ ...node, message: shorter.get(node.origin) ?? node.message }))),
    counter,
  )
}

/** What the rules keep between them, out of one budget: the origins of the steps, and how their nodes are trimmed. */
export function applyKeepRules(
  { keepRules, policy, counter }: Situation,
  view: KeepView,
  firmBudget: number,
): { chosen: Set<number>; trims: Trim[] } {
  const kept: PricedStep[] = []
  const chosen = new Set<number>()
  const trims: Trim[] = []
  for (const rule of keepRules) {
    const left = view.steps.filter(({ first }) => !chosen.has(first.origin))
    const offered = new Map(left.map((step) => [step.first.origin, trimsOf(rule, step, view.outcomeOf, counter)]))
    const steps = left.flatMap((step) => asTrimmed(step, offered.get(step.first.origin) ?? [], counter))
    const budget = Math.min(rule.budget(policy.window), (rule.firm ? firmBudget : view.budget) - tokensOf(kept))
    for (const step of withinBudget(
      rule.choose({ ...view, steps, staying: [...kept, ...view.staying], budget }),
      budget,
    )) {
      kept.push(step)
      chosen.add(step.first.origin)
      trims.push(...(offered.get(step.first.origin) ?? []))
    }
  }
  return { chosen, trims }
}

export type RuleSize = { readonly ratio: number } | { readonly tokens: number }

export function budgetOf(size: RuleSize): (window: number) => number {
  return (window) => ('tokens' in size ? size.tokens : size.ratio * window)
}
