import type { LineRange, Shown } from '#core'

const lineSets = new WeakMap<Shown, ReadonlySet<string>>()

function significant(lines: readonly string[] = []): Set<string> {
  return new Set(lines.map((line) => line.trimEnd()).filter(Boolean))
}

function allLinesOf(shown: Shown): ReadonlySet<string> {
  const lines = lineSets.get(shown) ?? significant([...shown.lines, ...(shown.notes ?? [])])
  lineSets.set(shown, lines)
  return lines
}

/** The lines of a result that nothing later has yet shown again or replaced. The result may be dropped once there are none. */
export class RemainingLines {
  readonly #lines: Set<string>
  readonly #notes: Set<string>
  readonly #shown: Shown
  #text: string | undefined

  constructor(shown: Shown) {
    this.#shown = shown
    this.#lines = significant(shown.lines)
    this.#notes = significant(shown.notes)
  }

  get isEmpty(): boolean {
    return this.#lines.size + this.#notes.size === 0
  }

  shownAgain(later: Shown): void {
    const again = allLinesOf(later)
    for (const open of [this.#lines, this.#notes]) for (const line of open) if (again.has(line)) open.delete(line)
  }

  /** An edit may begin or end inside a line. Such a line counts as replaced only if the removed text occurs just once. */
  replaced(removed: string): void {
    this.#text ??= this.#shown.lines.join('\n')
    const text = this.#text
    const start = removed.trim() ? text.indexOf(removed.trim()) : -1
    let lines = removed
    if (start >= 0 && start === text.lastIndexOf(removed.trim())) {
      const end = text.indexOf('\n', start + removed.trim().length)
      lines = text.slice(text.lastIndexOf('\n', start) + 1, end < 0 ? undefined : end)
    }
    for (const line of lines.split('\n')) this.#lines.delete(line.trimEnd())
  }

  allReplaced(): void {
    this.#lines.clear()
  }
}

/** What is left of `ranges` without `taken`. */
export function without(ranges: readonly LineRange[], taken: LineRange): LineRange[] {
  return ranges
    .flatMap(({ from, to }) => [
      { from, to: Math.min(to, taken.from - 1) },
      { from: Math.max(from, taken.to + 1), to },
    ])
    .filter(({ from, to }) => from <= to)
}
