import type { KeepRule } from '#core'
import { excerpts } from './excerpts.js'
import { liveRequest } from './live-request.js'
import { openPlan } from './open-plan.js'
import type { RuleSize } from './rule-size.js'
import { standingInstructions } from './standing-instructions.js'
import { userWords } from './user-words.js'

/** The built-in rules, in the order in which they are served. */
export function defaultKeepRules(
  sizes: { userWords?: RuleSize | undefined; excerpts?: RuleSize | undefined } = {},
): KeepRule[] {
  return [
    standingInstructions(),
    liveRequest(sizes.userWords),
    userWords(sizes.userWords),
    openPlan(),
    excerpts(sizes.excerpts),
  ]
}
