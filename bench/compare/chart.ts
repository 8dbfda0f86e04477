export interface Point {
  readonly cost: number
  readonly missedEdits: number
  /** The contender's own default, which is drawn beside its curve. */
  readonly isDefault: boolean
}

export interface Panel {
  readonly title: string
  /** By contender, each in the order of its thresholds. */
  readonly curves: Readonly<Record<string, readonly Point[]>>
}

const [WIDTH, HEIGHT] = [440, 340]
const PLOT = { left: 56, right: WIDTH - 20, top: 40, bottom: HEIGHT - 48 }
const LEGEND_HEIGHT = 34
/** From the Okabe-Ito set, which readers with colour blindness can tell apart. */
const COLOURS = ['#0072b2', '#d55e00', '#009e73']

interface Axis {
  readonly ticks: readonly number[]
  place(value: number): number
}

/** An axis over the values, in round steps, drawn from the pixel `from` to the pixel `to`. */
function axis(values: readonly number[], from: number, to: number): Axis {
  const [least, most] = [Math.min(...values), Math.max(...values)]
  const rough = (most - least || 1) / 6
  const magnitude = 10 ** Math.floor(Math.log10(rough))
  const step = magnitude * ([1, 2, 5].find((factor) => factor * magnitude >= rough) ?? 10)
  const first = Math.floor(least / step)
  const steps = Math.max(1, Math.ceil(most / step) - first)
  return {
    ticks: Array.from({ length: steps + 1 }, (_, index) => (first + index) * step),
    place: (value) => Math.round(from + ((value / step - first) / steps) * (to - from)),
  }
}

function text(x: number, y: number, anchor: 'start' | 'middle' | 'end', content: string, extra = ''): string {
  return `<text x="${x}" y="${y}" text-anchor="${anchor}"${extra}>${content}</text>`
}

function dot(x: number, y: number, colour: string, isDefault: boolean): string {
  return isDefault
    ? `<circle cx="${x}" cy="${y}" r="6" fill="#fff" stroke="${colour}" stroke-width="3"/>`
    : `<circle cx="${x}" cy="${y}" r="3" fill="${colour}"/>`
}

function drawPanel({ title, curves }: Panel): string[] {
  const { left, right, top, bottom } = PLOT
  const points = Object.values(curves).flat()
  const x = axis(
    points.map(({ cost }) => cost),
    left,
    right,
  )
  const y = axis([0, ...points.map(({ missedEdits }) => missedEdits)], bottom, top)
  return [
    text(left, top - 16, 'start', title, ' font-weight="bold" font-size="14"'),
    ...y.ticks.flatMap((tick) => [
      `<path d="M${left} ${y.place(tick)}H${right}" stroke="#e3e3e3"/>`,
      text(left - 8, y.place(tick) + 4, 'end', tick.toLocaleString('en-US')),
    ]),
    ...x.ticks.map((tick) => text(x.place(tick), bottom + 18, 'middle', `${(tick / 1e6).toLocaleString('en-US')}M`)),
    text((left + right) / 2, bottom + 38, 'middle', 'cost, in input tokens'),
    text(-(top + bottom) / 2, 18, 'middle', 'missed edits', ' transform="rotate(-90)"'),
    ...Object.values(curves).flatMap((curve, index) => {
      const colour = COLOURS[index] ?? '#000'
      const placed = curve.map((point) => [x.place(point.cost), y.place(point.missedEdits), point.isDefault] as const)
      return [
        `<polyline points="${placed.flatMap(([px, py, isDefault]) => (isDefault ? [] : `${px},${py}`)).join(' ')}" fill="none" stroke="${colour}" stroke-width="2"/>`,
        ...placed.map(([px, py, isDefault]) => dot(px, py, colour, isDefault)),
      ]
    }),
  ]
}

/** Cost against missed edits, a panel for each window, as SVG. */
export function chart(panels: readonly Panel[]): string {
  const keys = [...Object.keys(panels[0]?.curves ?? {}), 'default threshold']
  const legend = keys.flatMap((name, index) => [
    dot(PLOT.left + 6 + 95 * index, HEIGHT + 14, COLOURS[index] ?? '#666', index === keys.length - 1),
    text(PLOT.left + 18 + 95 * index, HEIGHT + 18, 'start', name),
  ])
  const size = `0 0 ${WIDTH * panels.length} ${HEIGHT + LEGEND_HEIGHT}`
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="${size}" font-family="sans-serif" font-size="12" fill="#222">`,
    '<title>Cost against missed edits, as the threshold is swept. Lower and further left is better.</title>',
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...panels.flatMap((panel, index) => [`<g transform="translate(${WIDTH * index})">`, ...drawPanel(panel), '</g>']),
    ...legend,
    '</svg>\n',
  ].join('\n')
}
