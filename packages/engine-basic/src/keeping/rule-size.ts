/** A rule's budget: a share of the window, or a number of tokens. */
export type RuleSize = { readonly ratio: number } | { readonly tokens: number }

export function budgetOf(size: RuleSize): (window: number) => number {
  return (window) => ('tokens' in size ? size.tokens : size.ratio * window)
}
