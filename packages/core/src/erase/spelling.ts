// A text is spelled in many ways on its way through a conversation: as JSON, as JSON inside JSON, in a URL, in HTML,
// wrapped over lines. Its bare form is the same for all of them.
import { countUpTo } from '../base/sorted.js'
import type { TextRange } from './ranges.js'

const MAX_LAYERS = 8
const ESCAPE =
  /\\(?:u[\da-f]{4}|x[\da-f]{2}|.)|%[0-7][\da-f]|%[cd][\da-f]%[89ab][\da-f]|%e[\da-f](?:%[89ab][\da-f]){2}|%f[0-4](?:%[89ab][\da-f]){3}|&(?:#\d{1,6}|#x[\da-f]{1,5}|amp|lt|gt|quot|apos);/gis
/** A form writes a space as a plus. */
const FILLER = /[\s+\\]+/g
const NAMED: Readonly<Record<string, string>> = {
  '\\n': '\n',
  '\\r': '\r',
  '\\t': '\t',
  '\\f': '\f',
  '\\b': '\b',
  '&amp;': '&',
  '&lt;': '<',
  '&gt;': '>',
  '&quot;': '"',
  '&apos;': "'",
}

function meaningOf(spelled: string): string {
  const named = NAMED[spelled]
  if (named) return named
  if (spelled[0] === '%') return Buffer.from(spelled.replaceAll('%', ''), 'hex').toString()
  if (spelled[0] === '\\')
    return spelled.length === 2 ? spelled.slice(1) : String.fromCharCode(Number(`0x${spelled.slice(2)}`))
  return spelled[1] === '#' ? String.fromCodePoint(Number(`0${spelled.slice(2, -1)}`)) : spelled
}

/** One replacement: where it stood before, and where it stands after. */
interface Edit {
  readonly before: TextRange
  readonly after: TextRange
}

function rewritten(text: string, pattern: RegExp, by: (found: string) => string, layers?: Edit[][]): string {
  if (!layers) return text.replace(pattern, by)
  const edits: Edit[] = []
  let lost = 0
  layers.push(edits)
  return text.replace(pattern, (found, at: number) => {
    const put = by(found)
    edits.push({ before: [at, at + found.length], after: [at - lost, at - lost + put.length] })
    lost += found.length - put.length
    return put
  })
}

export function unescaped(text: string, layers?: Edit[][]): string {
  let plain = text
  for (let layer = 0, last = ''; layer < MAX_LAYERS && plain !== last; layer++) {
    last = plain
    plain = rewritten(plain, ESCAPE, meaningOf, layers)
  }
  return plain
}

/** The text with its escapes undone, and without white space. */
export function bare(text: string, layers?: Edit[][]): string {
  return rewritten(unescaped(text, layers), FILLER, () => '', layers)
}

/** What the unit at `offset` stood for before the edits. */
function sourceOf(edits: readonly Edit[], offset: number): TextRange {
  const { before = [0, 0], after = [0, 0] } = edits[countUpTo(edits, offset, ({ after }) => after[0]) - 1] ?? {}
  const at = before[1] + offset - after[1]
  return offset < after[1] ? before : [at, at + 1]
}

function undone(layers: readonly (readonly Edit[])[], range: TextRange): TextRange {
  return layers.reduceRight(
    ([start, end], edits): TextRange => [sourceOf(edits, start)[0], sourceOf(edits, end - 1)[1]],
    range,
  )
}

/** Where ranges of a form of the text lie in the text itself. */
export function inSpelling(text: string, ranges: readonly TextRange[], form = bare): TextRange[] {
  if (ranges.length === 0) return []
  const layers: Edit[][] = []
  form(text, layers)
  return ranges.map((range) => undone(layers, range))
}

/** Ranges of a text, widened so that none cuts an escape or a surrogate pair in two. */
export function widened(text: string, ranges: readonly TextRange[]): TextRange[] {
  if (ranges.length === 0) return []
  const layers: Edit[][] = []
  unescaped(text, layers)
  const swapped = layers.map((edits) => edits.map(({ before, after }) => ({ before: after, after: before }))).reverse()
  const isInsidePair = (at: number): number => Number((text.codePointAt(at - 1) ?? 0) > 0xffff)
  return ranges
    .map((range) => undone(layers, undone(swapped, range)))
    .map(([start, end]) => [start - isInsidePair(start), end + isInsidePair(end)])
}
