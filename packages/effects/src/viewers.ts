/** The lines of a file that a pipeline asks for. `from` is missing if they are counted from the end, or scattered. */
export interface View {
  readonly path: string
  readonly from: number | undefined
  readonly count: number
  readonly numbered: boolean
}

/** What one program does to the lines that pass through it. */
type Filter = Partial<Omit<View, 'path'>>

const scattered: Filter = { from: undefined }

function sedRange(first = '1', last = first): Filter {
  return { from: Number(first), count: last === '$' ? Infinity : Number(last) - Number(first) + 1 }
}

/** Programs that print a file's lines unchanged. A pattern matches the program with all its options. */
const VIEWERS: readonly (readonly [RegExp, (...groups: (string | undefined)[]) => Filter])[] = [
  [/^(?:cat -n|nl(?: -b ?a)?)$/, () => ({ numbered: true })],
  [/^cat$/, () => ({})],
  [/^sed -n (?:-e )?(\d+)(?:,(\d+|\$))?p$/, sedRange],
  [/^sed -n (?:-e )?(\d+),\+(\d+)p$/, (first, more) => ({ from: Number(first), count: Number(more) + 1 })],
  [/^sed -n (?:\d+(?:,\d+)?p; ?)+\d+(?:,\d+)?p$/, () => scattered],
  [/^head(?: -(?:n ?)?(\d+))?$/, (count = '10') => ({ count: Number(count) })],
  [/^tail -n ?\+(\d+)$/, (first) => ({ from: Number(first) })],
  [/^tail(?: -(?:n ?)?\d+)?$/, () => scattered],
]

/** The longest start of `words` that is a viewer with its options, and the files that follow. */
function viewerIn(words: readonly string[]): { filter: Filter; files: readonly string[] } | undefined {
  for (let length = Math.min(words.length, 4); length > 0; length--) {
    const invocation = words.slice(0, length).join(' ')
    const files = words.slice(length)
    for (const [pattern, filterOf] of VIEWERS) {
      const found = pattern.exec(invocation)
      if (found && !files.some((file) => file.startsWith('-'))) return { filter: filterOf(...found.slice(1)), files }
    }
  }
  return undefined
}

/** The view that is left once it has been piped through a filter. */
function through(view: View, filter: Filter): View {
  const skipped = (filter.from ?? 1) - 1
  const lost = view.from === undefined || ('from' in filter && filter.from === undefined)
  return {
    path: view.path,
    from: lost ? undefined : view.from + skipped,
    count: Math.min(view.count - skipped, filter.count ?? Infinity),
    numbered: view.numbered || filter.numbered === true,
  }
}

/** What a pipeline shows of each file, or undefined if it does anything but show files. */
export function viewsOf(pipeline: readonly (readonly string[])[]): View[] | undefined {
  const filters: Filter[] = []
  let paths: readonly string[] = []
  for (const [index, words] of pipeline.entries()) {
    const viewer = viewerIn(words)
    if (!viewer || viewer.files.length > 0 !== (index === 0)) return undefined
    if (index === 0) paths = viewer.files
    filters.push(viewer.filter)
  }
  const from = paths.length === 1 ? 1 : undefined
  return paths.map((path) => filters.reduce(through, { path, from, count: Infinity, numbered: false }))
}
