import type { Interpretation, LineRange } from '#core'

/** `12→`, `12<tab>`, `12 | `, `12:`, and `12ab|`, whose letters are a hash of the line. */
const NUMBERED = /^ *(\d{1,9})(?:→|\t| \| ?|[a-z]{2}\||:)/
/** How tools say that a file goes on. */
const MORE =
  /^(?:\.\.\. )?[[(](?:\d+ more lines (?:in file|not shown|above|below)|\d+ lines across \d+ elided|Showing lines \d+-\d+ of).*[\])]$/
/** What SWE-agent puts around a listing. */
const FRAME =
  /^(?:OBSERVATION:$|Here's the result of running `cat -n`|\[File: .*\]$|\((?:Open file|Current directory): .*\)$|bash-\$$)/
const CLIPPED = /<response clipped>|<file too long|\.\.\. eliding lines \d+/

export function linesOf(text: string): string[] {
  return text === '' ? [] : text.replace(/\r?\n$/, '').split(/\r?\n/)
}

export function rangeOf(from: number, count: number): LineRange | undefined {
  return count > 0 ? { from, to: from + count - 1 } : undefined
}

export function isNumbered(output: string): boolean {
  return NUMBERED.test(output)
}

/** A result that numbers its lines. `limit` is the most that the call asked for, if that is known. */
export function numberedListing(path: string, output: string, limit = 0): Interpretation {
  const numbers: number[] = []
  const lines: string[] = []
  const notes: string[] = []
  let more = CLIPPED.test(output)
  for (const line of linesOf(output)) {
    const prefix = NUMBERED.exec(line)
    if (prefix) {
      numbers.push(Number(prefix[1]))
      lines.push(line.slice(prefix[0].length))
    } else if (MORE.test(line)) more = true
    else if (!FRAME.test(line)) notes.push(line)
  }
  const [from = 0] = numbers
  const range = numbers.every((number, index) => number === from + index) ? rangeOf(from, lines.length) : undefined
  const whole = range?.from === 1 && range.to < limit && !more
  return { effects: [{ kind: 'read', path, lines: range, whole }], shown: { lines, notes } }
}

/** A result that is the file's own text from the line `from`, with a notice if there is more. */
export function plainListing(path: string, output: string, from?: number, limit = 0): Interpretation {
  const all = linesOf(output)
  const more = MORE.test(all.at(-1) ?? '')
  const lines = more ? all.slice(0, all.at(-2) === '' ? -2 : -1) : all
  // A lone line in brackets is more likely a notice from the harness than the file's text.
  const isNotice = lines.length === 1 && output.startsWith('[')
  const range = from === undefined || isNotice ? undefined : rangeOf(from, lines.length)
  const whole = range?.from === 1 && range.to < limit && !more
  return { effects: [{ kind: 'read', path, lines: range, whole }], shown: { lines } }
}
