// How well the meter foresees the size of the next request, against the usage recorded in real transcripts.
// Usage: FOLDBACK_CORPUS=FOLDER npm run bench:calibration
import { corpusFiles, hasCorpus } from '../e2e/support/corpus.js'
import { type Prediction, replay } from './calibration-replay.js'

const FORMATS = ['claude-code', 'codex', 'pi']
/** Its harness rewrites the history at most steps, and the file does not say how. */
const SELF_EDITING = 'pi/v3-korean-dashboard.jsonl'
const TARGETS = { median: 0.001, p95: 0.01, 'too low, p99': 0.03 }

function quantile(values: readonly number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1] ?? Number.NaN
}

function spread(errors: readonly number[]): Record<keyof typeof TARGETS, number> {
  const sizes = errors.map(Math.abs)
  const shortfalls = errors.map((error) => -error)
  return { median: quantile(sizes, 0.5), p95: quantile(sizes, 0.95), 'too low, p99': quantile(shortfalls, 0.99) }
}

const errorOf = ({ predicted, actual }: Prediction): number => (predicted - actual) / actual
const ofKind = (kind: Prediction['kind']) => (all: Prediction[]) => all.filter((step) => step.kind === kind)
const grown = (all: Prediction[]) => ofKind('next')(all).filter(({ actual, previous }) => actual > previous)

/** Each gives the relative errors among one format's predictions. */
const MEASURES = {
  'The next request': (all) => ofKind('next')(all).map(errorOf),
  'The newly added tokens alone, where the request grew': (all) =>
    grown(all).map(({ predicted, actual, previous }) => (predicted - actual) / (actual - previous)),
  'The same with no usage known': (all) =>
    grown(all).map(({ estimatedGrowth, actual, previous }) => estimatedGrowth / (actual - previous) - 1),
  "The first request, of which a transcript lacks the harness's prompt and tools": (all) =>
    ofKind('first')(all).map(errorOf),
  "Left out: the request after a harness's own compaction": (all) => ofKind('rewritten')(all).map(errorOf),
} satisfies Record<string, (all: Prediction[]) => number[]>

if (!hasCorpus) throw new Error('set FOLDBACK_CORPUS to a folder of transcripts with a manifest.json')
const predictions = new Map<string, Prediction[]>(FORMATS.map((format) => [format, []]))
for (const { file, path, format } of corpusFiles(...FORMATS)) {
  const steps = await replay(path)
  if (file === SELF_EDITING) console.log(`Left out: the ${steps.length} requests of ${file}`)
  else predictions.get(format)?.push(...steps)
}

for (const [title, measure] of Object.entries(MEASURES)) {
  const rows = [...predictions].map(([format, all]) => {
    const errors = measure(all)
    const figures = Object.entries(spread(errors)).map(([name, value]) => [name, `${(100 * value).toFixed(3)}%`])
    return [format, { requests: errors.length, ...Object.fromEntries(figures) }]
  })
  console.log(`\n${title}`)
  console.table(Object.fromEntries(rows))
}

for (const [format, all] of predictions) {
  for (const [name, value] of Object.entries(spread(MEASURES['The next request'](all)))) {
    if (value <= TARGETS[name as keyof typeof TARGETS]) continue
    console.log(`${format} misses its target: ${name}`)
    process.exitCode = 1
  }
}
