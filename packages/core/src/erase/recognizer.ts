// What is stored of a redacted text, so that it can be erased again from whatever a host sends. Hashes of its pieces
// would give it away: whoever knows one piece finds the next by trying one character. So the whole text has a hash, and
// a piece is known only by the string in which it stood.
import { hash, randomBytes } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import { LRUCache } from 'lru-cache'
import { memoize } from '../base/memoize.js'
import type { StoredRecognizer } from '../model/events.js'
import { eachWindow, inAnySpelling, type Pieces } from './pieces.js'
import type { TextRange } from './ranges.js'
import type { Finds, Texts } from './texts.js'

type Mask = StoredRecognizer['masks'][number]

/** In base64. A mask's is short, so that it says little about the piece. */
const HASH_LENGTH = { whole: 16, mask: 4 }
const MIN_CACHED_LENGTH = 64
const CACHED_CHARACTERS = 2 ** 24

function salted(salt: string, text: string, length: number): string {
  return hash('sha256', salt + text, 'base64url').slice(0, length)
}

/** A host sends the same texts with each call, so what was found in them is remembered. */
export function memoizeByText<Found extends object>(find: (text: string) => Found): (text: string) => Found {
  const known = new LRUCache<string, Found>({
    maxSize: CACHED_CHARACTERS,
    sizeCalculation: (_, text) => text.length + MIN_CACHED_LENGTH,
    memoMethod: find,
  })
  return (text) => known.memo(text)
}

export class Recognizer {
  /** There is one for each stored value, for as long as that is in use. */
  static readonly of = memoize((stored: StoredRecognizer) => new Recognizer(stored))

  readonly #masks = new Map<number, Mask[]>()
  readonly #remembered = memoizeByText((text) => this.#wholeIn(text))

  constructor(readonly stored: StoredRecognizer) {
    for (const mask of stored.masks) this.#index(mask)
  }

  /** One that knows the whole text, and no piece yet. */
  static storedFor({ forms }: Pieces): StoredRecognizer {
    const salt = randomBytes(12).toString('base64url')
    const wholes: StoredRecognizer['wholes'] = []
    for (const form of forms) {
      const { length } = form
      eachWindow(form, length, (checksum) =>
        wholes.push({ length, checksum, hash: salted(salt, form, HASH_LENGTH.whole) }),
      )
    }
    return { salt, wholes, masks: [] }
  }

  isOf({ forms: [text = ''] }: Pieces): boolean {
    return this.#wholeIn(text).some(([start, end]) => end - start === text.length)
  }

  find(texts: Texts<unknown>): Finds {
    const { salt } = this.stored
    const found = texts.runs.map(({ text }) =>
      text.length < MIN_CACHED_LENGTH ? this.#wholeIn(text) : this.#remembered(text),
    )
    return texts.inFields(found).map((ranges, at) => {
      const text = texts.fields[at]?.text ?? ''
      const masks = this.#masks.get(text.length)
      const own = masks && salted(salt, text, HASH_LENGTH.mask)
      return masks?.find((mask) => mask.hash === own)?.ranges ?? ranges
    })
  }

  /** From now on it finds just `finds` in these texts. */
  learn(texts: Texts<unknown>, finds: Finds): void {
    for (const [at, found] of this.find(texts).entries()) {
      const [text, ranges] = [texts.fields[at]?.text ?? '', finds[at] ?? []]
      if (ranges.length === 0 || isDeepStrictEqual(found, ranges)) continue
      const mask = { length: text.length, hash: salted(this.stored.salt, text, HASH_LENGTH.mask), ranges: [...ranges] }
      this.stored.masks.push(mask)
      this.#index(mask)
    }
  }

  #index(mask: Mask): void {
    this.#masks.get(mask.length)?.push(mask) ?? this.#masks.set(mask.length, [mask])
  }

  #wholeIn(text: string): TextRange[] {
    const { salt, wholes } = this.stored
    if (wholes.every(({ length }) => length > text.length)) return []
    return inAnySpelling(text, (view) => {
      const found: TextRange[] = []
      for (const { length, ...whole } of wholes) {
        eachWindow(view, length, (checksum, start) => {
          const end = start + length
          if (checksum === whole.checksum && salted(salt, view.slice(start, end), HASH_LENGTH.whole) === whole.hash)
            found.push([start, end])
        })
      }
      return found
    })
  }
}
