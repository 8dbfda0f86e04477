import { once } from 'node:events'
import { signal } from './interrupt.js'

/** Control codes, and the marks that reorder or break a line. */
const UNSAFE = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu
const ERASE_LINE = '\r\u001b[K'

function escaped(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`
}

/** Escapes control codes and line breaks, so that untrusted text prints as one line and cannot drive the terminal. */
export function safeLine(text: string): string {
  return text.replace(UNSAFE, escaped)
}

/** The same for many lines: line breaks and tabs stay. In JSON, the escapes read back as the characters. */
function safeText(text: string): string {
  return text.replace(UNSAFE, (character) =>
    character === '\n' || character === '\t' ? character : escaped(character),
  )
}

let progressShown = false

/** Shows what is under way, on a terminal only. The next output takes its place. */
export function progress(text: string): void {
  if (!process.stderr.isTTY) return
  process.stderr.write(`${ERASE_LINE}${safeLine(text).slice(0, (process.stderr.columns || 80) - 2)}…`)
  progressShown = true
}

export function endProgress(): void {
  if (progressShown) process.stderr.write(ERASE_LINE)
  progressShown = false
}

/** Writes lines of data to stdout, no faster than they are read. */
export async function print(text: string): Promise<void> {
  endProgress()
  signal.throwIfAborted()
  if (!process.stdout.write(`${safeText(text)}\n`)) await once(process.stdout, 'drain', { signal })
}

export function printJson(value: unknown): Promise<void> {
  return print(JSON.stringify(value, null, 2))
}

/** Writes lines for people to stderr. */
export function report(...lines: string[]): void {
  endProgress()
  for (const line of lines) process.stderr.write(`${safeLine(line)}\n`)
}

export function figure(value: number): string {
  return Math.round(value).toLocaleString('en-US')
}

/** Lines up columns. Numbers, and their titles, go to the right. */
export function table(titles: readonly string[], rows: readonly (readonly (string | number)[])[]): string {
  const cells = [titles, ...rows].map((row) =>
    row.map((cell) => (typeof cell === 'number' ? figure(cell) : safeLine(cell))),
  )
  const widths = titles.map((_, column) => cells.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), 0))
  const pad = (cell: string, column: number): string =>
    typeof rows[0]?.[column] === 'number' ? cell.padStart(widths[column] ?? 0) : cell.padEnd(widths[column] ?? 0)
  return cells.map((row) => row.map(pad).join('  ').trimEnd()).join('\n')
}
