import type { KeepRule } from '#core'
import { USER_WORDS } from '../shared/tuning.js'
import { budgetOf, type RuleSize } from './rule-size.js'

/** Keeps the user's own messages. If they outgrow the budget, the first and the newest stay; the ledger names the rest. */
export function userWords(size: RuleSize = { ratio: USER_WORDS.ratio }): KeepRule {
  return {
    name: 'user-words',
    budget: budgetOf(size),
    order: -100,
    firm: true,
    inRegions: true,
    choose({ steps }) {
      const own = steps.filter(({ first }) => first.message.source === 'human')
      const [first, newest, others] = [own.slice(0, 1), own.slice(1).slice(-1), own.slice(1, -1).reverse()]
      const typed = others.filter(({ tokens }) => tokens <= USER_WORDS.typedTokens)
      const pasted = others.filter(({ tokens }) => tokens > USER_WORDS.typedTokens)
      return [...first, ...newest, ...typed, ...pasted]
    },
  }
}
