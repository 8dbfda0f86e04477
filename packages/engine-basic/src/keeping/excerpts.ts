import type { Counter, KeepRule, PricedStep } from '#core'
import { FROM_OTHER_CALLS, isFrame, writeExcerpt } from '../excerpts/excerpt-text.js'
import { runsOf } from '../excerpts/passages.js'
import { withCopies } from '../shared/steps.js'
import { EXCERPTS } from '../shared/tuning.js'
import { groupBy, type Offer, offersIn } from './offers.js'
import { budgetOf, type RuleSize } from './rule-size.js'
import { ASIDE, copiesOf } from './shortening.js'

export const EXCERPTS_RULE = 'excerpts'

/** The offers of most worth that fit. */
function takeWithin(offers: readonly Offer[], budget: number, counter: Counter): Offer[] {
  const paidFor = new Set<PricedStep>()
  let left = budget
  return offers.filter(({ host, chunks, opens, estimate }) => {
    const overhead = (paidFor.has(host.step) ? 0 : host.overhead) + (opens ? EXCERPTS.titleTokens : 0)
    // Counting every chunk would tokenize the whole history again, so only those that may fit are counted.
    if (overhead + estimate / 2 > left) return false
    const tokens = chunks.reduce((sum, { text }) => sum + counter.text(text) + EXCERPTS.gapTokens, overhead)
    if (tokens > left) return false
    left -= tokens
    return paidFor.add(host.step)
  })
}

function excerptsOf(offers: readonly Offer[]): string {
  const chunks = offers.flatMap((offer) => offer.chunks)
  const taken = new Set(chunks.flatMap(({ lines }) => lines).filter(({ text }) => !isFrame(text)))
  return [...new Set(chunks.map(({ of }) => of))]
    .map(({ subject, passages }) => {
      const runs = passages.flatMap((passage) => runsOf(passage, (line) => taken.has(line)))
      return writeExcerpt({
        subject,
        passages: runs.sort((a, b) => (a.from ?? Number.MAX_VALUE) - (b.from ?? Number.MAX_VALUE)),
      })
    })
    .join('\n')
}

/** The result's own file comes first, and then those that borrow it. */
function textOfResult(offers: readonly Offer[]): string {
  const [own, others] = [false, true].map((wanted) =>
    excerptsOf(offers.filter(({ host }) => host.isBorrowed === wanted)),
  )
  return [own, others && FROM_OTHER_CALLS, others].filter(Boolean).join('\n')
}

function withExcerpts(offers: readonly Offer[], counter: Counter): { steps: PricedStep[]; tokens: number } {
  const hosts = [...groupBy(offers, ({ host }) => host.step)].map(([step, own]) => {
    const remains = own[0]?.host.remains
    const excerptIn = groupBy(own, ({ host }) => host.result)
    const results = step.nodes.slice(1).filter(({ origin }) => !remains || excerptIn.has(origin))
    const copies = copiesOf(results, ({ origin }) => {
      const excerpt = textOfResult(excerptIn.get(origin) ?? [])
      return excerpt ? { excerpt, media: true } : ASIDE
    })
    return { step: withCopies(remains ?? step, copies, counter), paid: remains?.tokens ?? 0 }
  })
  return {
    steps: hosts.map(({ step }) => step),
    tokens: hosts.reduce((sum, { step, paid }) => sum + step.tokens - paid, 0),
  }
}

/**
 * Keeps the lines that are likely to be used again: of files, as they are after all edits, and of other output.
 * Each excerpt stands in the result of a real call, so that file text stays in the tool's role.
 */
export function excerpts(size: RuleSize = { ratio: EXCERPTS.ratio }): KeepRule {
  return {
    name: EXCERPTS_RULE,
    budget: budgetOf(size),
    order: 100,
    choose(view) {
      const { budget, counter } = view
      if (!counter || budget <= 0) return []
      const offers = offersIn(view, counter).filter(({ worth }) => worth >= EXCERPTS.leastWorth)
      const fill = (room: number) => withExcerpts(takeWithin(offers, room, counter), counter)
      // The frames of the excerpts are priced only once they are written, so the room is corrected by what they took.
      const first = fill(budget)
      const excess = first.tokens - budget
      return (excess > 0 ? fill(budget - excess - EXCERPTS.titleTokens) : first).steps
    },
  }
}
