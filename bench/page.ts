// How soon the page opens, steps and searches: on a transcript, and on its steps repeated to 20,000.
import { mkdtempSync, rmSync, statSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { loadavg, tmpdir } from 'node:os'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import type { Browser } from 'playwright-core'
import type { Context, Session } from '#core'
import { createFoldback } from '#foldback'
import { launchChromium } from '../e2e/support/browser.js'
import { readInput } from '../packages/cli/src/input.js'
import { pageHtml } from '../packages/cli/src/inspect/html.js'
import { reportOf } from '../packages/cli/src/inspect/replay.js'
import { playCue, repeatable } from '../packages/cli/src/simulate/play.js'
import { type Cue, scriptOf } from '../packages/cli/src/simulate/script.js'

const [RUNS, WINDOW] = [3, 128_000]
const [file, steps = '20000'] = process.argv.slice(2)
if (!file) throw new Error('usage: npm run bench:page -- TRANSCRIPT [STEPS]')

const input = await readInput(file, { json: true })
const { header, cues } = await scriptOf(input)
/** Copies, since the meter would know a message that it has counted before. */
const repeated = (): Cue[] =>
  Array.from({ length: Number(steps) }, (_, step) => structuredClone(cues[step % cues.length] as Cue))

const SESSIONS: Record<string, (session: Session) => Promise<unknown>> = {
  imported: (session) => session.import(input),
  async 'repeated, compacted'(session) {
    await session.setHeader({ ...header, window: WINDOW })
    for (const cue of repeated()) await playCue(session, cue)
  },
  async 'repeated, never compacted'(session) {
    await session.setHeader(header)
    await session.append(repeated().flatMap(({ arrived, reply }) => [...arrived, reply]))
  },
}

function cpuMs(): number {
  const { user, system } = process.cpuUsage()
  return (user + system) / 1000
}

const both = (clock: number, cpu: number): string => `${Math.round(clock)} (${Math.round(cpu)})`

/** Writes the file, and finds the longest pause that a gateway's other callers would have felt meanwhile. */
async function write(ctx: Context, out: string): Promise<Record<string, number | string>> {
  // A gateway has its tokenizer loaded before anyone opens the page.
  ctx.tokenMeter.counter((await ctx.sessions.get('bench')).state).text('warm')
  const now = (): number[] => [performance.now(), cpuMs()]
  const since = (then: number[]): number[] => now().map((value, index) => value - then[index])
  const start = now()
  let [last, longest] = [start, [0, 0]]
  const timer = setInterval(() => {
    longest = since(last).map((value, index) => Math.max(value, longest[index]))
    last = now()
  })
  const report = await reportOf(ctx, 'bench')
  await writeFile(out, pageHtml(report))
  clearInterval(timer)
  return {
    steps: report.totals.steps,
    passes: report.totals.compactions,
    'file, MB': Number((statSync(out).size / 1e6).toFixed(1)),
    'write, ms (CPU)': both(...(since(start) as [number, number])),
    'longest pause, ms (CPU)': both(longest[0], longest[1]),
  }
}

/** Each act, until the page has been painted after it: by the clock, and in the CPU time of the page's own thread. */
async function use(browser: Browser, out: string): Promise<[act: string, clock: number, cpu: number][]> {
  const page = await browser.newPage({ viewport: { width: 1360, height: 900 } })
  const devtools = await page.context().newCDPSession(page)
  page.setDefaultTimeout(0)
  await devtools.send('Performance.enable')
  const cpu = async (): Promise<number> =>
    1000 *
    ((await devtools.send('Performance.getMetrics')).metrics.find(({ name }) => name === 'ThreadTime')?.value ?? 0)
  const until = (selector: string) => page.waitForFunction((wanted) => document.querySelector(wanted), selector)
  const search = (query: string) =>
    page
      .locator('[type=search]')
      .fill(query)
      .then(() => until('.panel [role=status]'))
  const acts = {
    open: () => page.goto(pathToFileURL(out).href).then(() => until('.area')),
    step: () => page.keyboard.press('ArrowLeft'),
    'first search': () => search('no such text anywhere'),
    'later search': () => search('the').then(() => until('.hit')),
    'open a hit': () => page.keyboard.press('Enter').then(() => until('.row.at')),
  }
  const times = []
  for (const [name, act] of Object.entries(acts)) {
    const [before, start] = [await cpu(), performance.now()]
    await act()
    await page.evaluate('new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)))')
    times.push([name, performance.now() - start, (await cpu()) - before] as [string, number, number])
  }
  await page.close()
  return times
}

const folder = mkdtempSync(join(tmpdir(), 'foldback-bench-'))
const browser = await launchChromium()
const rows: Record<string, Record<string, number | string>> = {}
try {
  for (const [name, fill] of Object.entries(SESSIONS)) {
    const out = join(folder, 'page.html')
    const ctx = await createFoldback({ db: 'memory', ...repeatable() })
    await fill(await ctx.sessions.open('bench'))
    const figures = await write(ctx, out)
    await ctx.dispose()
    const runs = []
    for (let run = 0; run < RUNS; run++) runs.push(await use(browser, out))
    for (const [index, [act]] of (runs[0] ?? []).entries()) {
      const median = (column: 1 | 2): number =>
        runs.map((times) => times[index][column]).sort((a, b) => a - b)[RUNS >> 1]
      figures[`${act}, ms (CPU)`] = both(median(1), median(2))
    }
    for (const [what, value] of Object.entries(figures)) rows[what] = { ...rows[what], [name]: value }
  }
} finally {
  await browser.close()
  rmSync(folder, { recursive: true })
}
console.table(rows)
console.log(`The median of ${RUNS} runs, at a load of ${loadavg()[0]?.toFixed(1)}.`)
