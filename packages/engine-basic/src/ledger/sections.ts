import type { Counter } from '#core'

export interface Section {
  readonly title: string
  /** Most wanted first. Those that fit are written in the order of their `position`. */
  readonly lines: readonly { readonly text: string; readonly position: number }[]
  /** So many of its lines come before the other lines of any section. */
  readonly assured?: number
  /** How many entries there have been, if that is more than it has lines for. */
  readonly total?: number
}

export function newestFirst(title: string, texts: readonly string[]): Section {
  return { title, lines: texts.map((text, position) => ({ text, position })).reverse() }
}

function titleOf({ title, lines, total = lines.length }: Section, shown: number): string {
  return shown < total ? `${title} (${shown} of ${total}):` : `${title}:`
}

/** The tokens of a section's line, and of its title with the first. */
function costOf(section: Section, index: number, counter: Counter): number {
  return (
    counter.text(`- ${section.lines[index]?.text}\n`) + (index === 0 ? counter.text(`${titleOf(section, 0)}\n`) : 0)
  )
}

/** The budget within which all assured lines are written. */
export function assuredTokens(sections: readonly Section[], counter: Counter): number {
  return sections
    .flatMap((section) =>
      section.lines.slice(0, section.assured ?? 0).map((_, index) => costOf(section, index, counter)),
    )
    .reduce((sum, tokens) => sum + tokens, 0)
}

/** Writes the sections within `budget` tokens. They take a line in turns, so that a long one starves no other. */
export function writeSections(sections: readonly Section[], budget: number, counter: Counter): string {
  const filling = sections.map((section) => ({ section, shown: 0 }))
  let left = budget
  const takeTurns = (limitOf: (section: Section) => number): void => {
    for (let open = filling; open.length > 0; ) {
      open = open.filter((entry) => {
        const { section, shown } = entry
        if (shown >= Math.min(section.lines.length, limitOf(section))) return false
        const cost = costOf(section, shown, counter)
        if (cost > left) return false
        left -= cost
        return ++entry.shown
      })
    }
  }
  takeTurns(({ assured = 0 }) => assured)
  takeTurns(({ lines }) => lines.length)
  return filling
    .filter(({ shown }) => shown > 0)
    .flatMap(({ section, shown }) => [
      titleOf(section, shown),
      ...section.lines
        .slice(0, shown)
        .sort((a, b) => a.position - b.position)
        .map(({ text }) => `- ${text}`),
    ])
    .join('\n')
}
