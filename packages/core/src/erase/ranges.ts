/** A stretch of a text, in UTF-16 units. The end is not included. */
export type TextRange = readonly [start: number, end: number]

/** In order, with those that overlap or touch made one. */
export function merged(ranges: readonly TextRange[]): TextRange[] {
  const result: [number, number][] = []
  for (const [start, end] of ranges.toSorted((a, b) => a[0] - b[0])) {
    const last = result.at(-1)
    if (last && start <= last[1]) last[1] = Math.max(last[1], end)
    else if (start < end) result.push([start, end])
  }
  return result
}

/** What lies of the ranges between `from` and `to`, counted from `from`. */
export function clipped(ranges: readonly TextRange[], from: number, to: number): TextRange[] {
  return ranges
    .filter(([start, end]) => start < to && end > from && from < to)
    .map(([start, end]) => [Math.max(start, from) - from, Math.min(end, to) - from])
}

/** The ranges must be in order, and apart. One that began before the text, at -1, has been replaced there, and just goes. */
export function replaced(text: string, ranges: readonly TextRange[], by: string): string {
  const kept = ranges.map(([start], index) => (start < 0 ? '' : text.slice(ranges[index - 1]?.[1] ?? 0, start) + by))
  return kept.join('') + text.slice(ranges.at(-1)?.[1] ?? 0)
}
