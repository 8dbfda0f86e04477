// A row's body may name stretches of earlier rows, or of its own start, in the place of repeating them:
//
//     {"seq":9,"time":1,"type":"request/header","data":␁2,49,31000␁It is 12:00."}}
//
// Between two U+0001, which JSON never holds, stand a seq (none for the row itself), an offset and a length. They count
// UTF-16 units of that row's whole text. What is not repeated stays plain, so a dump can still be searched.

import { countUpTo } from '#core'

const MARK = '\u0001'
/** A repeat of `BLOCK + STRIDE` characters is always found, unless two blocks share a slot. */
const BLOCK = 20
const STRIDE = 4
/** A shorter repeat saves too little to be worth a name. */
const MIN_REPEAT = 24
const BASE = 0x01000193
const LEAVING = Array.from({ length: BLOCK - 1 }).reduce<number>((power) => Math.imul(power, BASE), 1)

/** The `length` characters at `at` repeat those at `start` of the row `seq`, or of this row. */
export interface Repeat {
  readonly at: number
  readonly length: number
  readonly seq: number | undefined
  readonly start: number
}

function hashAt(text: string, at: number): number {
  let hash = 0
  for (let next = at; next < at + BLOCK; next++) hash = (Math.imul(hash, BASE) + text.charCodeAt(next)) | 0
  return hash
}

/** A row's whole text. The row that is being stored has no seq. */
export interface Text {
  readonly seq?: number
  readonly text: string
}

/** Where the blocks of some texts stand, by their hashes. */
export class Blocks {
  /** The texts, joined by what none of them holds, so that no repeat runs from one into the next. */
  readonly #text: string
  readonly #starts: { readonly seq: number | undefined; readonly at: number }[] = []
  readonly #places: Int32Array
  readonly #shift: number

  constructor(texts: readonly Text[]) {
    let start = 0
    for (const { seq, text } of texts) {
      this.#starts.push({ seq, at: start })
      start += text.length + MARK.length
    }
    const text = texts.map(({ text }) => text).join(MARK)
    this.#text = text
    this.#shift = Math.clz32(Math.max(16, (2 * text.length) / STRIDE))
    this.#places = new Int32Array(2 ** (32 - this.#shift)).fill(-1)
    // Backwards, so that of equal blocks the first is found.
    const last = Math.floor((text.length - BLOCK) / STRIDE) * STRIDE
    for (let at = last; at >= 0; at -= STRIDE) this.#places[this.#slot(hashAt(text, at))] = at
  }

  /** The longest repeat around `at` that begins at or after `from`. A text repeats only what came before in it. */
  around(target: string, at: number, hash: number, from: number): Repeat | undefined {
    const text = this.#text
    const place = this.#places[this.#slot(hash)] as number
    const room = this.#starts[0]?.seq === undefined ? at - place : text.length
    if (place < 0 || room < MIN_REPEAT) return undefined
    let [ahead, back] = [0, 0]
    while (ahead < room && target.charCodeAt(at + ahead) === text.charCodeAt(place + ahead)) ahead++
    if (ahead < BLOCK) return undefined
    const most = Math.min(at - from, room - ahead)
    while (back < most && target.charCodeAt(at - back - 1) === text.charCodeAt(place - back - 1)) back++
    // Half of a surrogate pair cannot be stored.
    if (splitsPair(target, at - back)) back--
    if (splitsPair(target, at + ahead)) ahead--
    const holder = this.#starts[countUpTo(this.#starts, place, ({ at }) => at) - 1]
    if (!holder || back + ahead < MIN_REPEAT) return undefined
    return { at: at - back, length: back + ahead, seq: holder.seq, start: place - back - holder.at }
  }

  #slot(hash: number): number {
    return Math.imul(hash, 0x9e3779b1) >>> this.#shift
  }
}

function splitsPair(text: string, at: number): boolean {
  return (text.codePointAt(at - 1) ?? 0) > 0xffff
}

/** The stretches of a text that are in `sources` too, in order. */
export function repeatsIn(text: string, sources: readonly Blocks[]): Repeat[] {
  const repeats: Repeat[] = []
  let [from, at, hash] = [0, 0, hashAt(text, 0)]
  while (at + BLOCK <= text.length) {
    let best: Repeat | undefined
    for (const source of sources) {
      const found = source.around(text, at, hash, from)
      if (found && found.length > (best?.length ?? 0)) best = found
    }
    if (best) {
      repeats.push(best)
      from = at = best.at + best.length
      hash = hashAt(text, at)
    } else {
      hash = (Math.imul(hash - Math.imul(LEAVING, text.charCodeAt(at)), BASE) + text.charCodeAt(at + BLOCK)) | 0
      at++
    }
  }
  return repeats
}

export function withoutRepeats(text: string, repeats: readonly Repeat[]): string {
  let [body, from] = ['', 0]
  for (const { at, length, seq = '', start } of repeats) {
    body += `${text.slice(from, at)}${MARK}${seq},${start},${length}${MARK}`
    from = at + length
  }
  return body + text.slice(from)
}

/** Whether a body is its own whole text. */
export function isPlain(body: string): boolean {
  return !body.includes(MARK)
}

/** The whole text of a body. Undefined if it names what is not there. */
export function withRepeats(body: string, textOf: (seq: number) => string | undefined): string | undefined {
  if (isPlain(body)) return body
  const parts: string[] = []
  /** Where each part begins. A row's own repeats are read from its parts, since joining them each time is quadratic. */
  const starts: number[] = [0]
  for (const [index, piece] of body.split(MARK).entries()) {
    let part: string | undefined = piece
    if (index % 2 === 1) {
      const [seq = '', start, length] = piece.split(',')
      const [from, to] = [Number(start), Number(start) + Number(length)]
      part = seq === '' ? sliceOf(parts, starts, from, to) : textOf(Number(seq))?.slice(from, to)
      if (part?.length !== to - from) return undefined
    }
    parts.push(part)
    starts.push((starts[index] as number) + part.length)
  }
  return parts.join('')
}

function sliceOf(parts: readonly string[], starts: readonly number[], from: number, to: number): string {
  let slice = ''
  for (let index = countUpTo(starts, from, (start) => start) - 1; index < parts.length; index++) {
    const start = starts[index] ?? to
    if (start >= to) break
    slice += parts[index]?.slice(Math.max(0, from - start), to - start)
  }
  return slice
}
