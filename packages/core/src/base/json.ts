import { createHash } from 'node:crypto'

/** A JSON object from outside, of which nothing is known yet. */
export type Fields = Record<string, unknown>

export function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** Deeper than any real message, and well short of what overflows the stack of code that recurses. */
export const MAX_DEPTH = 200

/** Whether a value has at most `levels` of objects and lists, one within the other. */
export function isShallow(value: unknown, levels = MAX_DEPTH): boolean {
  if (typeof value !== 'object' || value === null) return true
  return levels > 0 && Object.values(value).every((item) => isShallow(item, levels - 1))
}

/** Undefined if the text is not JSON, or is nested too deeply to be walked. Such a text is then handled as free text. */
export function parseJson(text: string): unknown {
  // Most such texts are prose or scripts, and a thrown error costs more than a parse.
  if (!/^\s*[-[{"\dtfn]/.test(text)) return undefined
  try {
    const value: unknown = JSON.parse(text)
    return text.length <= 2 * MAX_DEPTH || isShallow(value) ? value : undefined
  } catch {
    return undefined
  }
}

/** The SHA-256 of a value's JSON, in hexadecimal. */
export function digest(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex')
}
