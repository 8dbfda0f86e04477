import type { FoldbackError } from '#core'
import { badInput } from '../content.js'

const MIB = 2 ** 20

/** Sizes in bytes after unpacking, well above real use. Reading stops as soon as one is exceeded. */
export const LIMITS = {
  file: 1024 * MIB,
  /** One JSON value is parsed from one string, and V8 makes none longer than 512 MiB. */
  document: 500 * MIB,
  record: 64 * MIB,
} as const

const NAMES = { file: 'the file', document: 'the JSON document', record: 'one record' }

export function tooLarge(what: keyof typeof LIMITS): FoldbackError {
  const advice = what === 'document' ? '; write it as JSON Lines, one message a line' : ''
  return badInput(`${NAMES[what]} is over the limit of ${LIMITS[what] / MIB} MiB${advice}`)
}
