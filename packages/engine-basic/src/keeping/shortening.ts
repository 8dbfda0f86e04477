// Shorter copies of steps. None of them touches a call's arguments: a model copies what it sees itself write.
import {
  type Counter,
  type Exchange,
  type Message,
  type Node,
  type OutcomeOf,
  offload,
  type PricedStep,
  type Removal,
  textSize,
} from '#core'
import { instructionIn, purposeOf } from '#effects'
import { withCopies } from '../shared/steps.js'
import { KEEPING } from '../shared/tuning.js'

export function copiesOf(nodes: readonly Node[], removalOf: (node: Node) => Removal): Map<number, Message> {
  return new Map(
    nodes.flatMap((node) => {
      const message = offload(node, removalOf(node))
      return message ? [[node.origin, message] as const] : []
    }),
  )
}

/** What goes of a result that stays only because its step does. Its start tells whether the call failed. */
export const ASIDE: Removal = { text: { head: KEEPING.asideChars, tail: 0 }, media: true }

/** The step for the sake of some of its results, with the others shortened. */
export function forResults(step: PricedStep, wanted: readonly (Node | undefined)[], counter?: Counter): PricedStep {
  const others = step.nodes.slice(1).filter((node) => !wanted.includes(node))
  return counter
    ? withCopies(
        step,
        copiesOf(others, () => ASIDE),
        counter,
      )
    : step
}

/** The step with only the ends of its results, if it has any and they are all the routine of looking and running. */
export function withoutOutput(step: PricedStep, outcomeOf: OutcomeOf, counter: Counter): PricedStep[] {
  const isRoutine = (exchange: Exchange): boolean => (purposeOf(exchange, outcomeOf(exchange)) ?? 'looks') === 'looks'
  if (!step.exchanges.every(isRoutine) || instructionIn(step, undefined, outcomeOf)) return []
  const copies = copiesOf(step.nodes.slice(1), () => ({ text: KEEPING.outputEnds }))
  return copies.size > 0 ? [withCopies(step, copies, counter)] : []
}

/** The step within `budget`: whole, or with the start and the end of each text. Undefined if too little would be left. */
export function fitted(step: PricedStep, budget: number, counter: Counter | undefined): PricedStep | undefined {
  if (step.tokens <= budget) return step
  if (!counter || budget < KEEPING.leastCutTokens) return undefined
  const nodes = step.nodes.filter(({ message }) => message.role !== 'assistant')
  // Tokens are not spread evenly over a text, and pictures hold some, so the share that fits is found by trying.
  for (let share = budget / step.tokens, tries = 0; tries < KEEPING.cutTries; tries++, share *= KEEPING.cutStep) {
    const copies = copiesOf(nodes, ({ message }) => {
      const end = Math.floor((share * KEEPING.cutStep * textSize(message)) / 2)
      return { text: { head: end, tail: end }, media: true }
    })
    const shorter = withCopies(step, copies, counter)
    if (shorter.tokens <= budget) return shorter
  }
  return undefined
}

/** As many as fit whole, most wanted first, and then the ends of the others, which share what is left. */
export function wholeThenCut(
  steps: readonly PricedStep[],
  budget: number,
  counter: Counter | undefined,
  mostPerCut = budget,
): PricedStep[] {
  let left = budget
  const take = (step: PricedStep | undefined): PricedStep[] => {
    left -= step?.tokens ?? 0
    return step ? [step] : []
  }
  const whole = steps.flatMap((step) => take(step.tokens <= left ? step : undefined))
  const rest = steps.filter((step) => !whole.includes(step))
  const cut = rest.flatMap((step, index) => {
    const share = Math.max(KEEPING.leastCutTokens, Math.min(mostPerCut, left / (rest.length - index)))
    return take(fitted(step, Math.min(left, share), counter))
  })
  return [...whole, ...cut]
}
