const BASE64 = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/'
const SEXTETS = new Int8Array(128).map((_, code) => BASE64.indexOf(String.fromCharCode(code)))
const SPACE = 0x20
/** A power of two, and over twice the largest vocabulary, so that probes stay short. */
const SLOTS = 1 << 19

export const NO_RANK = -1

/** FNV-1a, folded into a slot. */
function slotOf(bytes: Uint8Array, start: number, end: number): number {
  let hash = 0x811c9dc5 | 0
  for (let at = start; at < end; at++) hash = Math.imul(hash ^ (bytes[at] ?? 0), 0x01000193)
  return (hash ^ (hash >>> 15)) & (SLOTS - 1)
}

/**
 * A vocabulary, from a token's bytes to its rank. It is one pool of bytes under an open hash table: a Map of 200,000
 * strings would take ten times as long to build, and would need a new string for each look-up.
 */
export class Ranks {
  readonly #pool: Uint8Array
  /** Token `rank` lies from `#bounds[rank]` to `#bounds[rank + 1]` in the pool. */
  readonly #bounds = new Int32Array(SLOTS / 2)
  readonly #slots = new Int32Array(SLOTS).fill(NO_RANK)

  /** `table` is in js-tiktoken's form: a mark, the first rank, and then each token in base64, parted by spaces. */
  constructor(table: string) {
    const text = Buffer.from(`${table.trim().replace(/^\S+ \d+ /, '')} `, 'latin1')
    // Decoding only shrinks, so it is done in place.
    this.#pool = text
    let [rank, size, bits, held] = [0, 0, 0, 0]
    for (let at = 0; at < text.length; at++) {
      const code = text[at] ?? SPACE
      const sextet = SEXTETS[code] ?? -1
      if (code === SPACE) {
        this.#add(rank++, size)
        held = 0
      } else if (sextet >= 0) {
        bits = ((bits << 6) | sextet) & 0xffff
        held += 6
        if (held < 8) continue
        held -= 8
        text[size++] = bits >> held
      }
    }
  }

  /** Only the order of ranks means anything. */
  of(bytes: Uint8Array, start: number, end: number): number {
    const pool = this.#pool
    for (let slot = slotOf(bytes, start, end); ; slot = (slot + 1) & (SLOTS - 1)) {
      const rank = this.#slots[slot] ?? NO_RANK
      if (rank === NO_RANK) return NO_RANK
      const shift = (this.#bounds[rank] ?? 0) - start
      if (this.#bounds[rank + 1] !== end + shift) continue
      let at = start
      while (at < end && pool[at + shift] === bytes[at]) at++
      if (at === end) return rank
    }
  }

  #add(rank: number, end: number): void {
    let slot = slotOf(this.#pool, this.#bounds[rank] ?? 0, end)
    while (this.#slots[slot] !== NO_RANK) slot = (slot + 1) & (SLOTS - 1)
    this.#slots[slot] = rank
    this.#bounds[rank + 1] = end
  }
}
