// npm run crash [-- --kills 1000 --seed 1 --without fence]
import { Command, InvalidArgumentError, Option } from 'commander'
import { noCluster } from '../support/postgres-cluster.js'
import { SAFEGUARDS } from './bundle.js'
import { type StormOptions, storm } from './storm.js'

const SHOWN = 5

function positive(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text)
  throw new InvalidArgumentError('It must be a whole number above 0.')
}

const command = new Command('crash')
  .option('--kills <count>', 'how many workers to kill', positive, 1000)
  .option('--minutes <count>', 'stops killing after this long', positive)
  .option('--seed <number>', 'fixes the moves and the pauses', positive, 1)
  .addOption(new Option('--without <safeguard>', 'cuts one out, to see it caught').choices(Object.keys(SAFEGUARDS)))
  .parse()
if (noCluster) command.error(noCluster)

const { minutes, ...options } = command.opts<Omit<StormOptions, 'every'> & { minutes?: number }>()
const start = performance.now()
const { problems, counts } = await storm({
  ...options,
  signal: minutes ? AbortSignal.timeout(minutes * 60_000) : undefined,
  every: { stall: 10, cut: 7, serverKill: 97, fullDisk: 23 },
})
for (const what of Object.keys(counts).sort()) console.log(`${String(counts[what]).padStart(8)} ${what}`)
console.log(`${problems.length} problems in ${Math.round((performance.now() - start) / 1000)} s`)
for (const problem of problems.slice(0, SHOWN)) console.log(problem)
process.exitCode = problems.length > 0 ? 1 : 0
