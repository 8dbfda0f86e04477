import { tooDeep } from '#core'
import { checkRoom } from './memory.js'

const [NEWLINE, QUOTE, BACKSLASH, COMMA, OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST, CLOSE_LIST] = Buffer.from('\n"\\,{}[]')
/** What may stand between two values: white space, commas, a byte order mark, and the zeros that a crash leaves. */
const FILLER = new Set(Buffer.from(' \t\r\n,\0\ufeff'))
const BEFORE_A_MEMBER = new Set(Buffer.from(':,['))

/** Parsed, even `{}` takes this many bytes, so a value with very many members needs far more heap than it has bytes. */
const HEAP_PER_MEMBER = 48
const MANY_MEMBERS = 2 ** 18

export type Range = readonly [start: number, end: number]

/** Where a JSON value lies, found from its brackets and quotes without parsing it. */
export interface Outline {
  /** The offset after the value. Undefined if the input ends before the value does. */
  readonly end: number | undefined
  /** The objects in its outermost lists: in a history, the messages. */
  readonly items: readonly Range[]
  /** The brackets that make the value valid JSON if it is cut off after the last of `items`. */
  readonly closing: string
  /** The offset of a line break inside a string, which means that a quote is missing. The scan stops there. */
  readonly brokenString?: number
}

export function skipFiller(bytes: Buffer, from: number): number {
  let position = from
  while (FILLER.has(bytes[position] ?? -1)) position++
  return position
}

export function opensValue(bytes: Buffer, position: number): boolean {
  return bytes[position] === OPEN_OBJECT || bytes[position] === OPEN_LIST
}

function isEscaped(bytes: Buffer, position: number): boolean {
  let before = position - 1
  while (bytes[before] === BACKSLASH) before--
  return (position - before) % 2 === 0
}

function stringEnd(bytes: Buffer, opening: number): number {
  let position = opening + 1
  for (let byte = bytes[position]; byte !== undefined && byte !== QUOTE && byte !== NEWLINE; byte = bytes[position]) {
    position += byte === BACKSLASH ? 2 : 1
  }
  return position
}

/** Outlines the object or list that opens at `start`. */
export function outline(bytes: Buffer, start: number, maxDepth: number): Outline {
  const items: Range[] = []
  let [depth, listDepth, itemStart, closedDepth] = [0, 0, 0, 0]
  let members = 0
  const result = (end?: number): Outline => ({ end, items, closing: ']'.padEnd(closedDepth, '}') })
  for (let position = start; position < bytes.length; position++) {
    const byte = bytes[position]
    if (byte === COMMA || byte === OPEN_OBJECT || byte === OPEN_LIST) {
      if (++members % MANY_MEMBERS === 0) checkRoom(members * HEAP_PER_MEMBER)
    }
    if (byte === QUOTE) {
      position = stringEnd(bytes, position)
      const isBroken = bytes[position] === NEWLINE && skipFiller(bytes, position) < bytes.length
      if (isBroken) return { ...result(), brokenString: position }
    } else if (byte === OPEN_OBJECT || byte === OPEN_LIST) {
      if (depth === listDepth) itemStart = position
      if (++depth > maxDepth) throw tooDeep('it')
      if (byte === OPEN_LIST) listDepth ||= depth
    } else if (byte === CLOSE_OBJECT || byte === CLOSE_LIST) {
      if (depth === listDepth) listDepth = 0
      if (--depth === 0) return result(position + 1)
      if (depth !== listDepth) continue
      items.push([itemStart, position + 1])
      closedDepth = depth
    }
  }
  return result()
}

/**
 * The offset of the line's last object, unless it is nested in another value. When a writer dies in mid-line, the next
 * writer's first record follows the torn one on the same line, and can still be read.
 */
export function lastRecordStart(line: Buffer): number | undefined {
  let [depth, inString] = [0, false]
  for (let position = line.lastIndexOf('}'); position > 0; position--) {
    const byte = line[position]
    if (byte === QUOTE && !isEscaped(line, position)) inString = !inString
    else if (!inString && byte === CLOSE_OBJECT) depth++
    else if (!inString && byte === OPEN_OBJECT && --depth === 0) {
      const before = line.subarray(0, position).findLast((earlier) => earlier > 0x20)
      return BEFORE_A_MEMBER.has(before ?? -1) ? undefined : position
    }
  }
  return undefined
}
