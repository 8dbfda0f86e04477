/** A long text is counted in slices of about this many characters. Each takes a few milliseconds at the most. */
export const SLICE = 2 ** 14
/** No fewer slices than this stand for a whole text. */
const FEWEST_SAMPLES = 8

/** The last character of a word or a number. Every table's pattern ends a piece there, so a cut changes no count. */
const PIECE_END = /\p{L}(?=[^\p{L}\p{M}'])|\p{N}(?=\P{N})/u

/** Where the slice numbered `index` begins. A run with no word's end in a whole slice is cut, for a token or two. */
function sliceStart(text: string, index: number): number {
  const from = index * SLICE
  if (from === 0 || from >= text.length) return Math.min(from, text.length)
  const start = (text.codePointAt(from - 1) ?? 0) > 0xffff ? from + 1 : from
  const found = PIECE_END.exec(text.slice(start, from + SLICE))
  const end = found ? start + found.index + found[0].length : start
  // The stretch's last unit may be half of a letter.
  return end < from + SLICE - 1 ? end : start
}

/** The numbers below `count`, in an order of which every beginning is spread evenly among them. */
function* spread(count: number): Generator<number> {
  yield 0
  for (let stride = 2 ** Math.ceil(Math.log2(count)); stride > 1; stride /= 2) {
    for (let index = stride / 2; index < count; index += stride) yield index
  }
}

/**
 * Counts a text a slice at a time, and yields after each its estimate of the whole. The last is exact, unless slices
 * from all over the text have shown that it has over `enough` tokens.
 */
export function* estimates(text: string, count: (slice: string) => number, enough: number): Generator<number> {
  let [tokens, seen, samples] = [0, 0, 0]
  // A run of one character is the slowest text to count, and all its slices are the same.
  let last = { slice: '', tokens: 0 }
  for (const index of spread(Math.ceil(text.length / SLICE))) {
    const slice = text.slice(sliceStart(text, index), sliceStart(text, index + 1))
    if (slice !== last.slice) last = { slice, tokens: count(slice) }
    tokens += last.tokens
    seen += slice.length
    const estimate = tokens * (text.length / seen)
    yield estimate
    if (++samples >= FEWEST_SAMPLES && estimate > enough) return
  }
}
