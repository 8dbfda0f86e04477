import { isDeepStrictEqual } from 'node:util'
import type { Checkpoint, Counter, KeepRule, KeepView, OutcomeOf, PricedStep, Prune, Stages, Step } from '#core'
import { withinHorizon } from '../shared/horizon.js'
import { withCopies } from '../shared/steps.js'

/** A shorter copy of a node of a kept step. */
export interface Trim extends Prune {
  /** In tokens. It is negative for an excerpt that takes in lines of other steps. */
  readonly saves: number
}

export function savedBy(trims: readonly Trim[] = []): number {
  return trims.reduce((sum, { saves }) => sum + saves, 0)
}

/** The `listed` rules keep their sequence, unless one of their name is `added`. That goes before the first of a higher `order`. */
export function inServingOrder(listed: readonly KeepRule[], added: readonly KeepRule[]): KeepRule[] {
  const orderOf = ({ order = 0 }: KeepRule): number => order
  const rules = listed.filter(({ name }) => !added.some((rule) => rule.name === name))
  // Sorted, so that the sequence in which plugins were installed makes no difference.
  for (const rule of added.toSorted((a, b) => orderOf(a) - orderOf(b) || a.name.localeCompare(b.name, 'en'))) {
    const next = rules.findIndex((other) => orderOf(other) > orderOf(rule))
    rules.splice(next < 0 ? rules.length : next, 0, rule)
  }
  return rules
}

/** The rule, keeping only whole steps. It may be an instance of a class, whose methods a spread would lose. */
export function untrimmed(rule: KeepRule): KeepRule {
  return {
    ...rule,
    trim: undefined,
    budget: (window) => rule.budget(window),
    choose: (view) =>
      rule.choose(view).flatMap((chosen) => view.steps.filter(({ first }) => first.origin === chosen.first.origin)),
  }
}

/** The step as a rule is offered it: with those of the rule's trims that save something. */
function asTrimmed(rule: KeepRule, step: PricedStep, outcomeOf: OutcomeOf, counter: Counter): PricedStep {
  if (!rule.trim) return step
  const sizes = new Map(step.nodes.map(({ origin, message }) => [origin, counter.message(message)]))
  const shorter = rule
    .trim(step, outcomeOf)
    .filter(({ origin, message }) => counter.message(message) < (sizes.get(origin) ?? 0))
  return withCopies(step, new Map(shorter?.map(({ origin, message }) => [origin, message])), counter)
}

/** How the step that a rule chose differs from the step on the surface. */
export function trimsOf(strategy: string, chosen: Step, whole: Step, counter: Counter): Trim[] {
  return whole.nodes.flatMap(({ origin, message: before }) => {
    const message = chosen.nodes.find((node) => node.origin === origin)?.message ?? before
    if (message === before || isDeepStrictEqual(message, before)) return []
    return [{ origin, strategy, message, saves: counter.message(before) - counter.message(message) }]
  })
}

export interface Room {
  readonly window: number
  readonly counter: Counter
  /** What the firm rules may spend together. */
  readonly firm: number
  /** What the other rules may spend together, once the firm rules have kept so many tokens. */
  soft(firmTokens: number): number
}

interface Served {
  readonly chosen: Set<number>
  readonly byRule: Checkpoint['kept']
  readonly trims: Trim[]
  readonly tokens: number
}

/** Lets each rule in turn spend what is left of the room. Returns the origins of the kept steps, their trims and their size. */
export function* serveKeepRules(
  rules: readonly KeepRule[],
  view: Omit<KeepView, 'budget'>,
  room: Room,
): Stages<Served> {
  const { window, counter } = room
  const open = new Map(view.steps.map((step) => [step.first.origin, step]))
  const paid = new Map(view.remains?.map(({ first, tokens }) => [first.origin, tokens]))
  const kept: PricedStep[] = []
  const trims: Trim[] = []
  const byRule: NonNullable<Checkpoint['kept']> = []
  const spent = { firm: 0, soft: 0 }
  for (const rule of rules) {
    yield
    const keptBefore = kept.length
    const free = (rule.firm ? room.firm - spent.firm : room.soft(spent.firm)) - spent.soft
    const asked = rule.budget(window)
    // A plugin may give no number, which would lift every bound.
    let budget = Number.isNaN(asked) ? free : Math.min(asked, free)
    const offered = rule.firm ? [...open.values()] : withinHorizon([...open.values()])
    const steps = offered.map((step) => asTrimmed(rule, step, view.outcomeOf, counter))
    for (const step of rule.choose({ ...view, steps, staying: [...kept, ...view.staying], budget, counter })) {
      const whole = open.get(step.first.origin)
      const own = whole ? trimsOf(rule.name, step, whole, counter) : []
      const tokens = (whole?.tokens ?? 0) - savedBy(own) - (paid.get(step.first.origin) ?? 0)
      // One that is too large does not stop smaller ones behind it.
      if (!whole || tokens > budget) continue
      budget -= tokens
      spent[rule.firm ? 'firm' : 'soft'] += tokens
      open.delete(step.first.origin)
      kept.push(step)
      trims.push(...own)
    }
    const origins = kept.slice(keptBefore).map(({ first }) => first.origin)
    if (origins.length > 0) byRule.push({ rule: rule.name, steps: origins })
  }
  return { chosen: new Set(kept.map(({ first }) => first.origin)), byRule, trims, tokens: spent.firm + spent.soft }
}
