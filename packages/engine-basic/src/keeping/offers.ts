// What could be kept of each known text, in which result it would stand, and what that is worth.
import type { Counter, KeepView, PricedStep } from '#core'
import type { KnownText } from '../excerpts/known-texts.js'
import { chanceOf } from '../shared/chance.js'
import { EXCERPTS } from '../shared/tuning.js'
import { CHUNK_WEIGHTS } from '../shared/weights.js'
import { type Chunk, chunksOf } from './chunks.js'

/** A step on offer, and the origin of the result in which an excerpt would stand. */
interface Host {
  readonly step: PricedStep
  readonly result: number
  /** What stays of the step in any case. */
  readonly remains: PricedStep | undefined
  /** What it costs to keep the step at all: its calls, and a short text in each result. */
  readonly overhead: number
  /** Its call did not touch the file that the excerpt is of. */
  readonly isBorrowed: boolean
}

/** Chunks of one text that are taken together or not at all. Those that stand in the host's own call are left out. */
export interface Offer {
  readonly host: Host
  readonly chunks: readonly Chunk[]
  /** It is its text's best offer, and so pays for the title. */
  readonly opens: boolean
  /** The tokens of its chunks, told from their length. */
  readonly estimate: number
  /** The chance of being needed, per token. */
  readonly worth: number
}

export function groupBy<Item, Key>(items: readonly Item[], keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>()
  for (const item of items) groups.get(keyOf(item))?.push(item) ?? groups.set(keyOf(item), [item])
  return groups
}

/** For a text, the newest call on offer that touched it, unless an older one is much cheaper. */
function hostFinder(
  { steps, remains: cut = [], outcomeOf }: KeepView,
  counter: Counter,
): (text: KnownText<PricedStep>) => Host | undefined {
  const byOrigin = (among: readonly PricedStep[]) => new Map(among.map((step) => [step.first.origin, step]))
  const [offered, remaining] = [byOrigin(steps), byOrigin(cut)]
  return (text) => {
    const hosts = text.hosts.flatMap(({ step: { first }, result }) => {
      const [step, remains] = [offered.get(first.origin), remaining.get(first.origin)]
      if (!step) return []
      const overhead = remains ? 0 : counter.message(first.message) + EXCERPTS.resultTokens * step.exchanges.length
      const exchange = step.exchanges.find((each) => each.result?.origin === result.origin)
      const effects = exchange ? outcomeOf(exchange).effects : []
      const { subject } = text
      const isBorrowed =
        subject.kind === 'file' && !effects.some((effect) => 'path' in effect && effect.path === subject.path)
      return { step, remains, overhead, isBorrowed, result: result.origin }
    })
    const least = Math.min(...hosts.map(({ overhead }) => overhead))
    return hosts.findLast(({ overhead }) => overhead <= least + EXCERPTS.resultTokens)
  }
}

/** A text's best chunks pay for its title and its host together. Each of the others needs to pay only for itself. */
function offersOf(chunks: readonly Chunk[], host: Host): Offer[] {
  const ranked = chunks
    .map((chunk) => {
      const isInCall = chunk.lines.every(({ inCall, seenAt }) => inCall && seenAt === host.step.first.origin)
      const estimate = isInCall ? 1 : EXCERPTS.gapTokens + Buffer.byteLength(chunk.text) / EXCERPTS.bytesPerToken
      const worth = chanceOf(chunk.features, CHUNK_WEIGHTS) / estimate
      return { host, chunks: isInCall ? [] : [chunk], opens: false, estimate, worth }
    })
    .sort((a, b) => b.worth - a.worth)
  const frame = EXCERPTS.titleTokens + (host.isBorrowed ? 0 : host.overhead)
  let [count, chance, estimate] = [0, 0, 0]
  for (const offer of ranked) {
    if (offer.worth < chance / (frame + estimate)) break
    count++
    chance += offer.worth * offer.estimate
    estimate += offer.estimate
  }
  const best = ranked.slice(0, count).flatMap((offer) => offer.chunks)
  return [{ host, chunks: best, opens: true, estimate, worth: chance / (frame + estimate) }, ...ranked.slice(count)]
}

/**
 * The offers, those of most worth first. A file whose own calls are dear, such as one that was written whole, is
 * shown in the result that holds the best excerpt of a file with a cheap call.
 */
export function offersIn(view: KeepView, counter: Counter): Offer[] {
  const hostOf = hostFinder(view, counter)
  const texts = [...groupBy(chunksOf(view), ({ of }) => of)].flatMap(([text, chunks]) => {
    const host = hostOf(text)
    if (!host) return []
    const offers = offersOf(chunks, host)
    return { isFile: text.subject.kind === 'file', chunks, host, offers, worth: offers[0]?.worth ?? 0 }
  })
  const isCheap = ({ overhead }: Host): boolean => overhead <= EXCERPTS.cheapHostTokens
  const [lender] = texts
    .filter(({ isFile }) => isFile)
    .sort((a, b) => (isCheap(a.host) && isCheap(b.host) ? b.worth - a.worth : a.host.overhead - b.host.overhead))
  return texts
    .flatMap(({ isFile, chunks, host, offers }) =>
      isFile && lender && !isCheap(host) && host.step !== lender.host.step
        ? offersOf(chunks, { ...lender.host, isBorrowed: true })
        : offers,
    )
    .sort((a, b) => b.worth - a.worth)
}
