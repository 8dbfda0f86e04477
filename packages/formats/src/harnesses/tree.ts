import type { Tally } from '../tally.js'

interface Link<T> {
  readonly parent: string | undefined
  /** Undefined for a record that holds no message, but may be another record's parent. */
  readonly item: T | undefined
  /** The last item that was written before it. */
  readonly previous: Link<T> | undefined
}

interface Place {
  /** False for an item that may be written out of order, so that `thread` never starts its walk there. */
  readonly canBeLeaf?: boolean
  /** Set for a reply. The records of one reply share it. */
  readonly reply?: string | undefined
}

/** A rewind forks at a person's message, and a retry gives a second reply. This many show a writer that links wrongly. */
const TOO_MANY_REPLIES = 3

/** Records that each name their parent. A rewind forks the tree, and the thread is the branch that was written last. */
export class Tree<T> {
  readonly #links = new Map<string, Link<T>>()
  readonly #repliesTo = new Map<string | undefined, Set<string>>()
  #last: Link<T> | undefined
  #isFlat = false

  has(id: string): boolean {
    return this.#links.has(id)
  }

  add(id: string, parent: string | undefined, item?: T, { canBeLeaf = true, reply }: Place = {}): void {
    const link = { parent, item, previous: this.#last }
    this.#links.set(id, link)
    if (item && canBeLeaf) this.#last = link
    if (reply === undefined) return
    const all = (this.#repliesTo.get(parent) ?? new Set<string>()).add(reply)
    this.#repliesTo.set(parent, all)
    this.#isFlat ||= all.size >= TOO_MANY_REPLIES
  }

  /** The items from the root to the last leaf. Where a link is broken or wrong, the item before it in the file is used. */
  thread(tally: Tally): T[] {
    const walked = new Set<Link<T>>()
    let link = this.#last
    while (link && !walked.has(link)) {
      walked.add(link)
      if (this.#isShared(link)) {
        tally.add('messages that share one parent with several replies, read in the order of the file')
        link = link.previous
        continue
      }
      if (link.parent === undefined) break
      const parent = this.#links.get(link.parent)
      const isSound = parent !== undefined && !walked.has(parent)
      if (!isSound && link.previous) tally.add('broken links to a parent bridged by the order of the file')
      link = isSound ? parent : link.previous
    }
    return [...walked].flatMap(({ item }) => (item ? [item] : [])).reverse()
  }

  #isShared({ parent, previous }: Link<T>): boolean {
    return this.#isFlat && previous !== undefined && (this.#repliesTo.get(parent)?.size ?? 0) > 1
  }
}
