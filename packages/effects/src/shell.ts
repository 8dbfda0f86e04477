import type { Effect, Interpretation, ToolUse } from '#core'
import { linesOf, rangeOf } from './listing.js'
import { readScript } from './script.js'
import { isTruncated, shellOutput } from './shell-output.js'
import type { View } from './viewers.js'

export interface Shell {
  /** A `cd` holds for later calls too. */
  readonly persistent?: boolean
  /** Success is told only by an exit code in the text, so a result without one proves nothing. */
  readonly framed?: boolean
}

/** As `nl` and `cat -n` write it. A harness may have trimmed the first line's padding. */
const LINE_NUMBER = /^ {0,5}\d+\t/
/** Some harnesses trim blank lines, so output this many lines shorter than asked does not prove that the file ended. */
const TRIMMED_LINES = 2

/** `shown` is the number of lines in an output that holds these views and nothing else. */
function readsOf(views: readonly View[], shown: number | undefined): Effect[] {
  // Several views can be told apart only if each gave all the lines that it asked for.
  const full = shown === views.reduce((sum, { count }) => sum + count, 0)
  return views.map(({ path, from, count }) => {
    const length = full ? count : views.length === 1 ? shown : undefined
    const lines = from === undefined || length === undefined || length > count ? undefined : rangeOf(from, length)
    return { kind: 'read', path, lines, whole: lines?.from === 1 && lines.to + TRIMMED_LINES < count }
  })
}

/** The script of a command that is given as text or as an argv, such as `["bash", "-lc", script]`. */
function sourceOf(command: unknown): string | undefined {
  if (!Array.isArray(command)) return typeof command === 'string' ? command : undefined
  const words = command.map(String)
  if (words.length === 3 && /sh -l?c$/.test(`${words[0]} ${words[1]}`)) return words[2]
  return words.map((word) => (/^[\w./=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(' ')
}

export function shellCall(command: unknown, use: ToolUse, { persistent, framed }: Shell = {}): Interpretation {
  const source = sourceOf(command)
  if (source === undefined) return undefined
  const directory = use.input.workdir ?? use.input.cwd
  const { views, changes, run, cwd } = readScript(source, typeof directory === 'string' ? directory : undefined)
  const output = shellOutput(use.output)
  const truncated = isTruncated(output.body)
  const numbered = views.some((view) => view.numbered)
  const lines = linesOf(output.body).map((line) => (numbered ? line.replace(LINE_NUMBER, '') : line))
  const reads = readsOf(views, run || truncated || changes.length > 0 ? undefined : lines.length)
  return {
    effects: [...reads, ...changes, ...(run ? [run] : [])],
    status: output.status ?? (framed ? 'unknown' : 'ok'),
    shown: { lines, truncated },
    cwd: output.cwd ?? (persistent ? cwd : undefined),
  }
}
