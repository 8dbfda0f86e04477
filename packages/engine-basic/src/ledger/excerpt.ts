import { type Counter, firstCodePoints } from '#core'

/** The start of a text, on one line. */
export function excerpt(text: string, length: number): string {
  const line = firstCodePoints(text.trimStart(), length * 4)
    .replace(/\s+/g, ' ')
    .trimEnd()
  const start = firstCodePoints(line, length)
  return start.length < line.length || text.trim().length > length * 8 ? `${start}…` : start
}

export interface Section {
  readonly title: string
  /** Most wanted first. Those that fit are written in the order of their `position`. */
  readonly lines: readonly { readonly text: string; readonly position: number }[]
}

export function newestFirst(title: string, texts: readonly string[]): Section {
  return { title, lines: texts.map((text, position) => ({ text, position })).reverse() }
}

/** Writes the sections within `budget` tokens. They take a line in turns, so that a long one starves no other. */
export function writeSections(sections: readonly Section[], budget: number, counter: Counter): string {
  const filled = sections.map((section) => ({ ...section, taken: [] as Section['lines'][number][] }))
  const titleOf = ({ title, lines }: Section, shown: number): string =>
    shown < lines.length ? `${title} (${shown} of ${lines.length}):` : `${title}:`
  let left = budget
  for (let turn = 0, open = filled; open.length > 0; turn++) {
    open = open.filter((section) => {
      const line = section.lines[turn]
      if (!line) return false
      const cost = counter.text(`- ${line.text}\n`) + (turn === 0 ? counter.text(`${titleOf(section, 0)}\n`) : 0)
      if (cost > left) return false
      left -= cost
      return section.taken.push(line)
    })
  }
  return filled
    .filter(({ taken }) => taken.length > 0)
    .flatMap((section) => [
      titleOf(section, section.taken.length),
      ...section.taken.sort((a, b) => a.position - b.position).map(({ text }) => `- ${text}`),
    ])
    .join('\n')
}
