import { type Abortable, Branches, type Event, pacer, type Session, type SessionState } from '#core'
import { atCodePoint, lineBreaks, lineCount, lineEnd, lineStart } from './lines.js'
import { loadOriginals, locate } from './originals.js'
import { isOriginal, isRetrieval, Outline } from './outline.js'
import { BEGINNING, blockText, offsetIn, type Part, type Position, partsOf } from './parts.js'
import { MAX_MATCHING_MS, type Matcher, takesTooLong } from './pattern.js'
import { viewToSearch } from './view.js'

/** How many characters of a long line are shown on each side of a match. */
const REACH = 120

export interface SearchOptions extends Abortable {
  /** Searches only what this ref or tool call id stands for. */
  readonly ref?: string | undefined
  /** Also searches what is still on the surface. */
  readonly all?: boolean | undefined
  /** Lines on each side of a match. */
  readonly context?: number | undefined
  readonly from?: Position | undefined
  readonly limit: number
}

export interface Hit {
  readonly part: Part
  /** Where the match begins in the part's text, and where the excerpt of its line does if that is not the whole line. */
  readonly offset: number
  readonly clippedAt?: number | undefined
  readonly line: number
  readonly text: string
  readonly before: readonly string[]
  readonly after: readonly string[]
}

/** The first `limit` matches in the originals, oldest first. It streams the log, from its cursor to its last hit. */
export async function search(session: Session, find: Matcher, options: SearchOptions): Promise<Hit[]> {
  const { ref, all, limit, from = BEGINNING, signal } = options
  const { log } = session
  const hits = new Branches<Hit>()
  const isFull = (): boolean => hits.current.length >= limit
  const pace = pacer(signal)
  let matchingMs = 0
  async function read(event: Event, parts: readonly Part[]): Promise<void> {
    const found: Hit[] = []
    const hasRoom = (): boolean => hits.current.length + found.length < limit
    for (const part of parts) {
      const offset = offsetIn(part, from)
      if (offset === undefined || !hasRoom()) continue
      const start = performance.now()
      for await (const hit of hitsIn(part, find, offset, options.context ?? 0)) {
        found.push(hit)
        if (!hasRoom()) break
      }
      matchingMs += performance.now() - start
      if (matchingMs > MAX_MATCHING_MS && hasRoom()) throw takesTooLong()
      await pace()
    }
    hits.read([event], () => found)
  }
  if (ref !== undefined) {
    const seqs = (await locate(log, ref, { signal })).filter((seq) => seq >= from.seq)
    for await (const event of loadOriginals(log, seqs, { signal })) {
      await read(event, partsOf(event))
      if (isFull()) break
    }
    return [...hits.current]
  }
  const state = await session.refresh({ signal })
  const shown = all ? () => false : shownIn(state)
  const outline = Outline.of(log)
  // The search that makes the outline reads to the end even when it has enough, because a later rewind takes hits back.
  const counts = (await outline.exists({ signal }))
    ? (await outline.catchUp({ signal })).counting(state.head)
    : undefined
  for await (const page of outline.reading(counts ? from.seq : 0, { to: state.head, signal })) {
    for (const event of page) {
      const parts = counts?.(event.seq) === false ? [] : searchableIn(event, outline)
      await read(
        event,
        parts.filter((part) => !shown(part)),
      )
    }
    if (counts && isFull()) break
  }
  return [...hits.current]
}

function shownIn({ nodes, reasoningDroppedThrough }: SessionState): (part: Part) => boolean {
  const whole = new Set(nodes.map(({ seq }) => seq))
  return ({ event, block }) =>
    whole.has(event.seq) && (block.type !== 'reasoning' || event.seq > reasoningDroppedThrough)
}

/** Leaves out earlier retrievals, or each search would find the ones before it. */
function searchableIn(event: Event, outline: Outline): Part[] {
  if (!isOriginal(event) || outline.isRetrieved(event.seq)) return []
  return partsOf(event).filter(({ block }) => block.type !== 'tool-call' || !isRetrieval(block))
}

/** One hit for each matching line, and in a long line one for each stretch that is shown. */
async function* hitsIn(part: Part, find: Matcher, from: number, context: number): AsyncIterable<Hit> {
  const { text, toPart, fromPart } = await viewToSearch(part.block, find)
  let counted: { offset: number; line: number } | undefined
  for (let next = fromPart(from); next < text.length; ) {
    const match = await find(text, atCodePoint(text, next))
    if (match < 0) return
    counted ??= { offset: 0, line: 1 + linesBefore(part) }
    counted = { offset: match, line: counted.line + lineBreaks(text, counted.offset, match) }
    const [first, last] = [lineStart(text, match), lineEnd(text, match)]
    const whole = last - first <= 2 * REACH
    const start = whole ? first : atCodePoint(text, Math.max(first, match - REACH))
    const end = whole ? last : atCodePoint(text, Math.min(last, match + 2 * REACH))
    yield {
      part,
      offset: toPart(match),
      clippedAt: start > first || end < last ? toPart(start) : undefined,
      line: counted.line,
      text: `${start > first ? '…' : ''}${text.slice(start, end)}${end < last ? '…' : ''}`,
      ...around(text, first, last, context),
    }
    // A match that begins near the end of the stretch may be cut off, so the next search begins short of it.
    next = end === last ? end + 1 : end - REACH
  }
}

function linesBefore({ event, index }: Part): number {
  return event.data.blocks.slice(0, index).reduce((sum, block) => sum + lineCount(blockText(block)), 0)
}

function around(text: string, first: number, last: number, context: number): Pick<Hit, 'before' | 'after'> {
  const line = (start: number, end: number): string =>
    end - start <= 2 * REACH ? text.slice(start, end) : `${text.slice(start, atCodePoint(text, start + 2 * REACH))}…`
  const [before, after]: [string[], string[]] = [[], []]
  for (let end = first - 1; end >= 0 && before.length < context; end = lineStart(text, end) - 1) {
    before.unshift(line(lineStart(text, end), end))
  }
  for (let start = last + 1; start < text.length && after.length < context; start = lineEnd(text, start) + 1) {
    after.push(line(start, lineEnd(text, start)))
  }
  return { before, after }
}
