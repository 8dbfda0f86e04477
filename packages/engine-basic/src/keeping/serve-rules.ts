import type { Counter, KeepRule, KeepView, OutcomeOf, PricedStep, Prune, Step } from '#core'
import { stepsOf } from '#core'
import { priced, tokensOf } from '../shared/steps.js'

/** A shorter copy of a node of a kept step. */
export interface Trim extends Prune {
  /** In tokens. */
  readonly saves: number
}

/** The `listed` rules keep their sequence. Each `added` one goes before the first rule that has a higher `order`. */
export function inServingOrder(listed: readonly KeepRule[], added: readonly KeepRule[]): KeepRule[] {
  const orderOf = ({ order = 0 }: KeepRule): number => order
  const rules = [...listed]
  // Sorted, so that the sequence in which plugins were installed makes no difference.
  for (const rule of added.toSorted((a, b) => orderOf(a) - orderOf(b) || a.name.localeCompare(b.name, 'en'))) {
    const next = rules.findIndex((other) => orderOf(other) > orderOf(rule))
    rules.splice(next < 0 ? rules.length : next, 0, rule)
  }
  return rules
}

/** The rule without its `trim`. It may be an instance of a class, whose methods a spread would lose. */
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

/** Lets each rule in turn spend what is left of one budget. Returns the origins of the kept steps, and their trims. */
export function serveKeepRules(
  rules: readonly KeepRule[],
  view: KeepView,
  { window, firmBudget, counter }: { window: number; firmBudget: number; counter: Counter },
): { chosen: Set<number>; trims: Trim[] } {
  const kept: PricedStep[] = []
  const chosen = new Set<number>()
  const trims: Trim[] = []
  for (const rule of rules) {
    const left = view.steps.filter(({ first }) => !chosen.has(first.origin))
    const offered = new Map(left.map((step) => [step.first.origin, trimsOf(rule, step, view.outcomeOf, counter)]))
    const steps = left.flatMap((step) => asTrimmed(step, offered.get(step.first.origin) ?? [], counter))
    const budget = Math.min(rule.budget(window), (rule.firm ? firmBudget : view.budget) - tokensOf(kept))
    const wanted = rule.choose({ ...view, steps, staying: [...kept, ...view.staying], budget })
    for (const step of withinBudget(wanted, budget)) {
      kept.push(step)
      chosen.add(step.first.origin)
      trims.push(...(offered.get(step.first.origin) ?? []))
    }
  }
  return { chosen, trims }
}
