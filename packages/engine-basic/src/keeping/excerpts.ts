import type { Counter, KeepRule, Node, PricedStep } from '#core'
import { writeExcerpt } from '../excerpts/excerpt-text.js'
import type { Host, KnownText } from '../excerpts/known-texts.js'
import { runsOf } from '../excerpts/passages.js'
import { chanceOf } from '../shared/chance.js'
import { tokensOf, withCopies } from '../shared/steps.js'
import { EXCERPTS } from '../shared/tuning.js'
import { CHUNK_WEIGHTS } from '../shared/weights.js'
import { type Chunk, chunksOf } from './chunks.js'
import { budgetOf, type RuleSize } from './rule-size.js'
import { ASIDE, copiesOf } from './shortening.js'

/** Chunks of one text that are taken together or not at all, and the result in which they would stand. */
interface Offer {
  readonly host: Host<PricedStep>
  readonly chunks: readonly Chunk[]
  /** The chance of being needed, per token. */
  readonly worth: number
}

function groupBy<Item, Key>(items: readonly Item[], keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>()
  for (const item of items) groups.get(keyOf(item))?.push(item) ?? groups.set(keyOf(item), [item])
  return groups
}

/** What it costs to keep a step at all: its calls, and a short text in each result. */
function overheadOf({ first, exchanges }: PricedStep, counter: Counter): number {
  return counter.message(first.message) + EXCERPTS.resultTokens * exchanges.length
}

/** The newest call that touched a text, unless an older one is much cheaper. */
function hostOf(
  text: KnownText<PricedStep>,
  offered: ReadonlySet<PricedStep>,
  counter: Counter,
): Host<PricedStep> | undefined {
  const hosts = text.hosts.filter(({ step }) => offered.has(step))
  const least = Math.min(...hosts.map(({ step }) => overheadOf(step, counter)))
  return hosts.findLast(({ step }) => overheadOf(step, counter) <= least + EXCERPTS.resultTokens)
}

function isInCall({ lines }: Chunk, { step }: Host<PricedStep>): boolean {
  return lines.every(({ inCall, seenAt }) => inCall && seenAt === step.first.origin)
}

function textOfChunk({ lines }: Chunk): string {
  return lines.map(({ text }) => `${text}\n`).join('')
}

/** A text's best chunks pay for the host together. Each of the others then needs to pay only for itself. */
function offersOf(chunks: readonly Chunk[], host: Host<PricedStep>, counter: Counter): Offer[] {
  const ranked = chunks
    .map((chunk) => ({
      chunk,
      chance: chanceOf(chunk.features, CHUNK_WEIGHTS),
      // Counting every chunk would tokenize the whole history again, so only those that are taken are counted.
      tokens: isInCall(chunk, host)
        ? 1
        : EXCERPTS.gapTokens + Buffer.byteLength(textOfChunk(chunk)) / EXCERPTS.bytesPerToken,
    }))
    .sort((a, b) => b.chance / b.tokens - a.chance / a.tokens)
  const opening = { chunks: [] as Chunk[], chance: 0, tokens: overheadOf(host.step, counter) }
  const others: Offer[] = []
  for (const { chunk, chance, tokens } of ranked) {
    if (chance / tokens < opening.chance / opening.tokens)
      others.push({ host, chunks: [chunk], worth: chance / tokens })
    else {
      opening.chunks.push(chunk)
      opening.chance += chance
      opening.tokens += tokens
    }
  }
  return [{ host, chunks: opening.chunks, worth: opening.chance / opening.tokens }, ...others]
}

/** The offers of most worth that fit. */
function takeWithin(offers: readonly Offer[], budget: number, counter: Counter): Offer[] {
  const paidFor = new Set<PricedStep>()
  let left = budget
  return offers.filter(({ host, chunks }) => {
    const overhead = paidFor.has(host.step) ? 0 : overheadOf(host.step, counter)
    if (overhead + EXCERPTS.resultTokens > left) return false
    const texts = chunks.filter((chunk) => !isInCall(chunk, host)).map(textOfChunk)
    const tokens = texts.reduce((sum, text) => sum + counter.text(text) + EXCERPTS.gapTokens, overhead)
    if (tokens > left) return false
    left -= tokens
    return paidFor.add(host.step)
  })
}

function excerptIn(result: Node, offers: readonly Offer[]): string {
  const chunks = offers.flatMap(({ host, chunks: own }) =>
    host.result === result ? own.filter((chunk) => !isInCall(chunk, host)) : [],
  )
  const taken = new Set(chunks.flatMap(({ lines }) => lines))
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

function hostsWithExcerpts(offers: readonly Offer[], counter: Counter): PricedStep[] {
  return [...groupBy(offers, ({ host }) => host.step)].map(([step, own]) => {
    const copies = copiesOf(step.nodes.slice(1), (result) => {
      const excerpt = excerptIn(result, own)
      return excerpt ? { excerpt, media: true } : ASIDE
    })
    return withCopies(step, copies, counter)
  })
}

/**
 * Keeps the lines that are likely to be used again: of files, as they are after all edits, and of other output.
 * Each excerpt stands in the result of a call that touched its file, so that file text stays in the tool's role.
 */
export function excerpts(size: RuleSize = { ratio: EXCERPTS.ratio }): KeepRule {
  return {
    name: 'excerpts',
    budget: budgetOf(size),
    order: 100,
    choose(view) {
      const { steps, budget, counter } = view
      if (!counter || budget <= 0) return []
      const offered = new Set(steps)
      const offers = [...groupBy(chunksOf(view), ({ of }) => of)]
        .flatMap(([text, chunks]) => {
          const host = hostOf(text, offered, counter)
          return host ? offersOf(chunks, host, counter) : []
        })
        .filter(({ worth }) => worth >= EXCERPTS.leastWorth)
        .sort((a, b) => b.worth - a.worth)
      const fill = (room: number): PricedStep[] => hostsWithExcerpts(takeWithin(offers, room, counter), counter)
      // The frames of the excerpts are priced only once they are written, so the room is corrected by what they took.
      const first = fill(budget)
      const excess = tokensOf(first) - budget
      return excess > 0 ? fill(budget - excess - EXCERPTS.resultTokens) : first
    },
  }
}
