import { MAX_DEPTH } from '../base/json.js'
import { NO_PAUSES, type Pace, pacer } from '../base/waiting.js'
import { FoldbackError } from './errors.js'

const MIB = 2 ** 20
/** As `\u0000` is. */
const MOST_BYTES_PER_CHARACTER = 6
/** More than a number, or a pair of quotes and a comma, can take. */
const MOST_BYTES_PER_VALUE = 32

/**
 * What may come in, by `append`, `sync`, `import` or the gateway. Sizes are those of the unpacked JSON in UTF-8. What a
 * log already holds is never checked again, so that it can always be moved.
 */
export const LIMITS = {
  /** One message or header, or one record of a file. */
  messageBytes: 64 * MIB,
  /** A request's body, which holds a whole history. */
  requestBytes: 128 * MIB,
  /** One JSON value is parsed from one string, and V8 makes none longer than 512 MiB. */
  documentBytes: 500 * MIB,
  fileBytes: 1024 * MIB,
  depth: MAX_DEPTH,
} as const

/** Input that is well formed, but too large or too deep. */
export class LimitError extends FoldbackError {
  constructor(message: string) {
    super('bad-input', message)
  }
}

export function tooLarge(subject: string, maxBytes: number): LimitError {
  const limit = maxBytes % MIB === 0 ? `${maxBytes / MIB} MiB` : `${maxBytes} bytes`
  return new LimitError(`${subject} is over the limit of ${limit}`)
}

export function tooDeep(subject: string): LimitError {
  return new LimitError(`${subject} is nested over the limit of ${LIMITS.depth} levels`)
}

/** How many characters and values a value's JSON is made of. Undefined if it is too deep. */
function weigh(value: unknown): { characters: number; values: number } | undefined {
  let [characters, values] = [0, 0]
  function add(part: unknown, levels: number): boolean {
    values++
    if (typeof part === 'string') characters += part.length
    if (typeof part !== 'object' || part === null || ArrayBuffer.isView(part)) return true
    if (levels === 0) return false
    if (Array.isArray(part)) return part.every((item) => add(item, levels - 1))
    for (const key in part) {
      characters += key.length
      if (!add(part[key as keyof object], levels - 1)) return false
    }
    return true
  }
  return add(value, LIMITS.depth) ? { characters, values } : undefined
}

/** Fails with a `LimitError` if the value is too deep, or its JSON is over `maxBytes`. It writes that JSON only if in doubt. */
export function checkLimits(value: unknown, subject: string, maxBytes: number = LIMITS.messageBytes): void {
  const weight = weigh(value)
  if (!weight) throw tooDeep(subject)
  const { characters, values } = weight
  if (characters * MOST_BYTES_PER_CHARACTER + values * MOST_BYTES_PER_VALUE <= maxBytes) return
  if (characters > maxBytes || Buffer.byteLength(JSON.stringify(value)) > maxBytes) throw tooLarge(subject, maxBytes)
}

const BULK = { items: 1000, characters: 1_000_000 }

/** Pauses for the event loop if these messages or events are so many, or so long, that work on them would stall it. */
export function paceFor(items: readonly unknown[], signal?: AbortSignal): Pace {
  const isBulk = items.length > BULK.items || (weigh(items)?.characters ?? 0) > BULK.characters
  // Whatever made them has had a long turn already, so the first pause comes at once.
  return isBulk ? pacer(signal, Number.NEGATIVE_INFINITY) : NO_PAUSES
}
