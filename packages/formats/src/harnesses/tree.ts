import type { Tally } from '../tally.js'

interface Link<T> {
  readonly parent: string | undefined
  /** Undefined for a record that holds no message, but may be another record's parent. */
  readonly item: T | undefined
  /** The last item that was written before it. */
  readonly previous: Link<T> | undefined
}

/** Records that each name their parent. A rewind forks the tree, and the thread is the branch that was written last. */
export class Tree<T> {
  readonly #links = new Map<string, Link<T>>()
  #last: Link<T> | undefined

  has(id: string): boolean {
    return this.#links.has(id)
  }

  /** `canBeLeaf` is false for an item that may be written out of order, so that `thread` never starts its walk there. */
  add(id: string, parent: string | undefined, item?: T, canBeLeaf = true): void {
    const link = { parent, item, previous: this.#last }
    this.#links.set(id, link)
    if (item && canBeLeaf) this.#last = link
  }

  /** The items from the root to the last leaf. Where a parent is missing, the item before it in the file is used. */
  thread(tally: Tally): T[] {
    const walked = new Set<Link<T>>()
    let link = this.#last
    while (link && !walked.has(link)) {
      walked.add(link)
      if (link.parent === undefined) break
      const parent = this.#links.get(link.parent)
      const isSound = parent !== undefined && !walked.has(parent)
      if (!isSound && link.previous) tally.add('broken links to a parent bridged by the order of the file')
      link = isSound ? parent : link.previous
    }
    return [...walked].flatMap(({ item }) => (item ? [item] : [])).reverse()
  }
}
