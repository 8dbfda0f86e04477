import type { KeepRule, KeepView, PricedStep } from '#core'
import { purposeOf } from '#effects'
import { USER_WORDS } from '../shared/tuning.js'
import { budgetOf, type RuleSize } from './rule-size.js'
import { forResults, wholeThenCut } from './shortening.js'

/** The user's messages, oldest first. Of one that is repeated, such as a loop's nudge, only the newest copy. */
function messagesOnce({ steps, staying }: KeepView): PricedStep[] {
  const keyOf = ({ first }: PricedStep): string =>
    JSON.stringify(first.message.blocks.map((block) => (block.type === 'text' ? block.text.trim() : block)))
  const own = (among: readonly PricedStep[]): PricedStep[] =>
    among.filter(({ first }) => first.message.source === 'human')
  const seen = new Set(own(staying).map(keyOf))
  return own(steps)
    .reverse()
    .filter((step) => seen.size < seen.add(keyOf(step)).size)
    .reverse()
}

/** The steps in which a tool brought the user's answer, or their reason for a refusal. */
function answers({ steps, outcomeOf, counter }: KeepView): PricedStep[] {
  return steps.flatMap((step) => {
    const asking = step.exchanges.filter((exchange) => purposeOf(exchange, outcomeOf(exchange)) === 'asks')
    return asking.length > 0
      ? forResults(
          step,
          asking.map(({ result }) => result),
          counter,
        )
      : []
  })
}

/** Keeps the user's own words. If they outgrow the budget, the first and the newest stay; the ledger names the rest. */
export function userWords(size: RuleSize = { ratio: USER_WORDS.ratio }): KeepRule {
  return {
    name: 'user-words',
    budget: budgetOf(size),
    order: -100,
    firm: true,
    inRegions: true,
    choose(view) {
      const own = messagesOnce(view)
      const ordered = [...own.slice(0, 1), ...own.slice(1).reverse(), ...answers(view).reverse()]
      const isTyped = ({ tokens }: PricedStep): boolean => tokens <= USER_WORDS.typedTokens
      const wanted = [...ordered.filter(isTyped), ...ordered.filter((step) => !isTyped(step))]
      return wholeThenCut(wanted, view.budget, view.counter, USER_WORDS.typedTokens)
    },
  }
}
