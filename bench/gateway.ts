// npm run bench:gateway [-- latency streams] [--minutes N] [--turns N]: the built `foldback serve`, with its log on a temporary
// Postgres cluster of default settings.
import { availableParallelism, loadavg } from 'node:os'
import { parseArgs } from 'node:util'
import { Cluster, noCluster } from '../e2e/support/postgres-cluster.js'
import { latency } from './gateway-latency.js'
import { stopAll } from './gateway-processes.js'
import { streams } from './gateway-streams.js'
import type { Figure } from './storage-figures.js'

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { minutes: { type: 'string', default: '10' }, turns: { type: 'string', default: '8' } },
})
const BENCHMARKS: Record<string, (db: string) => Promise<Figure[]>> = {
  latency,
  streams: (db) => streams(db, Number(values.minutes), Number(values.turns)),
}
const names = positionals.length > 0 ? positionals : Object.keys(BENCHMARKS)
if (!names.every((name) => Object.hasOwn(BENCHMARKS, name)))
  throw new Error(`name any of ${Object.keys(BENCHMARKS).join(', ')}`)
if (noCluster) throw new Error(noCluster)

const cluster = await Cluster.create()
try {
  console.log('| Figure | Measured | Target |\n|---|---|---|')
  for (const name of names) {
    for (const { what, value, target } of await BENCHMARKS[name](cluster.url).finally(stopAll))
      console.log(`| ${what} | ${value} | ${target ? `${target.text}: ${target.met ? 'met' : 'missed'}` : ''} |`)
  }
  console.log(`\nNode ${process.version}, ${availableParallelism()} cores, load ${loadavg()[0]?.toFixed(1)}`)
} finally {
  await cluster.destroy()
}
