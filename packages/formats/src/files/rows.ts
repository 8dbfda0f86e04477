import { isUtf8 } from 'node:buffer'
import { LIMITS, LimitError, tooLarge } from '#core'
import { at, badInput } from '../content.js'
import type { Tally } from '../tally.js'
import { checkRoom } from './memory.js'
import { lastRecordStart, type Outline, opensValue, outline, type Range, skipFiller } from './outline.js'

const NEWLINE = 0x0a
const OPEN_LIST = 0x5b
/** A first line that ends in one of these starts pretty-printed JSON, and is not a record of JSON Lines. */
const CONTINUATIONS = new Set(Buffer.from('{[,:'))
/** How the output of `foldback log` opens. */
const OWN_LOG = /^\ufeff?\{"seq":0,"time":/
/** What a log holds was accepted once, perhaps by a release with other limits, and must stay movable. */
const LOG_LIMITS = { ...LIMITS, messageBytes: LIMITS.documentBytes, fileBytes: Infinity, depth: Infinity }
/** The heap is looked at each time that this many bytes have been read. */
const ROOM_CHECKED_EVERY = 2 ** 22
/** The text, and the strings that are parsed out of it. */
const HEAP_PER_BYTE = 2

/** One of a file's outermost JSON values, and the line on which it begins. */
export interface Row {
  readonly value: unknown
  readonly line: number
}

function linesIn(bytes: Buffer, from: number, to: number): number {
  const part = bytes.subarray(from, to)
  let count = 0
  for (let position = part.indexOf(NEWLINE); position >= 0; position = part.indexOf(NEWLINE, position + 1)) count++
  return count
}

/** Python writes NaN and Infinity as if JSON had them, and people leave a comma after the last item. */
function repaired(text: string): string {
  let inString = false
  return text.replace(/\\.|"|NaN|-?Infinity|,(?=\s*[\]}])/g, (token) => {
    if (token === '"') inString = !inString
    if (inString || token === '"' || token.startsWith('\\')) return token
    return token === ',' ? '' : 'null'
  })
}

/** Unlike `parseJson`, it leaves the depth to `outline`. */
function parsed(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}

/** In a list of messages, the limit on a record applies to each message and not to the list. */
function checkSize({ end = 0, items }: Outline, start: number, maxBytes: number): void {
  const ranges: readonly Range[] = items.length > 0 ? items : [[start, end]]
  if (ranges.some(([from, to]) => to - from > maxBytes)) throw tooLarge('one record', maxBytes)
}

/**
 * Finds the JSON values in a stream of UTF-8. JSON Lines are parsed a line at a time, and a damaged line costs only
 * itself. JSON that is spread over lines is parsed when all of it has come.
 */
export class RowSplitter {
  #layout: 'unknown' | 'lines' | 'document' = 'unknown'
  #held: Buffer[] = []
  #heldBytes = 0
  #limits: Record<keyof typeof LIMITS, number> = LIMITS
  #read = 0
  #line = 1
  #rows = 0
  #damaged = 0
  #firstDamaged = 0

  constructor(
    private readonly tally: Tally,
    private readonly emit: (row: Row) => void,
  ) {}

  push(chunk: Buffer): void {
    this.#count(chunk.length)
    let start = 0
    while (this.#layout !== 'document') {
      const end = chunk.indexOf(NEWLINE, start)
      if (end < 0) break
      this.#hold(chunk.subarray(start, end + 1))
      this.#endLine(false)
      start = end + 1
    }
    this.#hold(chunk.subarray(start))
  }

  end(): void {
    if (this.#layout !== 'document') this.#endLine(true)
    if (this.#layout === 'document') this.#readDocument(this.#take())
    const isMostlyDamage = this.#layout !== 'document' && this.#damaged > this.#rows
    if (isMostlyDamage) throw badInput(`line ${this.#firstDamaged}: expected JSON or JSON Lines`)
    this.tally.add(`damaged lines left out, from line ${this.#firstDamaged}`, this.#damaged)
  }

  #count(bytes: number): void {
    const isDue = (this.#read % ROOM_CHECKED_EVERY) + bytes >= ROOM_CHECKED_EVERY
    this.#read += bytes
    if (this.#read > this.#limits.fileBytes) throw tooLarge('the file', this.#limits.fileBytes)
    if (isDue) checkRoom(this.#heldBytes * HEAP_PER_BYTE)
  }

  #hold(bytes: Buffer): void {
    this.#held.push(bytes)
    this.#heldBytes += bytes.length
    const [what, limit] =
      this.#layout === 'lines' ? ['one record', this.#limits.messageBytes] : ['the JSON document', LIMITS.documentBytes]
    if (this.#heldBytes <= limit) return
    const advice = this.#layout === 'lines' ? '' : '; write it as JSON Lines, one message a line'
    throw new LimitError(`line ${this.#line}: ${tooLarge(what, limit).message}${advice}`)
  }

  #take(): Buffer {
    const [only, ...others] = this.#held
    const bytes = only && others.length === 0 ? only : Buffer.concat(this.#held)
    this.#held = []
    this.#heldBytes = 0
    return bytes
  }

  #endLine(isLast: boolean): void {
    const bytes = this.#take()
    const start = skipFiller(bytes, 0)
    if (this.#layout === 'unknown' && opensValue(bytes, start)) {
      if (OWN_LOG.test(bytes.toString('utf8', 0, 32))) this.#limits = LOG_LIMITS
      const continues = CONTINUATIONS.has(bytes.findLast((byte) => byte > 0x20) ?? -1)
      this.#layout = isLast || continues || bytes[start] === OPEN_LIST ? 'document' : 'lines'
    }
    if (this.#layout === 'document') this.#hold(bytes)
    else this.#readLine(bytes, start, this.#line++, isLast)
  }

  #outline(bytes: Buffer, start: number, line: number): Outline {
    return at(
      () => `line ${line}`,
      () => {
        const found = outline(bytes, start, this.#limits.depth)
        checkSize(found, start, this.#limits.messageBytes)
        return found
      },
    )
  }

  /** Emits the bytes as a row. False if they are not JSON. */
  #parse(bytes: Buffer, line: number, closing = ''): boolean {
    const text = bytes.toString() + closing
    const exact = parsed(text)
    const value = exact ?? parsed(repaired(text))
    if (value === undefined) return false
    if (exact === undefined) this.tally.add('records with NaN, Infinity or a trailing comma, read without them')
    if (!isUtf8(bytes)) this.tally.add('records that are not UTF-8, read with U+FFFD for each bad byte')
    this.#rows++
    this.emit({ value, line })
    return true
  }

  /** Parses the values from `from` on, and returns the offset of the first that is incomplete or invalid. */
  #parseAll(bytes: Buffer, from: number, lineAt: (position: number) => number): number {
    let start = from
    while (opensValue(bytes, start)) {
      const line = lineAt(start)
      const { end } = this.#outline(bytes, start, line)
      if (end === undefined || !this.#parse(bytes.subarray(start, end), line)) break
      start = skipFiller(bytes, end)
    }
    return start
  }

  #readLine(bytes: Buffer, start: number, line: number, isLast: boolean): void {
    const rest = bytes.subarray(this.#parseAll(bytes, start, () => line))
    if (rest.length === 0) return
    this.#parseAll(rest, lastRecordStart(rest) ?? rest.length, () => line)
    if (isLast && this.#rows > 0) this.tally.add('torn last lines left out')
    else this.#skip(line)
  }

  #skip(line: number): void {
    this.#damaged++
    this.#firstDamaged ||= line
  }

  #readDocument(bytes: Buffer): void {
    let counted = 0
    const lineAt = (position: number): number => {
      this.#line += linesIn(bytes, counted, position)
      counted = position
      return this.#line
    }
    const start = this.#parseAll(bytes, skipFiller(bytes, 0), lineAt)
    if (start === bytes.length) return
    const line = lineAt(start)
    if (!opensValue(bytes, start)) {
      if (bytes.includes('{', start)) throw badInput(`line ${line}: something that is not JSON stands amid the JSON`)
      this.#skip(line)
      return
    }
    const { end, items, closing, brokenString } = this.#outline(bytes, start, line)
    const [, cut = start] = items.at(-1) ?? []
    // A missing quote also leaves the end unfound. It differs from truncation in that a string runs over a line break.
    const isTorn = end === undefined && !brokenString
    if (isTorn && (this.#rows > 0 || this.#parse(bytes.subarray(start, cut), line, closing))) {
      this.tally.add('documents that end early, read as far as their last whole message')
      return
    }
    const [fault] = items.find((item) => parsed(repaired(bytes.toString('utf8', ...item))) === undefined) ?? []
    if (fault !== undefined) throw badInput(`line ${lineAt(fault)}: the object that begins here is not valid JSON`)
    if (brokenString) throw badInput(`line ${lineAt(brokenString)}: a string is not closed`)
    const cause =
      end === undefined ? 'never ends; is the file complete?' : 'is not valid; look for a comment or a missing comma'
    throw badInput(`line ${line}: the JSON that begins here ${cause}`)
  }
}
