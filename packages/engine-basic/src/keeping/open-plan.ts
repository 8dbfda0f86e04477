import type { Exchange, KeepRule } from '#core'
import { purposeOf } from '#effects'
import { oldestFirst } from '../shared/steps.js'
import { OPEN_PLAN } from '../shared/tuning.js'
import { budgetOf, type RuleSize } from './rule-size.js'
import { forResults } from './shortening.js'

/** Keeps the newest call of each tool that holds a plan. Such a tool replaces the whole list, so the model must see it. */
export function openPlan(size: RuleSize = { ratio: OPEN_PLAN.ratio }): KeepRule {
  return {
    name: 'open-plan',
    budget: budgetOf(size),
    order: -50,
    firm: true,
    choose({ steps, staying, outcomeOf, counter }) {
      const plans = (exchange: Exchange): boolean =>
        outcomeOf(exchange).status !== 'failed' && purposeOf(exchange, outcomeOf(exchange)) === 'plans'
      const calls = oldestFirst([...steps, ...staying]).flatMap(({ exchanges }) => exchanges.filter(plans))
      const newest = new Set(new Map(calls.map((exchange) => [exchange.call.name, exchange])).values())
      return steps.toReversed().flatMap((step) => {
        const results = step.exchanges.filter((exchange) => newest.has(exchange)).map(({ result }) => result)
        return results.length > 0 ? forResults(step, results, counter) : []
      })
    },
  }
}
