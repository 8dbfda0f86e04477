import { NO_RANK, type Ranks } from './ranks.js'

/** A pair's key is `rank * POSITIONS + position`, so the lowest key is the best merge, and the leftmost of equals. */
const POSITIONS = 2 ** 32

/** A binary min-heap. */
class Heap {
  readonly #keys: Float64Array
  size = 0

  constructor(capacity: number) {
    this.#keys = new Float64Array(capacity)
  }

  push(key: number): void {
    const keys = this.#keys
    let at = this.size++
    while (at > 0) {
      const parent = (at - 1) >> 1
      const above = keys[parent] ?? 0
      if (above <= key) break
      keys[at] = above
      at = parent
    }
    keys[at] = key
  }

  pop(): number {
    const keys = this.#keys
    const lowest = keys[0] ?? 0
    const key = keys[--this.size] ?? 0
    let at = 0
    for (let child = 1; child < this.size; child = 2 * at + 1) {
      if (child + 1 < this.size && (keys[child + 1] ?? 0) < (keys[child] ?? 0)) child++
      const below = keys[child] ?? 0
      if (key <= below) break
      keys[at] = below
      at = child
    }
    keys[at] = key
    return lowest
  }
}

/**
 * Byte-pair merging that only counts. The parts of a piece are a linked list and their pairs wait in a heap, so that
 * n bytes take n log n steps; searching the piece anew for each merge takes minutes on a long run of one letter.
 */
export class Merger {
  readonly #ranks: Ranks
  readonly #heap: Heap
  /** These three are indexed by the position in the piece at which a part begins. */
  readonly #next: Int32Array
  readonly #previous: Int32Array
  /** The rank of the part joined with the next. A key in the heap that disagrees with it is out of date. */
  readonly #pairRank: Int32Array

  /** `capacity` is the longest piece that it takes, in bytes. */
  constructor(
    ranks: Ranks,
    readonly capacity: number,
  ) {
    this.#ranks = ranks
    // Each merge takes one key out and puts at most two in.
    this.#heap = new Heap(2 * capacity)
    this.#next = new Int32Array(capacity)
    this.#previous = new Int32Array(capacity + 1)
    this.#pairRank = new Int32Array(capacity)
  }

  /** The number of tokens in the piece of `length` bytes that begins at `start`. */
  count(bytes: Uint8Array, start: number, length: number): number {
    const next = this.#next
    const previous = this.#previous
    for (let part = 0; part < length; part++) {
      next[part] = part + 1
      previous[part] = part - 1
    }
    for (let part = 0; part < length; part++) this.#offer(bytes, start, length, part)

    let parts = length
    while (this.#heap.size > 0) {
      const key = this.#heap.pop()
      const part = key >>> 0
      if (this.#pairRank[part] !== (key - part) / POSITIONS) continue
      const swallowed = next[part] ?? 0
      const following = next[swallowed] ?? 0
      this.#pairRank[swallowed] = NO_RANK
      next[part] = following
      previous[following] = part
      parts--
      this.#offer(bytes, start, length, part)
      if (part > 0) this.#offer(bytes, start, length, previous[part] ?? 0)
    }
    return parts
  }

  #offer(bytes: Uint8Array, start: number, length: number, part: number): void {
    const second = this.#next[part] ?? length
    const rank = second < length ? this.#ranks.of(bytes, start + part, start + (this.#next[second] ?? 0)) : NO_RANK
    this.#pairRank[part] = rank
    if (rank !== NO_RANK) this.#heap.push(rank * POSITIONS + part)
  }
}
