import type { KeepRule, PricedStep } from '#core'
import { standingIn } from '../shared/standing.js'
import { isHuman, oldestFirst, tokensOf, withCopies } from '../shared/steps.js'
import { STANDING, USER_WORDS } from '../shared/tuning.js'
import { budgetOf, type RuleSize } from './rule-size.js'
import { copiesOf, wholeThenCut } from './shortening.js'

/**
 * Keeps the newest version of each instruction that stands in the history: declared tools first, then system and
 * developer messages, instruction files and the environment, and last the skills that were loaded.
 */
export function standingInstructions(size: RuleSize = { ratio: STANDING.ratio }): KeepRule {
  return {
    name: 'standing-instructions',
    budget: budgetOf(size),
    order: -300,
    firm: true,
    inRegions: true,
    choose({ steps, staying, budget: room, outcomeOf, counter }) {
      const live = oldestFirst([...steps, ...staying]).findLast(isHuman)
      // However large the instructions are, they leave something for the user's words.
      const words = tokensOf(
        steps.filter((step) => isHuman(step) && (step === live || step.tokens <= USER_WORDS.typedTokens)),
      )
      const budget = room - Math.min(words, STANDING.wordsShare * room)
      const offered = new Set(steps)
      const standing = standingIn([...steps, ...staying], outcomeOf)
        .filter(({ step }) => offered.has(step))
        .map(({ kind, step, replaced: texts }) => ({
          kind,
          step:
            counter && texts.size > 0
              ? withCopies(
                  step,
                  copiesOf([step.first], () => ({ texts })),
                  counter,
                )
              : step,
        }))
      const newestOf = (wanted: string): PricedStep[] =>
        standing.flatMap(({ kind, step }) => (kind === wanted ? step : [])).reverse()
      // The opening instructions outrank a flood of later notes.
      const rules = newestOf('rules')
      const firm = wholeThenCut([...newestOf('tools'), ...rules.slice(-1), ...rules.slice(0, -1)], budget, counter)
      // A skill that was loaded for an earlier request has most likely done its work, and gets little room.
      const skills = newestOf('skill')
      const inUse = skills.filter(({ first }, index) => index === 0 || first.origin > (live?.first.origin ?? -1))
      const left = (share: number, kept: readonly PricedStep[]): number =>
        Math.min(share * budget, budget - tokensOf(kept))
      const wanted = [...firm, ...wholeThenCut(inUse, left(STANDING.skillShare, firm), counter)]
      return [
        ...wanted,
        ...wholeThenCut(skills.slice(inUse.length), left(STANDING.earlierSkillShare, wanted), undefined),
      ]
    },
  }
}
