import { z } from 'zod'

export const words = z.string().regex(/\S/, 'must not be blank')
export const toolName = z.string().regex(/^[a-zA-Z0-9_-]{1,64}$/)
export const safeId = toolName
export const cap = z.int().positive()
export const anything = z.unknown().optional()
export const objectSchema = z.looseObject({ type: z.literal('object') })
export const webUrl = z.string().regex(/^https?:\/\//)
export const base64 = z
  .string()
  .refine(
    (data) =>
      data !== '' &&
      Buffer.from(data, 'base64').toString('base64').length === data.length &&
      !/[^A-Za-z0-9+/=]/.test(data),
    'must be base64',
  )

export const imageUrl = z.string().refine((url) => {
  const [prefix] = /^data:image\/(?:png|jpeg|gif|webp);base64,/.exec(url) ?? []
  return (prefix ? base64.safeParse(url.slice(prefix.length)) : webUrl.safeParse(url)).success
}, 'must be a web address or a picture in base64')

export const jsonObject = z.string().refine((text) => {
  try {
    return z.looseObject({}).safeParse(JSON.parse(text)).success
  } catch {
    return false
  }
}, 'must be a JSON object')

export function textOr<Part extends z.ZodType>(part: Part) {
  return z.union([words, z.array(part).min(1)])
}

/** The faults of a body's shape, or if it has none, those that `order` finds in it. */
export function check<T>(schema: z.ZodType<T>, body: unknown, order: (body: T) => string[]): string[] {
  const result = schema.safeParse(body)
  if (result.success) return order(result.data)
  return result.error.issues.flatMap((issue) => describe(issue, []))
}

/** Of a union's branches, the one that the value came nearest to tells most. */
function describe(issue: z.core.$ZodIssue, above: PropertyKey[]): string[] {
  const path = [...above, ...issue.path]
  const branches = issue.code === 'invalid_union' ? issue.errors : []
  const misses = (issues: z.core.$ZodIssue[]) =>
    issues.reduce((sum, { code, path }) => sum + (code === 'invalid_type' && path.length === 0 ? 1000 : 1), 0)
  const [nearest] = branches.toSorted((a, b) => misses(a) - misses(b))
  return nearest?.flatMap((inner) => describe(inner, path)) ?? [`${z.core.toDotPath(path)}: ${issue.message}`]
}

export function repeated(what: string, values: readonly unknown[]): string[] {
  const seen = new Set<unknown>()
  return values.flatMap((value) => (seen.size === seen.add(value).size ? [`${what} ${value} is used twice`] : []))
}
