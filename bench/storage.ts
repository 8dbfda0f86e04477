// npm run bench:storage [-- append calls size reading packing recover open embedded], on a temporary cluster with default settings.
import { availableParallelism, loadavg } from 'node:os'
import { Cluster, noCluster, query } from '../e2e/support/postgres-cluster.js'
import { appending } from './storage-append.js'
import { calling } from './storage-calls.js'
import { starting } from './storage-embedded.js'
import { type Table, tableHead, tableRow } from './storage-figures.js'
import { opening } from './storage-open.js'
import { packing } from './storage-packing.js'
import { reading } from './storage-reading.js'
import { recovering } from './storage-recover.js'
import { sizes } from './storage-size.js'

const BENCHMARKS: Record<string, (url: string) => Promise<Table>> = {
  append: appending,
  calls: calling,
  size: sizes,
  reading,
  packing,
  recover: recovering,
  open: opening,
  embedded: starting,
}

const asked = process.argv.slice(2)
const unknown = asked.find((name) => !Object.hasOwn(BENCHMARKS, name))
if (unknown) throw new Error(`there is no benchmark "${unknown}"; there are ${Object.keys(BENCHMARKS).join(', ')}`)
if (noCluster) throw new Error(noCluster)

const cluster = await Cluster.create()
try {
  const [server] = await query(cluster.url, 'show server_version')
  const machine = `${availableParallelism()} cores, load ${loadavg()[0]?.toFixed(1)}`
  console.log(`Node ${process.version}, Postgres ${server?.server_version}, ${machine}`)
  let last: Table | undefined
  for (const [name, run] of Object.entries(BENCHMARKS)) {
    if (asked.length > 0 && !asked.includes(name)) continue
    const table = await run(cluster.url)
    if (String(table.titles) !== String(last?.titles)) console.log(`\n${tableHead(table.titles)}`)
    for (const row of table.rows) console.log(tableRow(row))
    last = table
  }
} finally {
  await cluster.destroy()
}
