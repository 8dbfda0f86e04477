import type { PricedStep } from '#core'
import { type KeepRule, type Node, type OutcomeOf, offload, type Removal, type Step } from '#core'
import { Coverage, fileEffects } from './file-views.js'
import { budgetOf, type RuleSize } from './keep.js'
import { rankViews } from './rank-views.js'

/** Each kept token is paid for at every step. Once this share of the budget is spent, a view must be worth that. */
const ASSURED_SHARE = 0.4
const MIN_WORTH = 0.5
const ALL_TEXT: Removal = { text: { head: 0, tail: 0 } }

function without(node: Node, removal: Removal): Node[] {
  const message = offload(node, removal)
  return message ? [{ ...node, message }] : []
}

/** A step is kept for what it shows of files. The text that its edits replaced goes, and so do its other results. */
function trim(step: Step, outcomeOf: OutcomeOf): Node[] {
  const effects = fileEffects(step, outcomeOf)
  if (effects.length === 0) return []
  const replaced = effects.flatMap((effect) => (effect.kind === 'edit' && effect.removed) || [])
  const others = step.exchanges.flatMap((exchange) => {
    const { status, effects } = outcomeOf(exchange)
    // A failure may be told by nothing but its text.
    return (status === 'ok' && effects.every(({ kind }) => kind !== 'read') && exchange.result) || []
  })
  return [...without(step.first, { strings: replaced }), ...others.flatMap((node) => without(node, ALL_TEXT))]
}

/** Keeps the newest views of files: reads, writes and edits, but none that newer kept ones already cover. */
export function workingSet(size: RuleSize = { ratio: 0.33 }): KeepRule {
  return {
    name: 'working-set',
    budget: budgetOf(size),
    trim,
    choose({ steps, staying, budget, outcomeOf }) {
      const coverage = new Coverage(outcomeOf)
      for (const step of staying) coverage.add(step)
      const stays = new Set(staying)
      const chosen: PricedStep[] = []
      let left = budget
      for (const { step, worth } of rankViews([...steps, ...staying], outcomeOf)) {
        if (worth < MIN_WORTH && budget - left >= ASSURED_SHARE * budget) break
        if (stays.has(step) || step.tokens > left || coverage.covers(step)) continue
        chosen.push(step)
        coverage.add(step)
        left -= step.tokens
      }
      return chosen
    },
  }
}
