// Which earlier rows a new row is compared with. They are those that this process has lately written or read, so that
// an append asks the database nothing. A worker that has not seen a thing stores it again, which is always correct.
import { hash } from 'node:crypto'
import { Blocks, type Repeat, repeatsIn, withoutRepeats } from './delta.js'
import type { Row } from './rows.js'

const MIN_LENGTH = 400
/** Beyond this, comparing would hold the event loop for too long. Pictures are found at any size. */
const MAX_LENGTH = 2 * 1024 * 1024
/** The most rows that must be read for one. */
const MAX_BASES = 32
/** A summary builds on the last only while reading both takes at most this many times its own whole length. */
const MAX_READ = 3
const MAX_PICTURES = 256
const MIN_PICTURE = 2048
const BASE64 = /[\w+/-]*/y
/** Inside a JSON string its quotes would be escaped. */
const REPLACES = '"surfaceOp":{"op":"replace"'
/** How many of the last rows of each kind are remembered. */
const KEPT: Readonly<Record<string, number>> = { 'request/header': 4, 'compaction/draft': 2, 'compaction/summary': 1 }

/** A row with its whole text, and the length of all that must be read for it. */
type Whole = Row & { readonly text: string; readonly toRead: number }

class Source {
  /** How much has been stored in headers that differ from this one. */
  spent = 0
  #blocks: Blocks | undefined

  constructor(readonly row: Whole) {}

  get blocks(): Blocks {
    this.#blocks ??= new Blocks(this.row.text, this.row.last)
    return this.#blocks
  }
}

/** The long runs of base64 in a text, wherever a format has put them. Only every thousandth character or so is looked at. */
function* picturesIn(text: string): Iterable<{ at: number; length: number; key: string }> {
  const endFrom = (at: number): number => {
    BASE64.lastIndex = at
    BASE64.test(text)
    return BASE64.lastIndex
  }
  for (let probe = 0; probe < text.length; probe += MIN_PICTURE / 2) {
    const end = endFrom(probe)
    if (end - probe < MIN_PICTURE / 2) continue
    let at = probe
    while (at > 0 && /[\w+/-]/.test(text.charAt(at - 1))) at--
    if (end - at >= MIN_PICTURE) yield { at, length: end - at, key: hash('sha256', text.slice(at, end), 'base64') }
    probe = end
  }
}

export class Repeats {
  #sources: readonly Source[] = []
  #pictures = new Map<string, { readonly seq: number; readonly start: number; readonly bases: readonly number[] }>()

  static mayHave({ body }: Row): boolean {
    return body.length >= MIN_LENGTH
  }

  /** One that may learn of rows which are then not stored after all. */
  copy(): Repeats {
    const copy = new Repeats()
    copy.#sources = this.#sources
    copy.#pictures = this.#pictures
    return copy
  }

  /** Takes note of a stored row. */
  learn(row: Whole): void {
    const { first, last, type, text, bases } = row
    if (first !== last || text.length < MIN_LENGTH || bases.length >= MAX_BASES) return
    const kept = KEPT[type]
    if (!kept) this.#learnPictures(row, picturesIn(text))
    // A header is compared only with those that are stored whole, so reading it needs few rows.
    if (!kept || text.length > MAX_LENGTH || (type === 'request/header' && bases.length > 0)) return
    if (this.#sources.some((source) => source.row.last === last)) return
    const all = [...this.#sources, new Source(row)].sort((a, b) => b.row.last - a.row.last)
    const outdated = all.filter((source) => source.row.type === type).slice(kept)
    this.#sources = all.filter((source) => !outdated.includes(source))
  }

  /** The row as it is to be stored. Later rows may then repeat it. */
  without(row: Row): Row {
    const { type, body: text } = row
    if (row.first !== row.last || !Repeats.mayHave(row)) return row
    if (text.length > MAX_LENGTH || !(KEPT[type] || text.includes(REPLACES))) return this.#withoutPictures(row)
    const stored = type === 'request/header' ? this.#header(row) : this.#against(row, this.#summaries(row))
    const used = this.#sources.filter(({ row }) => stored.bases.includes(row.last))
    this.learn({ ...stored, text, toRead: used.reduce((sum, { row }) => sum + row.toRead, stored.body.length) })
    return stored
  }

  /** A summary repeats its draft and much of the last ledger, and the events that commit it repeat its batch. */
  #summaries({ type, body }: Row): Source[] {
    if (type === 'compaction/draft') return []
    const isSummary = type === 'compaction/summary'
    const wanted = this.#sources.filter(
      ({ row }) => row.type === 'compaction/summary' || (isSummary && row.type === 'compaction/draft'),
    )
    // One place is left for the summary itself, among the bases of the events that commit it.
    const rows = wanted.map(({ row }) => row)
    const fits = basesOf(rows).length < MAX_BASES && rows.every(({ toRead }) => toRead <= MAX_READ * body.length)
    return fits || !isSummary ? wanted : wanted.filter(({ row }) => row.type !== type)
  }

  #header(row: Row): Row {
    const sources = this.#sources.filter((source) => source.row.type === row.type)
    const stored = this.#against(row, sources)
    const [{ length }, [newest]] = [stored.body, sources]
    if (!newest || length < row.body.length / 16) return stored
    // A lasting change is not stored again and again: once that has cost as much as the whole, the whole is stored.
    newest.spent += length
    return newest.spent < row.body.length && length < row.body.length / 2 ? stored : row
  }

  #against(row: Row, sources: readonly Source[]): Row {
    // A row that repeats only itself could not be told from a plain one, which matters to a header.
    const own = row.type === 'request/header' ? [] : [new Blocks(row.body)]
    const repeats = repeatsIn(row.body, [...sources.map(({ blocks }) => blocks), ...own])
    const used = new Set(repeats.map(({ seq }) => seq))
    const bases = basesOf(sources.map(({ row }) => row).filter(({ last }) => used.has(last)))
    return { ...row, body: withoutRepeats(row.body, repeats), bases }
  }

  #withoutPictures(row: Row): Row {
    const pictures = [...picturesIn(row.body)]
    if (pictures.length === 0) return row
    const repeats: Repeat[] = []
    let bases: number[] = []
    for (const { at, length, key } of pictures) {
      const known = this.#pictures.get(key)
      const more = known && basesOf([{ last: known.seq, bases: [...bases, ...known.bases] }])
      if (!more || more.length > MAX_BASES) continue
      repeats.push({ at, length, seq: known.seq, start: known.start })
      bases = more
    }
    const stored = { ...row, body: withoutRepeats(row.body, repeats), bases }
    if (bases.length < MAX_BASES) this.#learnPictures(stored, pictures)
    return stored
  }

  #learnPictures({ last: seq, bases }: Row, pictures: Iterable<{ at: number; key: string }>): void {
    const added = [...pictures].filter(({ key }) => !this.#pictures.has(key))
    if (added.length === 0) return
    const entries = added.map(({ at, key }) => [key, { seq, start: at, bases }] as const)
    this.#pictures = new Map([...this.#pictures, ...entries].slice(-MAX_PICTURES))
  }
}

/** These rows, and all that they need in turn, oldest first. */
function basesOf(rows: readonly Pick<Row, 'last' | 'bases'>[]): number[] {
  return [...new Set(rows.flatMap(({ last, bases }) => [last, ...bases]))].sort((a, b) => a - b)
}
