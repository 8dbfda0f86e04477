import { z } from 'zod'
import { parse } from '#core'

/** A rule's budget: a share of the window, or a number of tokens. */
export type RuleSize = { readonly ratio: number } | { readonly tokens: number }

const amount = z.number().nonnegative().or(z.literal(Number.POSITIVE_INFINITY))
const sizeSchema = z.union([z.object({ tokens: amount }), z.object({ ratio: amount })], {
  error: 'it must be { tokens } or { ratio }, and not below 0',
})

export function budgetOf(given: RuleSize): (window: number) => number {
  const size = parse(sizeSchema, given, 'bad-options', "a keep rule's size")
  return (window) => ('tokens' in size ? size.tokens : size.ratio * window)
}
