// What is known of one text: runs of its lines. A newer view or an edit takes the place of the lines that it outdates.
import type { Replacement } from '#effects'
import { EXCERPTS } from '../shared/tuning.js'

export interface Line {
  readonly text: string
  /** The origin of the step that last showed or wrote it. */
  readonly seenAt: number
  /** The origin of the step that wrote it, or quoted it in an edit. */
  readonly editedAt?: number | undefined
  /** An earlier pass kept it, so it is older than the step that shows it. */
  readonly wasKept?: boolean | undefined
  /** It stands in the arguments of the step at `seenAt`. */
  readonly inCall?: boolean | undefined
}

/** Lines that follow one another. */
export interface Passage {
  /** The number of the first, if it is known. */
  readonly from?: number | undefined
  readonly lines: readonly Line[]
}

/** A line's number in a listing, which a result that no rule understands still has. */
const MARGIN = /^\s*\d+[\t→]/

/** What two views of one line have in common. */
export function keyOf(text: string): string {
  return text.replace(MARGIN, '').trim()
}

/** Shorter lines, such as a closing brace, occur everywhere, and so do not show that two views overlap. */
export function isTelling(key: string): boolean {
  return key.length >= EXCERPTS.tellingChars
}

/** The runs of a passage's lines that `stays` accepts. */
export function runsOf({ from, lines }: Passage, stays: (line: Line, index: number) => boolean): Passage[] {
  const runs: { from: number | undefined; lines: Line[] }[] = []
  let previous = Number.NaN
  for (const [index, line] of lines.entries()) {
    if (!stays(line, index)) continue
    if (index !== previous + 1) runs.push({ from: from && from + index, lines: [] })
    runs.at(-1)?.lines.push(line)
    previous = index
  }
  return runs
}

/** The passage less each stretch in which at least `least` telling lines in a row are among `keys`. */
function withoutStretches(passage: Passage, keys: ReadonlySet<string>, least: number): Passage[] {
  const gone = new Set<number>()
  let stretch: number[] = []
  const close = (): void => {
    const [first = 0, last = -1] = [stretch[0], stretch.at(-1)]
    if (stretch.length >= least) for (let index = first; index <= last; index++) gone.add(index)
    stretch = []
  }
  for (const [index, { text }] of passage.lines.entries()) {
    const key = keyOf(text)
    if (isTelling(key) && keys.has(key)) stretch.push(index)
    else if (isTelling(key)) close()
  }
  close()
  if (gone.size === 0) return [passage]
  return runsOf(passage, (_, index) => !gone.has(index)).filter(({ lines }) =>
    lines.some(({ text }) => isTelling(keyOf(text))),
  )
}

function tellingKeys(texts: readonly string[]): Set<string> {
  return new Set(texts.map(keyOf).filter(isTelling))
}

/** What a newer view leaves of older passages: told by line numbers if both have them, and otherwise by the text. */
export function outside(passages: readonly Passage[], view: Passage): Passage[] {
  if (passages.length === 0) return []
  const keys = tellingKeys(view.lines.map(({ text }) => text))
  return passages.flatMap((passage) => {
    const least = Math.min(keys.size, passage.lines.length, EXCERPTS.overlapLines)
    if (!passage.from || !view.from) return withoutStretches(passage, keys, least)
    const start = view.from - passage.from
    return runsOf(passage, (_, index) => index < start || index >= start + view.lines.length)
  })
}

/** The view, with what the older passages knew of where edits were made. */
export function rememberingEdits(view: Passage, older: readonly Passage[]): Passage {
  const edited = older.flatMap(({ lines }) => lines.filter(({ editedAt, text }) => editedAt && isTelling(text.trim())))
  if (edited.length === 0) return view
  const editedAt = new Map(edited.map((line) => [keyOf(line.text), line.editedAt]))
  return {
    ...view,
    lines: view.lines.map((line) => ({ ...line, editedAt: line.editedAt ?? editedAt.get(keyOf(line.text)) })),
  }
}

/** Lines that the call of the step at `origin` wrote. */
export function written(text: string, origin: number): Line[] {
  return text.split('\n').map((line) => ({ text: line, seenAt: origin, editedAt: origin, inCall: true }))
}

/** The passage with the replacement made, if it holds all the old text. */
function replacedIn(passage: Passage, { before, after }: Replacement, origin: number): Passage | undefined {
  const text = passage.lines.map((line) => line.text).join('\n')
  const start = text.indexOf(before)
  if (start < 0) return undefined
  const [head, tail] = [text.slice(0, start).split('\n'), text.slice(start + before.length).split('\n')]
  const lines = written(`${head.at(-1)}${after}${tail[0]}`, origin).map((line) => ({
    ...line,
    inCall: after.includes(line.text),
  }))
  return { ...passage, lines: passage.lines.toSpliced(head.length - 1, before.split('\n').length, ...lines) }
}

function replacedEverywhere(passage: Passage, { before, after }: Replacement): Passage {
  const lines = passage.lines.map((line) =>
    line.text.includes(before) ? { ...line, text: line.text.split(before).join(after), inCall: false } : line,
  )
  return { ...passage, lines }
}

/** The passages after an edit, or undefined if none of them holds its old text. Those below it move. */
export function edited(passages: readonly Passage[], change: Replacement, origin: number): Passage[] | undefined {
  if (change.everywhere && !`${change.before}${change.after}`.includes('\n'))
    return passages.map((passage) => replacedEverywhere(passage, change))
  for (const passage of change.before && !change.everywhere ? passages : []) {
    const changed = replacedIn(passage, change, origin)
    if (!changed) continue
    const growth = changed.lines.length - passage.lines.length
    const moved = (other: Passage): Passage =>
      other.from && passage.from && other.from > passage.from ? { ...other, from: other.from + growth } : other
    return passages.map((other) => (other === passage ? changed : moved(other)))
  }
  return undefined
}

/** The passages less every line of a text that has been replaced, for an edit that could not be placed. */
export function withoutText(passages: readonly Passage[], text: string): Passage[] {
  const keys = tellingKeys(text.split('\n'))
  return passages.flatMap((passage) => withoutStretches(passage, keys, 1))
}
