import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { Context, type EventLog } from '#core'
import { freshDb, freshFolder, noServer, skipIf } from '../../../e2e/support/postgres.js'
import { Cluster, noPooler, startPooler } from '../../../e2e/support/postgres-cluster.js'
import { describeCatalogue } from '../../core/src/conformance/catalogue.js'
import { describeLog } from '../../core/src/conformance/log.js'
import { PostgresLog, type PostgresLogOptions } from './public.js'

const cleanUps: (() => Promise<void>)[] = []
afterAll(async () => {
  for (const cleanUp of cleanUps.reverse()) await cleanUp()
})

async function behindPooler(): Promise<PostgresLogOptions> {
  const cluster = await Cluster.create({ fsync: 'off' })
  cleanUps.push(() => cluster.destroy())
  const pooler = await startPooler(cluster.url)
  cleanUps.push(pooler.destroy)
  return { url: pooler.url, pollMs: 20 }
}

const SETUPS = [
  { name: 'embedded', workers: 1, options: async () => ({ folder: freshFolder() }) },
  // It never polls, so only notifications can pass the test of following. The schema's name is a reserved word.
  {
    name: 'on a server',
    missing: noServer,
    options: async () => ({ url: await freshDb(), pollMs: 1e9, schema: 'user' }),
  },
  { name: 'through PgBouncer in transaction mode', missing: noPooler, options: behindPooler },
]

describe.each(SETUPS)('the log on Postgres', ({ name, missing, workers = 2, options }) => {
  const logs: EventLog[] = []
  skipIf(missing)
  beforeAll(async () => {
    if (missing) return
    const shared = await options()
    while (logs.length < workers) {
      const ctx = new Context()
      cleanUps.push(() => ctx.dispose())
      await ctx.plugin(PostgresLog, shared)
      logs.push(ctx.log)
    }
  })
  it('gives each of many callers at once its own answer', async () => {
    const [log] = logs as [EventLog]
    const ids = Array.from({ length: 40 }, (_, index) => `crowd-${index}`)
    const create = async (id: string) => {
      await log.catalogue?.open(id, { labels: { id } })
      return (await log.catalogue?.list({ labels: { id }, limit: 2 }))?.sessions.map((info) => info.id)
    }
    expect(await Promise.all(ids.map(create))).toEqual(ids.map((id) => [id]))
  })
  const suite = { describe, it, log: () => logs[0] as EventLog, peer: () => logs.at(-1) as EventLog }
  describeLog(name, suite)
  describeCatalogue(`its catalogue, ${name}`, suite)
})
