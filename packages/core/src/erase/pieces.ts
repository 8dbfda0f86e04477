import { FoldbackError } from '../model/errors.js'
import { REDACTED } from '../model/notes.js'
import { merged, type TextRange } from './ranges.js'
import { bare, inSpelling, widened } from './spelling.js'

/** A piece of this many characters is erased wherever it stands. */
const PIECE_LENGTH = 8
const MIN_LENGTH = 4
const MAX_LENGTH = 65_536
const BASE = 0x01000193
const CHECKSUM_BITS = 16

/** Calls `visit` for each window of `length` units, with a checksum of 16 bits that costs one step a window. */
export function eachWindow(text: string, length: number, visit: (checksum: number, start: number) => void): void {
  if (text.length < length) return
  let [sum, leaving] = [0, 1]
  for (let at = 0; at < length; at++) leaving = Math.imul(leaving, BASE)
  for (let at = 0; at < text.length; at++) {
    sum = (Math.imul(sum, BASE) + text.charCodeAt(at)) | 0
    if (at >= length) sum = (sum - Math.imul(leaving, text.charCodeAt(at - length))) | 0
    if (at >= length - 1) visit(Math.imul(sum, 0x9e3779b1) >>> (32 - CHECKSUM_BITS), at - length + 1)
  }
}

/** What `find` sees in a text as it is written, and in its bare form. A marker of an earlier redaction is never found. */
export function inAnySpelling(text: string, find: (view: string) => TextRange[]): TextRange[] {
  const plain = bare(text)
  const found = [...widened(text, merged(find(text))), ...(plain === text ? [] : inSpelling(text, merged(find(plain))))]
  const marker = REDACTED.write()
  return merged(found).filter(([start, end]) => !marker.includes(text.slice(start, end)) || !isIn(marker, text, start))
}

function isIn(marker: string, text: string, offset: number): boolean {
  return text.slice(Math.max(0, offset - marker.length + 1), offset + marker.length).includes(marker)
}

/** The characters of base64 that depend on the text alone, for each of the three places at which it may begin. */
function inBase64(text: string): string[] {
  return [0, 1, 2].map((offset) => {
    const bytes = Buffer.concat([Buffer.alloc(offset), Buffer.from(text)])
    return bytes.toString('base64').slice(Math.ceil((offset * 4) / 3), Math.floor((bytes.length * 4) / 3))
  })
}

/** Finds a known text, and every piece of it. Only the process that redacts has one. */
export class Pieces {
  /** The text as it was given, and bare. */
  readonly forms: readonly string[]
  readonly #length: number
  readonly #pieces = new Set<string>()
  readonly #checksums = new Uint8Array(2 ** CHECKSUM_BITS)

  constructor(text: string) {
    const plain = typeof text === 'string' && text.length <= MAX_LENGTH ? bare(text) : ''
    if (plain.length < MIN_LENGTH) {
      const limits = `from ${MIN_LENGTH} to ${MAX_LENGTH} characters, not counting white space`
      throw new FoldbackError('bad-input', `the text to redact must have ${limits}`)
    }
    this.forms = [...new Set([text.trim(), plain])]
    this.#length = Math.min(PIECE_LENGTH, plain.length)
    const encoded = plain.length < PIECE_LENGTH ? [] : inBase64(text.trim())
    for (const spelled of [text, text.normalize('NFC'), text.normalize('NFD'), ...encoded]) {
      // A short text is erased only whole, also where it is written with white space.
      for (const form of plain.length < PIECE_LENGTH ? [bare(spelled)] : [spelled, bare(spelled)]) {
        eachWindow(form, this.#length, (checksum, start) => {
          const piece = form.slice(start, start + this.#length)
          // The indentation of a text of several lines is no piece of it.
          if (piece.trim().length < MIN_LENGTH) return
          this.#checksums[checksum] = 1
          this.#pieces.add(piece)
        })
      }
    }
  }

  find(text: string): TextRange[] {
    const length = this.#length
    return inAnySpelling(text, (view) => {
      const found: TextRange[] = []
      eachWindow(view, length, (checksum, start) => {
        if (this.#checksums[checksum] && this.#pieces.has(view.slice(start, start + length)))
          found.push([start, start + length])
      })
      return found
    })
  }

  /** The ends of a string that make a piece together with the quotation marks in which JSON stores it. */
  atEnds(text: string): TextRange[] {
    const length = this.#length - 1
    if (text.length < length) return []
    const [start, end]: [TextRange, TextRange] = [
      [0, length],
      [text.length - length, text.length],
    ]
    return [
      ...(this.#pieces.has(`"${text.slice(...start)}`) ? [start] : []),
      ...(this.#pieces.has(`${text.slice(...end)}"`) ? [end] : []),
    ]
  }

  isWholeIn(text: string): boolean {
    return this.forms.some((form) => text.includes(form))
  }

  /** Whether a find is more than a word or two that any conversation may have in common with the text. */
  isTelling(found: string): boolean {
    const plain = bare(found)
    return 2 * plain.length > (this.forms.at(-1) as string).length || /\d|[a-z][A-Z]/.test(plain)
  }
}
