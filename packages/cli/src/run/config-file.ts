import { existsSync, readFileSync } from 'node:fs'
import type { z } from 'zod'
import { FoldbackError } from '#core'

/** What `schema` wants of an agent's configuration. To go on without it could send a key to the wrong upstream. */
export function configIn<Schema extends z.ZodType>(
  name: string,
  read: () => unknown,
  schema: Schema,
): z.output<Schema> {
  try {
    return schema.parse(read())
  } catch {
    // The parser's own message quotes the text, which may hold keys.
    throw new FoldbackError('bad-input', `${name} cannot be read, so the agent's upstream is not known; mend it first`)
  }
}

/** A file that is empty sets nothing, nor does an optional one that is missing. */
export function configAt<Schema extends z.ZodType>(
  file: string,
  parse: (text: string) => unknown,
  schema: Schema,
  need: 'optional' | 'required' = 'optional',
): z.output<Schema> {
  const read = (): unknown => {
    const text = need === 'required' || existsSync(file) ? readFileSync(file, 'utf8').trim() : ''
    return text ? parse(text) : {}
  }
  return configIn(file, read, schema)
}
