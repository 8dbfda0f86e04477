import { type Abortable, type ContentBlock, type Counter, type LogReader, userMessage } from '#core'
import { atCodePoint, lineBreaks } from './lines.js'
import { listHit, withoutOverlap } from './listing.js'
import { cursorAt } from './parts.js'
import type { Passage } from './read.js'
import type { Hit } from './search.js'

export interface Budget {
  readonly counter: Counter
  readonly tokens: number
}

/** As much as fits a budget, and the cursor at which the rest begins. */
export interface Page {
  readonly blocks: ContentBlock[]
  readonly next?: string | undefined
  readonly noMatch?: true
}

export const HITS_PER_PAGE = 100

/** No text worth counting has more characters to a token than this. */
const MAX_CHARACTERS_PER_TOKEN = 8
/** For the framing of a passage's two blocks. */
const FRAMING_TOKENS = 4
/** Every page makes progress, whatever its budget. */
const MIN_CHARACTERS = 16

export function textBlock(text: string): ContentBlock {
  return { type: 'text', text }
}

/** Names a passage, as far as `end`. */
export function labelOf({ ref, about, media, text, start, linesBefore, lineTotal }: Passage, end: number): string {
  if (media) return `[${ref} ${about}]`
  if (text === '') return `[${ref} ${about}, empty]`
  const first = linesBefore + 1 + lineBreaks(text, 0, start)
  return `[${ref} ${about}, lines ${first}-${first + lineBreaks(text, start, end - 1)} of ${lineTotal}]`
}

/** How far a passage fits into `room`: to the end of a line, unless that wastes half of it. */
function fittingEnd({ text, start, end }: Passage, room: number, counter: Counter): number {
  let length = Math.min(end - start, Math.max(room * MAX_CHARACTERS_PER_TOKEN, MIN_CHARACTERS))
  while (length > MIN_CHARACTERS) {
    const tokens = counter.text(text.slice(start, start + length))
    if (tokens <= room) break
    length = Math.max(MIN_CHARACTERS, Math.floor((0.97 * length * room) / tokens))
  }
  if (start + length === end) return end
  const wholeLines = text.slice(start, start + length).lastIndexOf('\n') + 1
  return atCodePoint(text, start + (wholeLines > length / 2 ? wholeLines : length))
}

/** Each passage is a label and then, in a block of its own, exactly what the log holds. Only text is ever cut. */
export async function pageOfPassages(passages: AsyncIterable<Passage>, { counter, tokens }: Budget): Promise<Page> {
  const blocks: ContentBlock[] = []
  let room = tokens
  for await (const passage of passages) {
    const { part, media, text, start } = passage
    room -= counter.text(labelOf(passage, passage.end)) + FRAMING_TOKENS
    if (media) room -= counter.message(userMessage([media]))
    const end = fittingEnd(passage, room, counter)
    const piece = text.slice(start, end)
    room -= counter.text(piece)
    if (room < 0 && blocks.length > 0) return { blocks, next: cursorAt(part, start) }
    blocks.push(textBlock(labelOf(passage, end)), ...(media ? [media] : []), ...(piece ? [textBlock(piece)] : []))
    if (end < passage.end) return { blocks, next: cursorAt(part, end) }
  }
  return { blocks }
}

/** A hit beyond `HITS_PER_PAGE` only tells where the next page begins. */
export async function pageOfHits(hits: readonly Hit[], log: LogReader, options: Budget & Abortable): Promise<Page> {
  const { counter, tokens } = options
  const entries: string[] = []
  const page = (rest?: Hit): Page => ({
    blocks: entries.length > 0 ? [textBlock(entries.join('\n'))] : [],
    next: rest && cursorAt(rest.part, rest.offset),
  })
  let room = tokens
  let previous: Hit | undefined
  for (const hit of withoutOverlap(hits)) {
    const entry = await listHit(hit, previous, log, options)
    room -= counter.text(entry) + 1
    if ((room < 0 && previous) || entries.length === HITS_PER_PAGE) return page(hit)
    entries.push(room < 0 ? await listHit({ ...hit, before: [], after: [] }, undefined, log, options) : entry)
    previous = hit
  }
  return page()
}
