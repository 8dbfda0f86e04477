import { FoldbackError } from '#core'

/** Lines count from 1, and run on through the blocks of a message. Both ends are included. */
export interface LineRange {
  readonly first: number
  readonly last: number
}

/** Reads `40`, `40-80` or `40-`. */
export function lineRangeOf(text: string): LineRange {
  const [, from, dash, to] = /^(\d{1,9})(?:([-:,]) ?(\d{1,9})?)?$/.exec(text.trim()) ?? []
  const first = Number(from)
  const last = dash ? Number(to ?? Number.POSITIVE_INFINITY) : first
  if (first >= 1 && last >= first) return { first, last }
  throw new FoldbackError('bad-input', 'lines must read like "40-80", "40-" or "40", counting from 1')
}

export function lineBreaks(text: string, from = 0, to = text.length): number {
  let breaks = 0
  for (let at = text.indexOf('\n', from); at >= 0 && at < to; at = text.indexOf('\n', at + 1)) breaks++
  return breaks
}

/** A last line break ends a line and begins none. */
export function lineCount(text: string): number {
  return text === '' ? 0 : lineBreaks(text, 0, text.length - 1) + 1
}

/** The offset after `count` lines, or the end of the text. */
export function afterLines(text: string, count: number): number {
  let offset = 0
  for (let line = 0; line < count && offset < text.length; line++)
    offset = text.indexOf('\n', offset) + 1 || text.length
  return offset
}

export function lineStart(text: string, offset: number): number {
  return offset === 0 ? 0 : text.lastIndexOf('\n', offset - 1) + 1
}

export function lineEnd(text: string, offset: number): number {
  const end = text.indexOf('\n', offset)
  return end < 0 ? text.length : end
}

/** `offset`, or the one before it if it lies inside a surrogate pair. */
export function atCodePoint(text: string, offset: number): number {
  return (text.codePointAt(offset - 1) ?? 0) > 0xffff ? offset - 1 : offset
}
