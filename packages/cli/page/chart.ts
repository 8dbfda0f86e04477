import { figure, html, svg } from './dom.js'
import { frameName, lastFrame, report, type Select, totalOf } from './session.js'

const [WIDTH, HEIGHT] = [1200, 250]
const PLOT = { left: 64, right: WIDTH - 8, top: 16, bottom: HEIGHT - 22 }

const { frames, kinds, passes } = report
const highest = 1.04 * frames.reduce((most, frame) => Math.max(most, totalOf(frame), frame.window ?? 0), 1)
const x = (frame: number): number => PLOT.left + ((PLOT.right - PLOT.left) * frame) / frames.length
const y = (tokens: number): number => PLOT.bottom - ((PLOT.bottom - PLOT.top) * tokens) / highest

/** A line that holds each frame's value across its column. */
function stairs(values: readonly number[]): string {
  return `M${x(0)},${y(values[0] ?? 0)}${values.map((value, frame) => `V${y(value).toFixed(1)}H${x(frame + 1).toFixed(1)}`).join('')}`
}

/** Round numbers up to `most`. */
function ticks(most: number, count: number): number[] {
  const unit = 10 ** Math.floor(Math.log10(Math.max(1, most / count)))
  const step = [1, 2, 5, 10].map((factor) => factor * unit).find((size) => most / size <= count) ?? unit
  return Array.from({ length: Math.floor(most / step) + 1 }, (_, index) => index * step)
}

function limit(name: 'window' | 'threshold'): SVGElement[] {
  if (frames.every((frame) => frame[name] === undefined)) return []
  return [svg('path', { class: `limit ${name}`, d: stairs(frames.map((frame) => frame[name] ?? 0)) })]
}

function drawing(cursor: SVGElement): SVGSVGElement {
  // Tallest first: each kind is drawn over the sum that includes it.
  const areas = kinds.map((_, kind) => {
    const tops = frames.map(({ tokens }) => tokens.slice(0, kind + 1).reduce((sum, part) => sum + part, 0))
    return svg('path', { class: `kind-${kind}`, d: `${stairs(tops)}V${PLOT.bottom}H${PLOT.left}Z` })
  })
  return svg(
    'svg',
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: 'img', 'aria-label': 'Tokens in each request, by kind' },
    [
      ...ticks(highest, 5).flatMap((tokens) => [
        svg('path', { class: 'grid', d: `M${PLOT.left},${y(tokens)}H${PLOT.right}` }),
        svg('text', { x: PLOT.left - 8, y: y(tokens) + 4, 'text-anchor': 'end' }, [figure(tokens)]),
      ]),
      ...ticks(lastFrame, 12)
        .slice(1)
        .map((step) => svg('text', { x: x(step - 0.5), y: HEIGHT - 5, 'text-anchor': 'middle' }, [`${step}`])),
      ...areas.reverse(),
      ...limit('window'),
      ...limit('threshold'),
      ...passes.map(({ frame, outcome, reason }) =>
        svg('path', { class: outcome === 'committed' ? 'pass' : 'pass undone', d: `M${x(frame) - 5},2h10l-5,10z` }, [
          svg('title', {}, [`${outcome}: ${reason}`]),
        ]),
      ),
      cursor,
    ],
  )
}

function legend(frame: number): HTMLElement[] {
  const { tokens = [], window, threshold } = frames[frame] ?? {}
  const item = (swatch: string, name: string, value: number | undefined): HTMLElement[] =>
    value === undefined
      ? []
      : [html('li', {}, [html('i', { class: swatch }), `${name} `, html('b', {}, [figure(value)])])]
  return [
    ...kinds.flatMap((name, kind) => item(`kind-${kind}`, name, tokens[kind])),
    ...item('line threshold', report.thresholdLogged ? 'threshold' : 'default threshold', threshold),
    ...item('line window', 'window', window),
  ]
}

/** The chart, with a slider under it that does by keyboard what a click on it does. */
export function chart(select: Select): { element: HTMLElement; show(frame: number): void } {
  const cursor = svg('path', { class: 'cursor' })
  const picture = drawing(cursor)
  const key = html('ul', { class: 'legend' })
  const slider = html('input', { type: 'range', min: 0, max: lastFrame, 'aria-label': 'Step' })
  slider.addEventListener('input', () => select(slider.valueAsNumber))
  picture.addEventListener('click', ({ clientX }) => {
    const { left, width } = picture.getBoundingClientRect()
    const across = (((clientX - left) * WIDTH) / width - PLOT.left) / (PLOT.right - PLOT.left)
    select(Math.max(0, Math.min(lastFrame, Math.floor(across * frames.length))))
    slider.focus()
  })
  return {
    element: html('section', { class: 'chart' }, [html('h2', {}, ['Tokens in each request']), key, picture, slider]),
    show(frame) {
      cursor.setAttribute('d', `M${x(frame + 0.5)},${PLOT.top}V${PLOT.bottom}`)
      slider.valueAsNumber = frame
      slider.setAttribute('aria-valuetext', frameName(frame))
      key.replaceChildren(...legend(frame))
    },
  }
}
