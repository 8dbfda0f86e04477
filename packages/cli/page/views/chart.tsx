// The tokens of each request by kind, against its limits, with the passes above and the cache below.
import type { VNode } from 'preact'
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks'
import { go } from '../address.js'
import { cacheUseAt } from '../model/cache.js'
import { figure, sum } from '../model/format.js'
import { KINDS, type Step, type Timeline } from '../model/timeline.js'
import { Link, toStep, useView } from './view.js'

const PLOT = { left: 44, top: 14, bottom: 160 }
const CACHE = { top: 168, bottom: 186 }
const HEIGHT = 204
/** Zoomed in, the chart has a step in every few pixels. Past `DENSE` steps it starts so. */
const [PIXELS_PER_STEP, DENSE] = [4, 2000]
const SHORT = new Intl.NumberFormat('en-US', { notation: 'compact' })

/** Round numbers from `least` to `most`. */
function ticks(least: number, most: number, count: number): number[] {
  const unit = 10 ** Math.floor(Math.log10(Math.max(1, (most - least) / count)))
  const size = [1, 2, 5, 10].map((factor) => factor * unit).find((each) => (most - least) / each <= count) ?? unit
  const first = Math.ceil(least / size)
  return Array.from({ length: Math.floor(most / size) - first + 1 }, (_, index) => (first + index) * size)
}

/** The steps in at most `most` groups of neighbours. */
function grouped(steps: readonly Step[], most: number): Step[][] {
  const count = Math.min(steps.length, most)
  const edge = (column: number): number => Math.floor((column * steps.length) / count)
  return Array.from({ length: count }, (_, column) => steps.slice(edge(column), edge(column + 1)))
}

function drawing(timeline: Timeline, steps: readonly Step[], width: number, x: (index: number) => number): VNode {
  // A column that stands for several steps shows the largest, so that no peak is lost.
  const groups = grouped(steps, Math.max(1, Math.floor(width - PLOT.left)))
  const columns = groups.map((group) => group.reduce((a, b) => (b.tokens > a.tokens ? b : a)))
  const largest = Math.max(1, ...columns.map(({ tokens }) => tokens))
  // A window far above every request is left out, as it would flatten them all.
  const windows = columns.map(({ header }) => header.window ?? 0).filter((window) => window < 2.5 * largest)
  const highest = 1.03 * Math.max(largest, ...windows)
  const y = (tokens: number): number => PLOT.bottom - ((PLOT.bottom - PLOT.top) * tokens) / highest
  const ends = groups.map((group) => x((group.at(-1) as Step).index + 1).toFixed(1))
  const area = (tops: readonly number[], floor: number): string =>
    `M${PLOT.left},${floor}${tops.map((top, column) => `V${top.toFixed(1)}H${ends[column]}`).join('')}V${floor}Z`
  const line = (values: readonly (number | undefined)[]): string =>
    values
      .map((value, column) => {
        if (value === undefined || value > highest) return ''
        return `${column > 0 && value === values[column - 1] ? '' : `M${ends[column - 1] ?? PLOT.left},${y(value).toFixed(1)}`}H${ends[column]}`
      })
      .join('')
  const hits = groups.map((group) => {
    const uses = group.map((step) => cacheUseAt(timeline, step))
    return sum(uses.map(({ read }) => read)) / Math.max(1, sum(uses.map(({ input }) => input)))
  })
  const marks = (isCommitted: boolean): string =>
    groups
      .filter((group) =>
        group.some(({ changes }) =>
          changes.some(
            (change) =>
              change.kind === 'pass' && (change.outcome === 'committed' && !timeline.undoOf(change)) === isCommitted,
          ),
        ),
      )
      .map(([step]) => `M${x((step as Step).index) - 4},2h8l-4,8z`)
      .join('')
  const [first, last] = [(steps[0] as Step).index + 1, Math.min(timeline.next, (steps.at(-1) as Step).index + 1)]
  return (
    <g>
      {ticks(0, highest, 5).map((tokens) => (
        <>
          <path class="grid" d={`M${PLOT.left},${y(tokens)}H${width}`} />
          <text x={PLOT.left - 6} y={y(tokens) + 4} text-anchor="end">
            {SHORT.format(tokens)}
          </text>
        </>
      ))}
      {/* Tallest first: each kind is drawn over the sum that includes it. */}
      {KINDS.map((_, kind) => (
        <path
          class={`area kind-${kind}`}
          d={area(
            columns.map(({ kinds }) => y(sum(kinds.slice(0, kind + 1)))),
            PLOT.bottom,
          )}
        />
      )).reverse()}
      <path class="limit window" d={line(columns.map(({ header }) => header.window))} />
      <path class="limit threshold" d={line(columns.map(({ header }) => timeline.thresholdOf(header)))} />
      <path class="pass void" d={marks(false)} />
      <path class="pass" d={marks(true)} />
      <text x={PLOT.left - 6} y={CACHE.bottom - 5} text-anchor="end">
        cache
      </text>
      <path
        class="missed"
        d={area(
          hits.map(() => CACHE.top),
          CACHE.bottom,
        )}
      />
      <path
        class="cached"
        d={area(
          hits.map((hit) => CACHE.bottom - Math.min(1, hit) * (CACHE.bottom - CACHE.top)),
          CACHE.bottom,
        )}
      />
      {ticks(first, last, width / 90)
        .filter((number) => x(number - 0.5) < width - 20)
        .map((number) => (
          <text x={x(number - 0.5)} y={HEIGHT - 4} text-anchor="middle">
            {figure(number)}
          </text>
        ))}
    </g>
  )
}

function Legend(): VNode {
  const { timeline, step } = useView()
  const { window } = step.header
  const isLogged = timeline.report.thresholds[window ?? 0] !== undefined
  const items = [
    ...KINDS.map((name, kind) => [`kind-${kind}`, name, step.kinds[kind]] as const),
    ['limit threshold', isLogged ? 'threshold' : 'default threshold', timeline.thresholdOf(step.header)] as const,
    ['limit window', 'window', window] as const,
  ]
  return (
    <ul class="legend">
      {items.map(
        ([swatch, name, tokens]) =>
          tokens !== undefined && (
            <li key={name}>
              <i class={swatch} />
              {name} <b>{figure(tokens)}</b>
            </li>
          ),
      )}
      <li>
        <i class="missed" />
        not from the cache
      </li>
    </ul>
  )
}

export function Chart(): VNode {
  const { timeline, step, address } = useView()
  const box = useRef<HTMLDivElement>(null)
  const [width, setWidth] = useState(0)
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry?.contentRect.width ?? 0))
    observer.observe(box.current as HTMLElement)
    return () => observer.disconnect()
  }, [])

  const all = timeline.steps.length
  const near = Math.max(8, Math.round(width / PIXELS_PER_STEP))
  const isNear = (address.zoom ?? (all > DENSE ? 'near' : 'all')) === 'near'
  const size = isNear ? Math.min(all, near) : all
  // The stretch moves by halves, so that it stays still while the cursor goes from step to step.
  const half = Math.ceil(size / 2)
  const from = Math.max(0, Math.min(all - size, (Math.round(step.index / half) - 1) * half))
  const x = (index: number): number => PLOT.left + ((width - PLOT.left) * (index - from)) / size
  const picture = useMemo(
    () => width > PLOT.left && drawing(timeline, timeline.steps.slice(from, from + size), width, x),
    [timeline, from, size, width],
  )
  function choose({ clientX }: MouseEvent): void {
    const across = (clientX - (box.current?.getBoundingClientRect().left ?? 0) - PLOT.left) / (width - PLOT.left)
    go(toStep(timeline.step(from + Math.floor(across * size)).index))
  }
  return (
    <section class="card chart">
      <div class="keys">
        <Legend />
        {width > 0 && all > near && (
          <Link to={{ zoom: isNear ? 'all' : 'near' }}>{isNear ? 'All steps' : 'Zoom in'}</Link>
        )}
      </div>
      <div ref={box}>
        {/* biome-ignore lint/a11y/useKeyWithClickEvents: the slider and the arrow keys do the same */}
        <svg width="100%" height={HEIGHT} role="img" aria-label="Tokens in each request, by kind" onClick={choose}>
          {picture}
          {picture && <path class="cursor" d={`M${x(step.index + 0.5)},${PLOT.top}V${CACHE.bottom}`} />}
        </svg>
      </div>
    </section>
  )
}
