// An excerpt as the model reads it. The next pass reads the same text back, so nothing else has to be stored.
import { EXCERPT, isOffloaded, MARKER, type Message, textOf } from '#core'
import type { Line, Passage } from './passages.js'

export type Subject =
  /** `changed` if it was changed in a way that could not be applied. */
  { readonly kind: 'file'; readonly path: string; readonly changed: boolean } | { readonly kind: 'output' | 'error' }

export interface Excerpt {
  readonly subject: Subject
  readonly passages: readonly Passage[]
}

const whole = ({ pattern }: { pattern: string }): RegExp => new RegExp(`^${pattern}$`)
const OF_FILE = whole(EXCERPT.ofFile)
const OF_CHANGED_FILE = whole(EXCERPT.ofChangedFile)
const OF_OUTPUT = whole(EXCERPT.ofOutput)
const GAP = whole(EXCERPT.gap)
export const FROM_OTHER_CALLS = EXCERPT.fromOtherCalls.write()
const MARKER_LINE = whole(MARKER)

function titleOf(subject: Subject): string {
  if (subject.kind !== 'file') return EXCERPT.ofOutput.write(subject)
  return (subject.changed ? EXCERPT.ofChangedFile : EXCERPT.ofFile).write(subject)
}

function subjectOf(line: string): Subject | undefined {
  const kind = OF_OUTPUT.exec(line)?.[1]
  if (kind) return { kind: kind === 'error' ? kind : 'output' }
  const current = OF_FILE.exec(line)?.[1]
  const path = current ?? OF_CHANGED_FILE.exec(line)?.[1]
  return path === undefined ? undefined : { kind: 'file', path, changed: current === undefined }
}

/** Whether the next pass would read a line as part of our frame. Such a line of a tool's is never put in an excerpt. */
export function isFrame(line: string): boolean {
  return line.startsWith('[') && (line === FROM_OTHER_CALLS || GAP.test(line) || subjectOf(line) !== undefined)
}

export function writeExcerpt({ subject, passages }: Excerpt): string {
  const runs = passages.flatMap(({ from, lines }) => [
    EXCERPT.gap.write({
      line: from ? ` line ${from}` : '',
      edited: lines.some(({ editedAt }) => editedAt) ? ' edited' : '',
    }),
    ...lines.map(({ text }) => text),
  ])
  return [titleOf(subject), ...runs].join('\n')
}

export function isExcerpt(message: Message): boolean {
  const [block] = message.blocks
  if (block?.type !== 'text' || !isOffloaded(block)) return false
  const opening = block.text.split('\n', 1).join()
  return opening === FROM_OTHER_CALLS || subjectOf(opening) !== undefined
}

/** The excerpts in a result of the step at `origin`. What is left of a result that was cut reads as one of `fallback`. */
export function readExcerpts(message: Message, origin: number, fallback: Subject): Excerpt[] {
  const texts = textOf(message).split('\n')
  const isOurs = isExcerpt(message)
  const excerpts: { subject: Subject; passages: Passage[] }[] = isOurs ? [] : [{ subject: fallback, passages: [] }]
  let lines: Line[] | undefined
  let editedAt: number | undefined
  const begin = (from?: number): Line[] => {
    const run: Line[] = []
    excerpts.at(-1)?.passages.push({ from, lines: run })
    return run
  }
  for (const [index, text] of texts.entries()) {
    const [subject, gap] = isOurs && text.startsWith('[') ? [subjectOf(text), GAP.exec(text)] : []
    // A cut may fall inside a line, and half a line must not pass for the file's text.
    const isCut = [index - 1, index + 1].some(
      (at) => MARKER_LINE.test(texts[at] ?? '') && !(isOurs && at === texts.length - 1),
    )
    if (subject) excerpts.push({ subject, passages: [] })
    if (subject || isCut || MARKER_LINE.test(text) || (isOurs && text === FROM_OTHER_CALLS)) lines = undefined
    else if (gap)
      [lines, editedAt] = [begin(Number(gap[1]?.replace(/\D/g, '')) || undefined), gap[2] ? origin : undefined]
    else {
      lines ??= begin()
      lines.push({ text, seenAt: origin, editedAt, wasKept: isOurs })
    }
  }
  return excerpts
}
