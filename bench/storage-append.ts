import { randomUUID } from 'node:crypto'
import postgres from 'postgres'
import { type Event, messageEvent, userMessage } from '#core'
import { prose } from '../packages/core/src/conformance/history.js'
import { contextOn, median, type Table, whole } from './storage-figures.js'

const ROUNDS = 21
const ROUND_MS = 200
const POOL_SIZE = 16

type Append = (seq: number) => Promise<unknown>
type Writer = (session: string) => Promise<Append>

const TEXT = prose(60)
const eventAt = (seq: number): Event => ({ seq, time: Date.now(), ...messageEvent(userMessage(TEXT)) })

/** Appends a second, by writers that each have a new session and wait for each commit. */
async function rate(writer: Writer, writers: number): Promise<number> {
  const appends = await Promise.all(Array.from({ length: writers }, () => writer(randomUUID())))
  const start = performance.now()
  let total = 0
  await Promise.all(
    appends.map(async (append) => {
      for (let seq = 0; performance.now() - start < ROUND_MS; seq++, total++) await append(seq)
    }),
  )
  return (1000 * total) / (performance.now() - start)
}

export async function appending(url: string): Promise<Table> {
  const sql = postgres(url, { max: POOL_SIZE })
  const ctx = await contextOn({ url, schema: 'appending', poolSize: POOL_SIZE })
  await sql`create table bare (session text collate "C", seq bigint, body text not null, primary key (session, seq))`
  const bare: Writer = async (id) => (seq) =>
    sql`insert into bare values (${id}, ${seq}, ${JSON.stringify(eventAt(seq))})`
  const log: Writer = async (id) => {
    const opened = await ctx.log.open(id)
    return (seq) => opened.append({ id: randomUUID(), events: [eventAt(seq)], leaseMs: 0 })
  }
  const session: Writer = async (id) => {
    const opened = await ctx.sessions.open(id)
    return () => opened.append(userMessage(TEXT))
  }

  const rows: string[][] = []
  for (const writers of [1, 16]) {
    const round = async () => ({
      log: await rate(log, writers),
      bare: await rate(bare, writers),
      session: await rate(session, writers),
    })
    const rounds: Awaited<ReturnType<typeof round>>[] = []
    await round()
    while (rounds.length < ROUNDS) rounds.push(await round())
    const over = (level: 'log' | 'session') => median(rounds.map((each) => each[level] / each.bare)).toFixed(2)
    rows.push([String(writers), whole(median(rounds.map(({ bare }) => bare))), over('log'), over('session')])
  }
  await Promise.all([ctx.dispose(), sql.end()])
  return { titles: ['Writers', 'Bare INSERTs a second', '`log.append` over that', '`session.append` over that'], rows }
}
