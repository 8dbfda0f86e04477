import { type Event, isEvent } from '../model/events.js'

/** If the event is a host's rewind, the seq whose history it returns to. An undo is no rewind: it keeps every message. */
export function rewoundTo(event: Event): number | undefined {
  return isEvent(event, 'surface/revert') && event.data.later === 'drop' ? event.data.to : undefined
}

interface Link<Item> {
  readonly seq: number
  readonly item: Item
  readonly previous: Link<Item> | undefined
  readonly length: number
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
    let last = this.#left[this.#left.findLastIndex((left) => left.seq <= to) + 1]?.last
    while (last && last.seq > to) last = last.previous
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
