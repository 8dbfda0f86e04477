import { type Abortable, FoldbackError, type LogReader, type MediaBlock, type MessageEvent } from '#core'
import { afterLines, atCodePoint, type LineRange, lineCount } from './lines.js'
import { loadOriginals, locate } from './originals.js'
import {
  authorOf,
  BEGINNING,
  blockText,
  describe,
  offsetIn,
  type Part,
  type Position,
  partsOf,
  refOfPart,
} from './parts.js'

export interface ReadOptions extends Abortable {
  readonly lines?: LineRange | undefined
  readonly from?: Position | undefined
}

/** What is wanted of one part. */
export interface Passage {
  readonly part: Part
  readonly ref: string
  /** Who wrote it and what it is. */
  readonly about: string
  readonly media?: MediaBlock | undefined
  /** The part's whole text, of which `start` to `end` is wanted. */
  readonly text: string
  readonly start: number
  readonly end: number
  /** How many lines of its message stand before the part, and how many the message has. */
  readonly linesBefore: number
  readonly lineTotal: number
}

/** The originals that a ref or a tool call id stands for, block by block. */
export async function* readPassages(log: LogReader, ref: string, options: ReadOptions = {}): AsyncIterable<Passage> {
  const { lines, from = BEGINNING } = options
  const seqs = await locate(log, ref, options)
  if (lines && seqs.length > 1) {
    const what = `${ref} stands for ${seqs.length} messages, and lines need the ref of one`
    throw new FoldbackError('bad-input', `${what}; read it without lines, or search it, to see their refs`)
  }
  if (options.from && !seqs.includes(from.seq)) {
    throw new FoldbackError('bad-input', `that cursor is not of ${ref}; leave it out to begin again`)
  }
  const wanted = seqs.filter((seq) => seq >= from.seq)
  for await (const event of loadOriginals(log, wanted, options)) yield* passagesOf(event, log, options)
}

async function* passagesOf(event: MessageEvent, log: LogReader, options: ReadOptions): AsyncIterable<Passage> {
  const { lines, from = BEGINNING } = options
  const ref = refOfPart({ event })
  const parts = partsOf(event).map((part) => ({ part, text: blockText(part.block) }))
  const lineTotal = parts.reduce((sum, { text }) => sum + lineCount(text), 0)
  if (lines && lines.first > lineTotal) {
    throw new FoldbackError('bad-input', `${ref} has no line ${lines.first}; its last is ${lineTotal}`)
  }
  if (parts.length === 0) {
    const part: Part = { event, index: 0, block: { type: 'text', text: '' } }
    yield { part, ref, about: authorOf(event.data), text: '', start: 0, end: 0, linesBefore: 0, lineTotal }
  }
  let linesBefore = 0
  for (const { part, text } of parts) {
    const offset = offsetIn(part, from)
    if (offset !== undefined && offset > text.length) {
      throw new FoldbackError('bad-input', `that cursor lies beyond the end of ${ref}; leave it out to begin again`)
    }
    const start = Math.max(atCodePoint(text, offset ?? 0), lines ? afterLines(text, lines.first - 1 - linesBefore) : 0)
    const end = lines ? afterLines(text, lines.last - linesBefore) : text.length
    if (offset !== undefined && (!lines || start < end)) {
      const media = part.block.type === 'media' ? part.block : undefined
      yield { part, ref, about: await describe(part, log, options), media, text, start, end, linesBefore, lineTotal }
    }
    linesBefore += lineCount(text)
  }
}
