/** What hosts put after a model's name: a route, a long window, a revision, a date, or a mode. */
const DECORATION = /(?:[:@[].*|(?<=\d)-v\d|-\d{8}|-\d{4}-\d\d-\d\d|-(?:thinking|fast))$/

/** A model's name in one spelling: with no path before it and no decoration after it, and with dashes for dots. */
export function plainName(name: string): string {
  let plain = name.toLowerCase().replace(/^ft:|^.*\//, '')
  while (DECORATION.test(plain)) plain = plain.replace(DECORATION, '')
  return plain.replaceAll('.', '-')
}

/** The plain name, and then what is left of it without each prefix, such as Bedrock's `us.anthropic.`. */
export function spellingsOf(name: string): string[] {
  const parts = plainName(name).split('-')
  return parts.map((_, index) => parts.slice(index).join('-'))
}
