/** Where the first match at or after `from` begins, or -1. It takes time linear in the text. */
type Matcher = (text: string, from: number) => number

/** `either` matches the pattern as text, and also as a regular expression if it is one: models do not escape paths. */
export type Syntax = 'text' | 'regex' | 'either'

/** In the engine's instructions. The time per character grows with it. */
const MAX_PROGRAM = 600

/** RE2JS takes this many times as long for an instruction as JavaScript's own engine does for a character. */
const STEPS_PER_INSTRUCTION = 16

const SPECIAL = /[\\^$.*+?()[\]{}|]/g
/** With no repetition and no group there is nothing to backtrack into, so JavaScript's faster engine is safe. */
const FLAT = /^(?:[^\\*+?()[\]{}]|\\[\\^$.*+?()[\]{}|/dDwWsSbBnt])*$/
/** The text with which every match begins, unless the pattern has alternatives. */
const PREFIX = /^(?:[^\\^$.*+?()[\]{}|](?![*?{]))*/

function native(source: string): Matcher {
  const regex = new RegExp(source, 'gim')
  return (text, from) => {
    regex.lastIndex = from
    return regex.exec(text)?.index ?? -1
  }
}

function literal(text: string): Matcher {
  return native(text.replace(SPECIAL, '\\$&'))
}

interface Compiled {
  readonly find: Matcher
  /** About how many steps it may take for each character. */
  readonly steps: number
  /** Why the pattern was taken as text alone, though it looks like more. */
  readonly fault?: string
}

async function expression(pattern: string): Promise<Compiled> {
  if (FLAT.test(pattern)) return { find: native(pattern), steps: pattern.length }
  const { RE2JS } = await import('re2js')
  const regex = RE2JS.compile(pattern, RE2JS.CASE_INSENSITIVE | RE2JS.MULTILINE)
  if (regex.programSize() > MAX_PROGRAM) throw new Error('it repeats too much')
  const prefix = literal(pattern.includes('|') ? '' : (PREFIX.exec(pattern)?.[0] ?? ''))
  const find: Matcher = (text, from) => {
    const start = prefix(text, from)
    // Telling whether there is a match is several times faster than telling where.
    if (start < 0 || (from === 0 && !regex.test(text))) return -1
    const matcher = regex.matcher(text)
    return matcher.find(start) ? matcher.start() : -1
  }
  return { find, steps: STEPS_PER_INSTRUCTION * regex.programSize() }
}

/** Remembers its last match. Of two matchers, one is asked again at each match of the other, and must not rescan. */
function remembering(find: Matcher): Matcher {
  let last = { text: '', from: Number.POSITIVE_INFINITY, match: -1 }
  return (text, from) => {
    const holds = from >= last.from && (last.match < 0 || last.match >= from) && text === last.text
    if (!holds) last = { text, from, match: find(text, from) }
    return last.match
  }
}

function earliest(a: Matcher, b: Matcher): Matcher {
  return (text, from) => {
    const [first, second] = [a(text, from), b(text, from)]
    return first < 0 || second < 0 ? Math.max(first, second) : Math.min(first, second)
  }
}

/** Case is ignored. */
export async function matcherOf(pattern: string, syntax: Syntax): Promise<Compiled> {
  const asText = { find: literal(pattern), steps: pattern.length }
  if (syntax === 'text' || pattern.search(SPECIAL) < 0) return asText
  try {
    const { find, steps } = await expression(pattern)
    return { find: syntax === 'regex' ? find : earliest(remembering(asText.find), remembering(find)), steps }
  } catch (error) {
    const cause = (error as Error).message.slice(0, 120).toWellFormed()
    return { ...asText, fault: `the pattern is no usable regular expression (${cause})` }
  }
}
