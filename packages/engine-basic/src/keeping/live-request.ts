import type { KeepRule } from '#core'
import { endsTurn, isHuman, oldestFirst } from '../shared/steps.js'
import { LIVE_REQUEST } from '../shared/tuning.js'
import { budgetOf, type RuleSize } from './rule-size.js'
import { fitted } from './shortening.js'

/** Keeps the user's newest message, or its start and its end, and the reply to which a short one such as "yes" refers. */
export function liveRequest(size: RuleSize = { ratio: LIVE_REQUEST.ratio }): KeepRule {
  return {
    name: 'live-request',
    budget: budgetOf(size),
    order: -200,
    firm: true,
    choose({ steps, staying, budget, counter }) {
      const said = oldestFirst([...steps, ...staying]).filter((step) => isHuman(step) || endsTurn(step))
      const position = said.findLastIndex(isHuman)
      const [before, live] = [said[position - 1], said[position]]
      if (!live) return []
      const request = steps.includes(live) ? fitted(live, budget, counter) : undefined
      const { least, mostShare } = LIVE_REQUEST.reply
      const isReferredTo = before && endsTurn(before) && live.tokens <= LIVE_REQUEST.shortTokens
      const replies = steps.filter((step) => isReferredTo && step === before)
      return [
        ...(request ? [request] : []),
        ...replies.filter(({ tokens }) => tokens >= least && tokens <= mostShare * budget),
      ]
    },
  }
}
