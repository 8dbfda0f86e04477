import { type KeepRule, type Node, type OutcomeOf, offload, type PricedStep, type Removal, type Step } from '#core'
import { fileEffects } from '../shared/file-effects.js'
import { WORKING_SET } from '../shared/tuning.js'
import { Coverage } from './coverage.js'
import { rankViews } from './rank-views.js'
import { budgetOf, type RuleSize } from './rule-size.js'

const ALL_TEXT: Removal = { text: { head: 0, tail: 0 } }

function without(node: Node, removal: Removal): Node[] {
  const message = offload(node, removal)
  return message ? [{ ...node, message }] : []
}

/** A step is kept for what it shows of files. Its other results go. */
function trim(step: Step, outcomeOf: OutcomeOf): Node[] {
  if (fileEffects(step, outcomeOf).length === 0) return []
  const others = step.exchanges.flatMap((exchange) => {
    const { status, effects } = outcomeOf(exchange)
    // A failed result stays whole: its text may be the only sign that the call failed.
    return (status === 'ok' && effects.every(({ kind }) => kind !== 'read') && exchange.result) || []
  })
  return others.flatMap((node) => without(node, ALL_TEXT))
}

/** Keeps the newest views of files (steps that read, write or edit them), but none that newer kept ones cover. */
export function workingSet(size: RuleSize = { ratio: WORKING_SET.ratio }): KeepRule {
  return {
    name: 'working-set',
    budget: budgetOf(size),
    order: 100,
    trim,
    choose({ steps, staying, budget, outcomeOf }) {
      const coverage = new Coverage(outcomeOf)
      for (const step of staying) coverage.add(step)
      const stays = new Set(staying)
      const chosen: PricedStep[] = []
      let left = budget
      for (const { step, score } of rankViews([...steps, ...staying], outcomeOf)) {
        if (score < WORKING_SET.minScore && budget - left >= WORKING_SET.assuredShare * budget) break
        if (stays.has(step) || step.tokens > left || coverage.covers(step)) continue
        chosen.push(step)
        coverage.add(step)
        left -= step.tokens
      }
      return chosen
    },
  }
}
