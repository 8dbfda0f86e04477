import type { KeepRule } from '#core'
import { budgetOf, type RuleSize } from './keep.js'

/** A longer message is mostly pasted material, and must not crowd out what was typed. */
const TYPED_TOKENS = 500

/** Keeps the user's own messages. If they outgrow the budget, the first and the newest stay; the ledger names the rest. */
export function userWords(size: RuleSize = { ratio: 0.1 }): KeepRule {
  return {
    name: 'user-words',
    budget: budgetOf(size),
    firm: true,
    choose({ steps }) {
      const own = steps.filter(({ first }) => first.message.source === 'human')
      const [first, newest, others] = [own.slice(0, 1), own.slice(1).slice(-1), own.slice(1, -1).reverse()]
      const typed = others.filter(({ tokens }) => tokens <= TYPED_TOKENS)
      const pasted = others.filter(({ tokens }) => tokens > TYPED_TOKENS)
      return [...first, ...newest, ...typed, ...pasted]
    },
  }
}
