// How text from a conversation is repeated in a checkpoint.
import { firstCodePoints, sliceMiddle } from '#core'

const MASK = '[masked]'
/** In each, the group is what stays, and the rest of the match is a credential. */
const CREDENTIALS: readonly RegExp[] = [
  /(\b(?:Bearer|Authorization["']?: ?["']?(?:Basic|token)) )[\w.~+/=-]{8,}/gi,
  /((?:password|passwd|secret|(?<!page_?|next_?)token|credentials?|cookie|(?:api|access|secret|private)[_-]?key)\\?["']?(?:=|: ?| = (?=\\?["']))\\?["']?)(?![$<{[])[^\s"'\\&,;)]{6,}/gi,
  /(--(?:password|token|api-key|secret) |\bcurl\b.{0,200}? (?:-u|--user) ["']?[^\s:]+:)[^\s"']+/g,
  /(:\/\/[^\s/:@]*:)[^\s/@]+(?=@)/g,
  /()\b(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|npm_(?=\w{36})|hf_(?=\w{30})|AKIA|AIza)[\w-]{16,}/g,
  /()\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*/g,
  /(-----BEGIN [A-Z ]*PRIVATE KEY-----)[^-]*/g,
]

/** A checkpoint outlives the step that it quotes, and is copied into every later one, so it must hold no credential. */
export function masked(text: string): string {
  return CREDENTIALS.reduce((rest, pattern) => rest.replace(pattern, `$1${MASK}`), text)
}

/** The start of a text, on one line and with credentials masked. */
export function startOf(text: string, length: number): string {
  const line = masked(firstCodePoints(text.trimStart(), length * 4))
    .replace(/\s+/g, ' ')
    .trimEnd()
  const start = firstCodePoints(line, length)
  return start.length < line.length || text.trim().length > length * 8 ? `${start}…` : start
}

/** A text on one line and with credentials masked: whole, or its start and its end, where outcomes are told. */
export function endsOf(text: string, length: number): string {
  const middle = text.length > 8 * length ? `${text.slice(0, 4 * length)} ${text.slice(-4 * length)}` : text
  const line = masked(middle).replace(/\s+/g, ' ').trim()
  const [slice] = sliceMiddle([line], { head: Math.ceil(0.6 * length), tail: Math.floor(0.4 * length) })
  return slice?.removed || middle !== text ? `${slice?.head} … ${slice?.tail}` : line
}

/** Marks one line as data. It can close neither its own quotation nor a tag of the summarizer's instruction. */
export function quoted(line: string): string {
  const inert = line.replace(/[«»]/g, '"').replace(/<(?=\/(?:index|prior-summary)>)/g, '‹')
  return `«${inert}»`
}
