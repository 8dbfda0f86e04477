// npm run bench:capacity [-- --workers 1,2,4 --sessions 100 --seconds 10], on a temporary cluster with default settings.
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { availableParallelism, loadavg } from 'node:os'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import { Cluster, noCluster, query } from '../e2e/support/postgres-cluster.js'
import type { Orders, Outcome } from './capacity-worker.js'
import { median, tableHead, tableRow, whole } from './storage-figures.js'

const WORKER = fileURLToPath(new URL('capacity-worker.ts', import.meta.url))
/** Linux counts a process's time in hundredths of a second. */
const MS_PER_TICK = 10

const { values } = parseArgs({
  options: {
    workers: { type: 'string', default: '1,2,4' },
    sessions: { type: 'string', default: '100' },
    seconds: { type: 'string', default: '10' },
  },
})
const [sessions, seconds] = [Number(values.sessions), Number(values.seconds)]

function cpuMsOf(pid: number): number {
  try {
    const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]?.split(' ').slice(11, 13) ?? []
    return (Number(user) + Number(system)) * MS_PER_TICK
  } catch {
    // It has ended, as has the backend that listed it.
    return 0
  }
}

/** The processor time of each of the server's processes, and the bytes of WAL, so far. */
async function serverSoFar(url: string): Promise<{ cpuMs: Map<number, number>; wal: number }> {
  const rows = await query(url, "select pid, pg_current_wal_lsn() - '0/0' as wal from pg_stat_activity")
  return { cpuMs: new Map(rows.map(({ pid }) => [pid, cpuMsOf(pid)])), wal: Number(rows[0]?.wal) }
}

async function measure(count: number, orders: Orders): Promise<string[]> {
  const execArgv = [...process.execArgv, '--expose-gc']
  const workers = Array.from({ length: count }, () => fork(WORKER, [JSON.stringify(orders)], { execArgv }))
  const exits = workers.map((worker) => once(worker, 'exit'))
  const heard = () =>
    Promise.race([
      Promise.all(workers.map(async (worker) => (await once(worker, 'message'))[0] as Outcome)),
      Promise.race(exits).then(() => Promise.reject(new Error('a worker has failed'))),
    ])
  try {
    await heard()
    const before = await serverSoFar(orders.url)
    for (const worker of workers) worker.send('go')
    const outcomes = await heard()
    const after = await serverSoFar(orders.url)
    const ms = outcomes.flatMap((outcome) => outcome.ms).sort((a, b) => a - b)
    const ours = outcomes.reduce((sum, { cpuMs }) => sum + cpuMs, 0)
    const servers = [...after.cpuMs].reduce(
      (sum, [pid, now]) => sum + Math.max(0, now - (before.cpuMs.get(pid) ?? 0)),
      0,
    )
    return [
      `${count}, ${orders.isCold ? 'cold' : 'warm'}`,
      whole(count * sessions),
      whole(ms.length / seconds),
      `${whole(median(ms))} and ${whole(ms[Math.floor(0.99 * ms.length)] ?? Number.NaN)}`,
      [ours, servers].map((cpuMs) => (cpuMs / ms.length).toFixed(1)).join(' and '),
      ((ours + servers) / 1000 / seconds).toFixed(1),
      ((after.wal - before.wal) / ms.length / 1000).toFixed(1),
      orders.isCold ? '' : whole(median(outcomes.map(({ bytesPerSession }) => bytesPerSession)) / 1000),
    ]
  } finally {
    for (const worker of workers) worker.kill()
    await Promise.all(exits)
  }
}

if (noCluster) throw new Error(noCluster)
const cluster = await Cluster.create()
try {
  console.log(`Node ${process.version}, ${availableParallelism()} cores, load ${loadavg()[0]?.toFixed(1)}\n`)
  const titles = [
    'Workers',
    'Sessions',
    'Steps a second',
    'Median and 99th percentile, ms',
    'CPU ms a step: workers and Postgres',
    'Cores in use',
    'WAL a step, KB',
    'Heap a session, KB',
  ]
  console.log(tableHead(titles))
  for (const isCold of [false, true]) {
    for (const count of values.workers.split(',').map(Number))
      console.log(tableRow(await measure(count, { url: cluster.url, sessions, isCold, seconds })))
  }
} finally {
  await cluster.destroy()
}
