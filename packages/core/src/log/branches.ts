import { countUpTo } from '../base/sorted.js'
import { type Event, isEvent } from '../model/events.js'

/** If the event is a host's rewind, the seq whose history it returns to. An undo is no rewind: it keeps every message. */
export function rewoundTo(event: Event): number | undefined {
  return isEvent(event, 'surface/revert') && event.data.later === 'drop' ? event.data.to : undefined
}

/** Tells the seqs whose messages count at `head`, as {@link Branches} would, from a log's rewinds alone. */
export function stillCounting(rewinds: readonly { seq: number; to: number }[], head: number): (seq: number) => boolean {
  const stretches: { from: number; to: number }[] = []
  for (let to = head; to >= 0; ) {
    const last = rewinds[countUpTo(rewinds, to, ({ seq }) => seq) - 1]
    stretches.push({ from: last?.seq ?? 0, to })
    to = last ? Math.min(last.to, last.seq - 1) : -1
  }
  stretches.reverse()
  return (seq) => seq <= (stretches[countUpTo(stretches, seq, ({ from }) => from) - 1]?.to ?? -1)
}

interface Link<Item> {
  readonly seq: number
  readonly item: Item
  readonly previous: Link<Item> | undefined
  readonly length: number
}

/** The newest link of a branch whose seq is at most `seq`. */
function upTo<Item>(last: Link<Item> | undefined, seq: number): Link<Item> | undefined {
  let link = last
  while (link && link.seq > seq) link = link.previous
  return link
}

/** The items that counted at the seq `head`, just before a rewind left them. */
export interface Branch<Item> {
  readonly head: number
  readonly items: readonly Item[]
}

/**
 * Items that were taken from a log's events, with the log's rewinds applied to them. This is the one place that knows
 * which messages still count: a rewind returns to the history as it was at an earlier seq, and leaves a branch behind.
 */
export class Branches<Item> {
  readonly #current: Item[] = []
  #last: Link<Item> | undefined
  /** Each rewind, in order, with the end of the branch that it left. */
  readonly #left: { readonly seq: number; readonly last: Link<Item> | undefined }[] = []

  /** The items that still count, oldest first. The list changes in place. */
  get current(): readonly Item[] {
    return this.#current
  }

  add(seq: number, item: Item): void {
    this.#last = { seq, item, previous: this.#last, length: this.#current.push(item) }
  }

  /** Applies the rewind at `seq`. */
  rewind(seq: number, to: number): void {
    this.#left.push({ seq, last: this.#last })
    const last = upTo(this.#left[this.#left.findLastIndex((left) => left.seq <= to) + 1]?.last, to)
    // Only the part that the two branches do not share is written again.
    let [mine, theirs] = [this.#last, last]
    while (theirs && mine !== theirs) {
      if (mine && mine.length > theirs.length) mine = mine.previous
      else {
        this.#current[theirs.length - 1] = theirs.item
        theirs = theirs.previous
      }
    }
    this.#current.length = last?.length ?? 0
    this.#last = last
  }

  /** The branch that last held the item from the event `seq`. Undefined if no rewind has left one that did. */
  leftWith(seq: number): Branch<Item> | undefined {
    const left = this.#left.findLast(({ last }) => upTo(last, seq)?.seq === seq)
    if (!left) return undefined
    const items: Item[] = []
    for (let link = left.last; link; link = link.previous) items.push(link.item)
    return { head: left.seq - 1, items: items.reverse() }
  }

  /** Takes in the next events of the log. `pick` gives the items of one event. */
  read(events: Iterable<Event>, pick: (event: Event) => Iterable<Item>): this {
    for (const event of events) {
      const to = rewoundTo(event)
      if (to !== undefined) this.rewind(event.seq, to)
      for (const item of pick(event)) this.add(event.seq, item)
    }
    return this
  }
}
