import { Merger } from './merge.js'
import { NO_RANK, Ranks } from './ranks.js'

/** Pieces up to this many bytes share one merger. A longer one gets its own, which is then freed. */
const USUAL_PIECE = 4096
const MAX_REMEMBERED = 4096

/** A tokenizer as js-tiktoken publishes one. */
export interface RankTable {
  readonly pat_str: string
  readonly bpe_ranks: string
}

/** The UTF-8 length of a stretch of well-formed text. Each half of a surrogate pair stands for two bytes. */
function byteLength(text: string, start: number, end: number): number {
  let length = end - start
  for (let at = start; at < end; at++) {
    const unit = text.charCodeAt(at)
    if (unit >= 0x80) length += unit < 0x800 || (unit & 0xf800) === 0xd800 ? 1 : 2
  }
  return length
}

/** Counts tokens without making them. Text that spells a special token is ordinary text. */
export class Tokenizer {
  readonly #ranks: Ranks
  readonly #merger: Merger
  readonly #piece: RegExp

  constructor({ pat_str, bpe_ranks }: RankTable) {
    this.#ranks = new Ranks(bpe_ranks)
    this.#merger = new Merger(this.#ranks, USUAL_PIECE)
    // The patterns were written for Rust, whose `\s` has U+0085 and lacks U+FEFF.
    this.#piece = new RegExp(pat_str.replaceAll('\\s', '\\p{White_Space}').replaceAll('\\S', '\\P{White_Space}'), 'uy')
  }

  count(text: string): number {
    try {
      return this.#countPieces(text.toWellFormed())
    } catch (error) {
      if (!(error instanceof RangeError) || text.length < USUAL_PIECE) throw error
      // An unbroken run of millions of letters overflows the stack of the pattern. A cut costs a token or two.
      const middle = text.length >> 1
      return this.count(text.slice(0, middle)) + this.count(text.slice(middle))
    }
  }

  #countPieces(text: string): number {
    const piece = this.#piece
    const bytes = Buffer.from(text)
    const isAscii = bytes.length === text.length
    // Code repeats its names, so merges are cached. Only for one text: a key is a slice, which keeps the whole text alive.
    const merged = new Map<string, number>()
    let tokens = 0
    piece.lastIndex = 0
    for (let at = 0, start = 0; piece.test(text); at = piece.lastIndex) {
      const length = isAscii ? piece.lastIndex - at : byteLength(text, at, piece.lastIndex)
      const isToken = length === 1 || this.#ranks.of(bytes, start, start + length) !== NO_RANK
      if (isToken) tokens++
      else {
        const word = text.slice(at, piece.lastIndex)
        const known = merged.get(word)
        const parts = known ?? this.#mergerFor(length).count(bytes, start, length)
        if (known === undefined && merged.size < MAX_REMEMBERED) merged.set(word, parts)
        tokens += parts
      }
      start += length
    }
    return tokens
  }

  #mergerFor(length: number): Merger {
    return length <= this.#merger.capacity ? this.#merger : new Merger(this.#ranks, length)
  }
}
