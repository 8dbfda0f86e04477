import { randomUUID } from 'node:crypto'
import { type Context, userMessage } from '#core'
import { query } from '../e2e/support/postgres-cluster.js'
import { contextOn, figures, median, type Table, timed, whole } from './storage-figures.js'

const ROUNDS = 9
const ORPHANS = 20

/** Copies one small session in SQL, since opening 100,000 one by one would take minutes. */
async function populate(url: string, sessions: number): Promise<Context> {
  const schema = `recovering_${sessions}`
  const ctx = await contextOn({ url, schema })
  await (await ctx.sessions.open('model')).append([userMessage('one'), userMessage('two')])
  await query(
    url,
    `insert into ${schema}.sessions (id, format, head)
       select n::text, format, head from ${schema}.sessions, generate_series(2, ${sessions}) as n;
     insert into ${schema}.events (session, first_seq, last_seq, batch, type, body)
       select n::text, first_seq, last_seq, batch, type, body from ${schema}.events, generate_series(2, ${sessions}) as n;
     analyze ${schema}.sessions, ${schema}.events`,
  )
  return ctx
}

async function timeToRecover(ctx: Context, orphans: number): Promise<number> {
  for (let id = 2; id < 2 + orphans; id++) {
    const session = await ctx.sessions.open(String(id))
    await session.append({ type: 'compaction/start', data: { id: randomUUID(), trigger: 'manual', owner: 'gone' } })
  }
  return timed(async () => {
    const reports = await ctx.sessions.recover()
    if (reports.filter(({ outcome }) => outcome === 'interrupted').length !== orphans) throw new Error('orphans remain')
  })
}

export async function recovering(url: string): Promise<Table> {
  const [few, many] = [await populate(url, 1000), await populate(url, 100_000)]
  const rounds: Record<'few' | 'many' | 'none' | 'tenfold', number>[] = []
  while (rounds.length < ROUNDS) {
    rounds.push({
      tenfold: await timeToRecover(many, 10 * ORPHANS),
      few: await timeToRecover(few, ORPHANS),
      many: await timeToRecover(many, ORPHANS),
      none: await timeToRecover(many, 0),
    })
  }
  await Promise.all([few.dispose(), many.dispose()])
  const ms = (key: keyof (typeof rounds)[number]): number => median(rounds.map((round) => round[key]))
  const ratio = median(rounds.map((round) => round.many / round.few))
  return figures(
    [
      `Recover 0, ${ORPHANS} and ${10 * ORPHANS} orphans among 100,000 sessions`,
      `${ms('none').toFixed(1)}, ${whole(ms('many'))} and ${whole(ms('tenfold'))} ms`,
    ],
    [`${ORPHANS} orphans among 100,000 sessions over ${ORPHANS} among 1,000`, ratio.toFixed(2)],
  )
}
