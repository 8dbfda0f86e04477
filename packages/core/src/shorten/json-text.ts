/** A string, or one bracket, in JSON text. */
interface Token {
  readonly start: number
  readonly end: number
  readonly mark: string
}

type Range = Pick<Token, 'start' | 'end'>

/** One regular expression for a whole string would run out of stack on millions of escapes. */
function stringEnd(json: string, start: number): number {
  for (let at = json.indexOf('"', start + 1); at >= 0; at = json.indexOf('"', at + 1)) {
    let backslashes = 0
    while (json[at - backslashes - 1] === '\\') backslashes++
    if (backslashes % 2 === 0) return at + 1
  }
  return json.length + 1
}

function* tokensOf(json: string): Generator<Token> {
  const marks = /["{}[\]]/g
  for (let found = marks.exec(json); found; found = marks.exec(json)) {
    if (found[0] === '"') marks.lastIndex = stringEnd(json, found.index)
    yield { start: found.index, end: marks.lastIndex, mark: found[0] }
  }
}

function* stringValues(json: string): Generator<Range> {
  const colon = /\s*:/y
  for (const token of tokensOf(json)) {
    colon.lastIndex = token.end
    if (token.mark === '"' && !colon.test(json)) yield token
  }
}

/** The objects and arrays directly inside the outermost one. */
function* nestedValues(json: string): Generator<Range> {
  let depth = 0
  let opened = 0
  for (const { start, end, mark } of tokensOf(json)) {
    if ('{['.includes(mark) && ++depth === 2) opened = start
    if ('}]'.includes(mark) && depth-- === 2) yield { start: opened, end }
  }
}

/** In place, so that numbers, key order and spacing stay as the model wrote them. */
function rewrite(json: string, ranges: Iterable<Range>, shorten: (literal: string) => string | undefined): string {
  let written = ''
  let from = 0
  for (const { start, end } of ranges) {
    const text = shorten(json.slice(start, end))
    if (text === undefined) continue
    written += json.slice(from, start) + JSON.stringify(text)
    from = end
  }
  return written + json.slice(from)
}

/**
 * Shortens valid JSON to valid JSON, giving up as little of its shape as it must: long strings first; then, above
 * `limit` characters, nested values, which become strings; and last the whole, which becomes one string in an object.
 * `cut` gives undefined for a text that is short enough.
 */
export function cutJson(json: string, limit: number, cut: (text: string) => string | undefined): string {
  const strings = rewrite(json, stringValues(json), (literal) => cut(JSON.parse(literal)))
  if (strings.length <= limit) return strings
  const nested = rewrite(strings, nestedValues(strings), cut)
  return nested.length <= limit ? nested : JSON.stringify({ shortened: cut(nested) ?? nested })
}
