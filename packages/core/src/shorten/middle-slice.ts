/** How many Unicode code points stay at each end of a text. */
export interface Ends {
  readonly head: number
  readonly tail: number
}

const SURROGATE_PAIR = /[\uD800-\uDBFF][\uDC00-\uDFFF]/g

export function codePoints(text: string): number {
  let pairs = 0
  for (SURROGATE_PAIR.lastIndex = 0; SURROGATE_PAIR.test(text); ) pairs++
  return text.length - pairs
}

function isPairAt(text: string, offset: number): boolean {
  return (text.codePointAt(offset) ?? 0) > 0xffff
}

export function firstCodePoints(text: string, count: number): string {
  let end = 0
  for (let taken = 0; taken < count && end < text.length; taken++) end += isPairAt(text, end) ? 2 : 1
  return text.slice(0, end)
}

function lastCodePoints(text: string, count: number): string {
  let start = text.length
  for (let taken = 0; taken < count && start > 0; taken++) start -= isPairAt(text, start - 2) ? 2 : 1
  return text.slice(start)
}

/** What stays of one text, and how many code points went from between. */
export interface Slice {
  readonly head: string
  readonly tail: string
  readonly removed: number
}

/** Takes the middle out of texts that read as one, and says for each what is left of it. */
export function sliceMiddle(texts: readonly string[], { head, tail }: Ends): Slice[] {
  const sizes = texts.map(codePoints)
  const tailStart = Math.max(head, sizes.reduce((sum, size) => sum + size, 0) - tail)
  let offset = 0
  return texts.map((text, index) => {
    const size = sizes[index] ?? 0
    const inHead = Math.min(size, Math.max(0, head - offset))
    const inTail = Math.min(size, Math.max(0, offset + size - tailStart))
    offset += size
    return { head: firstCodePoints(text, inHead), tail: lastCodePoints(text, inTail), removed: size - inHead - inTail }
  })
}
