// What the command costs on the largest transcript, beside a process that only parses it.
import { spawnSync } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { corpusFiles } from '../e2e/support/corpus.js'

const RUNS = 5
const MAIN = fileURLToPath(new URL('../dist/cli/bin/foldback.js', import.meta.url))
const REPORT_PEAK = `data:text/javascript,import { writeSync } from 'node:fs';
  process.on('exit', () => writeSync(3, String(process.resourceUsage().maxRSS)))`
const PARSE_ONLY = 'fs.readFileSync(process.argv[1], "utf8").trim().split("\\n").map((line) => JSON.parse(line))'

const [largest] = corpusFiles().toSorted((a, b) => b.bytes - a.bytes)
if (!largest) throw new Error('set FOLDBACK_CORPUS to a folder of transcripts')

function median(values: number[]): number {
  return Math.round(values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? 0)
}

function measure(...args: string[]): { ms: number; MB: number } {
  const runs = Array.from({ length: RUNS }, () => {
    const start = performance.now()
    const { output, status } = spawnSync(process.execPath, ['--import', REPORT_PEAK, ...args], {
      stdio: ['ignore', 'ignore', 'pipe', 'pipe'],
    })
    if (status !== 0) throw new Error(String(output[2]))
    return { ms: performance.now() - start, MB: Number(output[3]) / 1024 }
  })
  return { ms: median(runs.map(({ ms }) => ms)), MB: median(runs.map(({ MB }) => MB)) }
}

console.log(`${largest.file}, ${(largest.bytes / 1e6).toFixed(1)} MB; the median of ${RUNS} runs`)
const floor = measure('-e', PARSE_ONLY, largest.path)
const compactions = ['16000', '32000', '128000'].map((window) => ({
  run: `compact --window ${window}`,
  ...measure(MAIN, 'compact', largest.path, '--window', window),
}))
console.table(
  [{ run: 'parse only', ...floor }, ...compactions].map((row) => ({
    ...row,
    'time ratio': Number((row.ms / floor.ms).toFixed(1)),
  })),
)
