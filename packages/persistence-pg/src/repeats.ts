// Which earlier rows a new row is compared with. They are those that this process has lately written or read, and for a
// summary the messages that it covers. A worker that has not seen a thing stores it again, which is always correct.
import { Blocks, isPlain, type Repeat, repeatsIn, withoutRepeats } from './delta.js'
import { type Picture, picturesIn } from './pictures.js'
import type { Row } from './rows.js'

const MIN_LENGTH = 400
/** Beyond this, comparing would hold the event loop for too long. Pictures are found at any size. */
const MAX_LENGTH = 2 * 1024 * 1024
/** The longest message that a summary is compared with, and how much of such messages in all. */
export const MAX_QUOTED = 64 * 1024
export const MAX_QUOTED_IN_ALL = 1024 * 1024
/** A row becomes a base only if at least this share of the shorter of the two is repeated. */
const MIN_SHARE = 1 / 4
/** A chain of bases ends at this many generations, or where reading it takes `MAX_READ` times what it gives. */
const MAX_DEPTH = 16
const MAX_READ = 2
const MAX_PICTURES = 256
/** Inside a JSON string its quotes would be escaped. */
const REPLACES = '"surfaceOp":{"op":"replace"'
/** How many of the last rows of each kind are remembered. */
const KEPT = new Map(Object.entries({ 'request/header': 4, 'compaction/draft': 2, 'compaction/summary': 1 }))

/** A row as it is in the table. */
export type Stored = Pick<Row, 'last' | 'body'>

/** What must be read for a row: its body, and its bases in turn. */
export interface Cost {
  readonly seq: number
  readonly length: number
  readonly depth: number
  readonly bases: readonly Cost[]
}

export function costOf({ last, body }: Stored, bases: readonly Cost[]): Cost {
  return { seq: last, length: body.length, depth: Math.max(0, ...bases.map(({ depth }) => depth + 1)), bases }
}

function isWorthReading(cost: Cost, forLength: number): boolean {
  const all = new Map([[cost.seq, cost]])
  let length = 0
  for (const each of all.values()) {
    length += each.length
    for (const base of each.bases) all.set(base.seq, base)
  }
  return cost.depth < MAX_DEPTH && length <= MAX_READ * forLength
}

/** An earlier row that may be repeated. */
interface Base {
  readonly text: string
  readonly cost: Cost
}

function blocksOf(bases: readonly Base[]): Blocks {
  return new Blocks(bases.map(({ text, cost }) => ({ seq: cost.seq, text })))
}

/** A base that is remembered. */
class Source implements Base {
  /** How much has been stored in headers that differ from this one. */
  spent = 0
  #blocks: Blocks | undefined

  constructor(
    readonly type: string,
    readonly text: string,
    readonly cost: Cost,
  ) {}

  get blocks(): Blocks {
    this.#blocks ??= blocksOf([this])
    return this.#blocks
  }
}

/** A row as it is to be stored. */
type Reduced = Row & { readonly cost: Cost }

function reduced(row: Row, repeats: readonly Repeat[], bases: readonly Cost[]): Reduced {
  const body = withoutRepeats(row.body, repeats)
  return { ...row, body, bases: bases.map(({ seq }) => seq), cost: costOf({ ...row, body }, bases) }
}

/** The newest of the messages that a summary covers, as far as it is worth comparing them. */
function quotable(covered: readonly Stored[]): Base[] {
  let length = 0
  return covered
    .filter(({ body }) => body.length >= MIN_LENGTH && body.length <= MAX_QUOTED && isPlain(body))
    .reverse()
    .filter(({ body }) => {
      length += body.length
      return length <= MAX_QUOTED_IN_ALL
    })
    .map((row) => ({ text: row.body, cost: costOf(row, []) }))
}

function against(row: Row, sources: readonly Source[], quoted: readonly Base[] = []): Reduced {
  const indexes = sources.map(({ blocks }) => blocks)
  if (quoted.length > 0) indexes.push(blocksOf(quoted))
  // A row that repeats only itself could not be told from a plain one, which matters to a header.
  if (row.type !== 'request/header') indexes.push(new Blocks([{ text: row.body }]))
  const repeats = repeatsIn(row.body, indexes)
  const given = new Map<number | undefined, number>()
  for (const { seq, length } of repeats) given.set(seq, (given.get(seq) ?? 0) + length)
  const bases = [...sources, ...quoted]
    .filter(({ text, cost }) => (given.get(cost.seq) ?? 0) >= MIN_SHARE * Math.min(text.length, row.body.length))
    .map(({ cost }) => cost)
  const named = new Set([undefined, ...bases.map(({ seq }) => seq)])
  const kept = repeats.filter(({ seq }) => named.has(seq))
  return reduced(row, kept, bases)
}

export class Repeats {
  #sources: readonly Source[] = []
  #pictures = new Map<string, { readonly start: number; readonly cost: Cost }>()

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
  learn({ first, last, type, text, cost }: Row & Base): void {
    if (first !== last || text.length < MIN_LENGTH) return
    const kept = KEPT.get(type)
    if (!kept) this.#learnPictures({ text, cost }, picturesIn(text))
    // A header is compared only with those that are stored whole, so reading it needs few rows.
    if (!kept || text.length > MAX_LENGTH || (type === 'request/header' && cost.depth > 0)) return
    if (this.#sources.some((source) => source.cost.seq === last)) return
    const all = [...this.#sources, new Source(type, text, cost)].sort((a, b) => b.cost.seq - a.cost.seq)
    const outdated = all.filter((source) => source.type === type).slice(kept)
    this.#sources = all.filter((source) => !outdated.includes(source))
  }

  /** The row as it is to be stored. Later rows may then repeat it. `covered` are the rows that a summary may quote. */
  without(row: Row, covered: readonly Stored[] = []): Row {
    const { type, body: text } = row
    if (row.first !== row.last || !Repeats.mayHave(row)) return row
    if (text.length > MAX_LENGTH || !(KEPT.has(type) || text.includes(REPLACES))) return this.#withoutPictures(row)
    const stored = type === 'request/header' ? this.#header(row) : against(row, this.#summaries(row), quotable(covered))
    this.learn({ ...stored, text })
    return stored
  }

  /** A summary repeats its draft and much of the last summary, and the events that commit it repeat its batch. */
  #summaries({ type, body }: Row): Source[] {
    if (type === 'compaction/draft') return []
    return this.#sources.filter((source) =>
      type === 'compaction/summary'
        ? source.type !== 'request/header' && isWorthReading(source.cost, body.length)
        : source.type === 'compaction/summary',
    )
  }

  #header(row: Row): Reduced {
    const sources = this.#sources.filter(({ type }) => type === row.type)
    const stored = against(row, sources)
    const [{ length }, [newest]] = [stored.body, sources]
    if (!newest || length < row.body.length / 16) return stored
    // A lasting change is not stored again and again: once that has cost as much as the whole, the whole is stored.
    newest.spent += length
    return newest.spent < row.body.length && length < row.body.length / 2 ? stored : reduced(row, [], [])
  }

  #withoutPictures(row: Row): Row {
    const pictures = [...picturesIn(row.body)]
    if (pictures.length === 0) return row
    const repeats: Repeat[] = []
    const bases = new Set<Cost>()
    for (const { at, length, key } of pictures) {
      const known = this.#pictures.get(key)
      if (!known) continue
      repeats.push({ at, length, seq: known.cost.seq, start: known.start })
      bases.add(known.cost)
    }
    const stored = reduced(row, repeats, [...bases])
    this.#learnPictures({ text: row.body, cost: stored.cost }, pictures)
    return stored
  }

  #learnPictures({ text, cost }: Base, pictures: Iterable<Picture>): void {
    const added = [...pictures].filter(({ key }) => !this.#pictures.has(key))
    if (added.length === 0 || !isWorthReading(cost, text.length)) return
    const entries = added.map(({ at, key }) => [key, { start: at, cost }] as const)
    this.#pictures = new Map([...this.#pictures, ...entries].slice(-MAX_PICTURES))
  }
}
