// npm run bench:listing [-- SESSIONS]: listing one user's sessions among 1,000,000 and among 1,000, on a temporary cluster.
import { availableParallelism, loadavg } from 'node:os'
import type { Context } from '#core'
import { Cluster, noCluster, query } from '../e2e/support/postgres-cluster.js'
import { contextOn, median, tableHead, tableRow, timed, whole } from './storage-figures.js'

const [FEW, MANY] = [1000, Number(process.argv[2] ?? 1_000_000)]
const SESSIONS_A_USER = 20
const USERS_A_TENANT = 10
const ROUNDS = 300

/**
 * Written in SQL, since opening them one by one would take long. A user's sessions are spread evenly over time, so
 * that no two of them share a page. Every session also has the label that all others have.
 */
async function populate(url: string, sessions: number): Promise<Context> {
  const schema = `listing_${sessions}`
  const ctx = await contextOn({ url, schema })
  await ctx.sessions.open('first')
  await query(
    url,
    `set session_replication_role = replica; set search_path = ${schema};
     insert into catalogue
       select tenant || chr(31) || id, tenant, id, 1700000000000000 + n from generate_series(0, ${sessions - 1}) as n,
         mod(n, ${sessions / SESSIONS_A_USER}) as u, concat('t', u / ${USERS_A_TENANT}) as tenant, concat('u', u, '/', n) as id;
     insert into sessions (id, format) select session, 2 from catalogue on conflict do nothing;
     insert into labels
       select session, key, value, tenant, created from catalogue,
         lateral (values ('user', split_part(id, '/', 1)), ('app', 'chat')) as label (key, value)`,
  )
  await query(url, `vacuum analyze ${schema}.sessions, ${schema}.catalogue, ${schema}.labels`)
  return ctx
}

const scopeOf = (ctx: Context, user: number) => ctx.forTenant(`t${Math.floor(user / USERS_A_TENANT)}`).sessions

const LISTINGS: Record<string, (ctx: Context, user: number) => ReturnType<Context['sessions']['page']>> = {
  'By tenant and label': (ctx, user) => scopeOf(ctx, user).page({ labels: { user: `u${user}` } }),
  'By label, in every tenant': (ctx, user) => ctx.sessions.page({ everyTenant: true, labels: { user: `u${user}` } }),
  'By two labels, of which all have the first': (ctx, user) =>
    ctx.sessions.page({ everyTenant: true, labels: { app: 'chat', user: `u${user}` } }),
  'By tenant and prefix': (ctx, user) => scopeOf(ctx, user).page({ prefix: `u${user}/` }),
  'By prefix, in every tenant': (ctx, user) => ctx.sessions.page({ everyTenant: true, prefix: `u${user}/` }),
  "A tenant's newest": (ctx, user) => scopeOf(ctx, user).page({ limit: SESSIONS_A_USER }),
}

if (noCluster) throw new Error(noCluster)
const cluster = await Cluster.create({ fsync: 'off', max_wal_size: '4GB' })
try {
  const sides = []
  for (const size of [FEW, MANY]) sides.push({ size, ctx: await populate(cluster.url, size) })
  await query(cluster.url, 'checkpoint')
  console.log(`Node ${process.version}, ${availableParallelism()} cores, load ${loadavg()[0]?.toFixed(1)}\n`)
  console.log(tableHead(['Listing', `Among ${whole(FEW)}`, `Among ${whole(MANY)}`, 'Ratio']))
  for (const [what, list] of Object.entries(LISTINGS)) {
    const times = sides.map((): number[] => [])
    for (let round = 0; round < ROUNDS; round++) {
      for (const [side, { size, ctx }] of sides.entries()) {
        const user = Math.floor((Math.random() * size) / SESSIONS_A_USER)
        const listOne = async (): Promise<void> => {
          if ((await list(ctx, user)).sessions.length !== SESSIONS_A_USER) throw new Error(`${what}: a wrong answer`)
        }
        times[side]?.push(await timed(listOne))
      }
    }
    const [few = 0, many = 0] = times.map(median)
    console.log(tableRow([what, `${few.toFixed(1)} ms`, `${many.toFixed(1)} ms`, (many / few).toFixed(2)]))
  }
  await Promise.all(sides.map(({ ctx }) => ctx.dispose()))
} finally {
  await cluster.destroy()
}
