// Plays a folder of transcripts through Foldback and its peers, under one scorer. docs/benchmarks.md has the method.
import { writeFileSync } from 'node:fs'
import { Command, Option } from 'commander'
import { percent, type Score, totalOf, userWordsShare } from '#cli'
import { chart, type Panel, type Point } from './chart.js'
import { baselineIn, CONTENDERS, type Contender } from './contenders.js'
import { isFitted, type Recording, recordingsIn } from './recordings.js'
import { stepChecks } from './step-time.js'
import { checkLine, checksAt, type Scores } from './targets.js'

const THRESHOLDS = [0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
const SWEPT = ['Foldback', 'dsh', 'LangChain'] as const
const PARTS = ['scores', 'sweep', 'time']

const figure = (value: number): string => value.toLocaleString('en-US')
const millions = (value: number): string => `${(value / 1e6).toFixed(2)}M`

const COLUMNS: Readonly<Record<string, (score: Score) => string | number>> = {
  Cost: ({ cost }) => millions(cost),
  'Missed edits': ({ missedEdits }) => missedEdits,
  'Blind calls': ({ blindCalls }) => blindCalls,
  'Markers in calls': ({ markedRequests }) => markedRequests,
  "User's words": (score) => percent(userWordsShare(score)),
  'Over the window': ({ overWindow }) => overWindow,
  Passes: ({ passes }) => passes,
  'Summary calls': ({ summaryCalls }) => summaryCalls,
  'Wasted drafts': ({ wastedDrafts }) => wastedDrafts,
  'Re-reads': ({ rereads }) => rereads,
}

function table(titles: readonly string[], rows: readonly (readonly (string | number)[])[]): string {
  return [titles, titles.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n')
}

async function total(run: Contender, files: readonly Recording[], window: number, threshold?: number): Promise<Score> {
  const scores: Score[] = []
  for (const file of files) scores.push(await run(file, window, threshold))
  return totalOf(scores)
}

function printScores(title: string, scores: Scores): void {
  const { steps, edits, namedCalls } = scores.Foldback
  const rows = Object.entries(scores).map(([name, score]) => [
    name,
    ...Object.values(COLUMNS).map((cell) => cell(score)),
  ])
  console.log(`## ${title}: ${steps} steps, ${edits} edits, ${namedCalls} calls that use a name\n`)
  console.log(`${table(['', ...Object.keys(COLUMNS)], rows)}\n`)
}

/** Prints each group's scores, and then their sum with the checks. */
async function compare(
  contenders: Record<string, Contender>,
  groups: [string, Recording[]][],
  window: number,
): Promise<void> {
  const sum: Record<string, Score> = {}
  for (const [group, files] of groups) {
    const scores: Record<string, Score> = {}
    for (const [name, run] of Object.entries(contenders)) {
      scores[name] = await total(run, files, window)
      sum[name] = totalOf([scores[name], sum[name] ?? []].flat())
    }
    printScores(`${group}, at ${figure(window)}`, scores as Scores)
  }
  if (groups.length > 1) printScores(`All, at ${figure(window)}`, sum as Scores)
  console.log(
    `${checksAt(window, sum as Scores)
      .map(checkLine)
      .join('\n')}\n`,
  )
}

async function sweep(files: readonly Recording[], window: number): Promise<Panel> {
  const curves: Record<string, Point[]> = {}
  for (const name of SWEPT) {
    const points: Point[] = []
    for (const threshold of [...THRESHOLDS, undefined]) {
      points.push({ ...(await total(CONTENDERS[name], files, window, threshold)), isDefault: threshold === undefined })
    }
    curves[name] = points
  }
  const cells = (points: Point[]): string[] =>
    points.map(({ cost, missedEdits }) => `${millions(cost)}, ${missedEdits}`)
  const rows = Object.entries(curves).map(([name, points]) => [name, ...cells(points)])
  console.log(`## Cost and missed edits by threshold, at ${figure(window)}\n`)
  console.log(`${table(['', ...THRESHOLDS.map(String), 'default'], rows)}\n`)
  return { title: `Window of ${figure(window)}`, curves }
}

const program = new Command('npm run bench --')
  .argument('[folder]', 'a folder of transcripts (default: FOLDBACK_CORPUS)', process.env.FOLDBACK_CORPUS)
  .option('--windows <tokens...>', 'the windows to play at', ['32000', '64000', '128000'])
  .addOption(new Option('--only <parts...>', 'the parts to run').choices(PARTS).default(PARTS))
  .option('--baseline <checkout>', 'a built checkout of another version, to play as well')
  .option('--chart <file>', 'where to write the sweep as SVG')
  .parse()
const [folder] = program.processedArgs
const flags = program.opts<{ windows: string[]; only: string[]; baseline?: string; chart?: string }>()
const windows = flags.windows.map(Number)
if (!folder) program.error('give a folder of transcripts, or set FOLDBACK_CORPUS', { exitCode: 2 })
if (!windows.every((window) => Number.isInteger(window) && window > 0)) {
  program.error('--windows takes whole numbers of tokens', { exitCode: 2 })
}

const all = await recordingsIn(folder)
const groups = Object.entries({
  'Fitted on': all.filter(isFitted),
  'Held out': all.filter((file) => !isFitted(file)),
}).filter(([, files]) => files.length > 0)
const [, main] = groups[0] ?? program.error(`${folder} holds no transcripts`, { exitCode: 2 })

// First, while the heap is as small as a host's would be.
if (flags.only.includes('time')) console.log(`## The time of a step\n\n${await stepChecks(main)}\n`)
if (flags.only.includes('scores')) {
  const contenders = { ...CONTENDERS, ...(flags.baseline && { Baseline: await baselineIn(flags.baseline) }) }
  for (const window of windows) await compare(contenders, groups, window)
}
if (flags.only.includes('sweep')) {
  const panels: Panel[] = []
  for (const window of windows) panels.push(await sweep(main, window))
  if (flags.chart) writeFileSync(flags.chart, chart(panels))
}
