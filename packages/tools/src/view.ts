import type { Block } from '#core'
import { blockText } from './parts.js'
import type { Matcher } from './pattern.js'

/** A text as it is searched, with conversions between its offsets and those of the stored part. */
export interface View {
  readonly text: string
  toPart(offset: number): number
  fromPart(offset: number): number
}

const JSON_ESCAPE = /\\(?:u(?!000[aA])[0-9a-fA-F]{4}|["\\/])/g

/** JSON may spell a path's backslashes and any CJK as escapes. Line breaks stay escaped, so lines keep their numbers. */
function unescaped(json: string): View {
  /** Where each escape begins in the JSON and in the text, and how much shorter the text is after it. */
  const escapes: { inPart: number; inView: number; lost: number }[] = []
  const text = json.replace(JSON_ESCAPE, (spelling, inPart: number) => {
    const lost = escapes.at(-1)?.lost ?? 0
    escapes.push({ inPart, inView: inPart - lost, lost: lost + spelling.length - 1 })
    return spelling.length === 2 ? spelling.charAt(1) : String.fromCharCode(Number.parseInt(spelling.slice(2), 16))
  })
  return {
    text,
    toPart: (offset) => offset + (escapes.findLast(({ inView }) => inView < offset)?.lost ?? 0),
    fromPart: (offset) => Math.max(0, offset - (escapes.findLast(({ inPart }) => inPart < offset)?.lost ?? 0)),
  }
}

/** A block of JSON is searched as it reads, and failing that as it is written. */
export async function viewToSearch(block: Block, find: Matcher): Promise<View> {
  const text = blockText(block)
  const isJson = block.type === 'tool-call' || block.type === 'opaque'
  const decoded = isJson && text.includes('\\') ? unescaped(text) : undefined
  return decoded && (await find(decoded.text, 0)) >= 0 ? decoded : { text, toPart: (at) => at, fromPart: (at) => at }
}
