// Time and memory of reading a transcript as it grows, and the time to write a request.
// Usage: npm run bench:readers [-- MEGABYTES...]
import { execFileSync } from 'node:child_process'
import { createReadStream, createWriteStream } from 'node:fs'
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { fileURLToPath } from 'node:url'
import { freeze } from '#core'
import { codecs, readTranscript } from '#formats'
import { history } from '../packages/core/src/conformance/history.js'
import { fileOf, SHAPES } from './readers-files.js'

const MB = 1e6
const REQUEST_STEPS = 150
const REQUEST_RUNS = 2000

/** Runs in a process of its own, since peak memory cannot be reset. */
async function readOnce(path: string): Promise<void> {
  const [before, start] = [process.memoryUsage.rss(), performance.now()]
  await readTranscript(createReadStream(path))
  console.log(JSON.stringify([performance.now() - start, process.resourceUsage().maxRSS * 1024 - before]))
}

async function measureReaders(sizes: readonly number[]): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), 'foldback-readers-'))
  const path = join(folder, 'transcript')
  const rows: Record<string, Record<string, string>> = {}
  try {
    for (const [name, shape] of Object.entries(SHAPES)) {
      for (const size of sizes) {
        await pipeline(fileOf(shape, size * MB), createWriteStream(path))
        const printed = execFileSync(process.execPath, [
          ...process.execArgv,
          fileURLToPath(import.meta.url),
          '--read',
          path,
        ])
        const [ms = 0, bytes = 0]: number[] = JSON.parse(printed.toString())
        rows[name] = { ...rows[name], [`${size} MB`]: `${ms.toFixed(0)} ms, ${(bytes / MB).toFixed(0)} MB` }
      }
    }
  } finally {
    await rm(folder, { recursive: true })
  }
  console.table(rows)
}

function medianMs(work: () => unknown): string {
  const times = Array.from({ length: REQUEST_RUNS }, () => {
    const start = performance.now()
    work()
    return performance.now() - start
  })
  return (times.sort((a, b) => a - b)[REQUEST_RUNS / 2] ?? 0).toFixed(3)
}

function measureCodecs(): void {
  const conversation = freeze({
    header: { model: 'm' },
    messages: history().user('Go.').reads(REQUEST_STEPS, 200).messages,
  })
  const rows = Object.values(codecs).map((codec) => {
    const body = codec.request(conversation)
    const times = {
      request: () => codec.request(conversation),
      read: () => codec.read(body),
      'JSON.stringify': () => JSON.stringify(body),
    }
    return [
      codec.name,
      Object.fromEntries(Object.entries(times).map(([name, work]) => [`${name}, ms`, medianMs(work)])),
    ]
  })
  console.log(`${conversation.messages.length} messages:`)
  console.table(Object.fromEntries(rows))
}

const [first, ...rest] = process.argv.slice(2)
if (first === '--read') await readOnce(rest[0] ?? '')
else {
  measureCodecs()
  await measureReaders(first ? [first, ...rest].map(Number) : [4, 40, 400])
}
