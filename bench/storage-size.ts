import { randomBytes } from 'node:crypto'
import { type Session, userMessage } from '#core'
import { openaiChat } from '#formats'
import { query } from '../e2e/support/postgres-cluster.js'
import { Author, agentOn, played, work } from './storage-agent.js'
import type { Table } from './storage-figures.js'

const LONG = 20_000
const SHORT = 200

async function sizeOf(
  url: string,
  schema: string,
  what: string,
  fill: (session: Session) => Promise<unknown>,
): Promise<string[]> {
  const ctx = await agentOn({ url, schema })
  const session = await ctx.sessions.open('a')
  await fill(session)
  const messages = await session.originals()
  const transcript = Buffer.byteLength(JSON.stringify(openaiChat.export({ header: session.state.header, messages })))
  let exported = 0
  for await (const page of session.log.read()) exported += Buffer.byteLength(JSON.stringify(page))
  await ctx.dispose()
  const [{ text, disk } = {}] = await query(
    url,
    `select (select sum(octet_length(body)) from ${schema}.events) +
       coalesce((select sum(octet_length(body)) from ${schema}.snapshots), 0) as text,
     pg_total_relation_size('${schema}.events') + pg_total_relation_size('${schema}.snapshots') as disk`,
  )
  const over = (bytes: unknown): string => (Number(bytes) / transcript).toFixed(2)
  return [what, `${(transcript / 1e6).toFixed(1)} MB`, over(text), over(disk), over(exported)]
}

async function withClock(session: Session): Promise<void> {
  const author = new Author(3)
  const [rules, tools] = [
    author.words(2000),
    Array.from({ length: 20 }, (_, at) => ({ name: `tool_${at}`, description: author.words(100) })),
  ]
  const header = { model: 'gpt-5', window: 128_000, tools }
  await work(session, SHORT, (step) =>
    session.setHeader({ ...header, system: `It is ${new Date(step * 7000).toISOString()}.\n${rules}` }),
  )
}

async function withPicture(session: Session): Promise<void> {
  const picture = { type: 'media', mediaType: 'image/png', data: randomBytes(150_000).toString('base64') } as const
  for (let turn = 0; turn < 40; turn++) await session.append(userMessage([picture]))
}

async function long(session: Session): Promise<void> {
  await session.import({ format: 'foldback', events: await played(LONG), warnings: [] })
}

export async function sizes(url: string): Promise<Table> {
  const rows = [
    await sizeOf(url, 'clock', `${SHORT} steps, with a clock in a prompt of 26 KB`, withClock),
    await sizeOf(url, 'picture', 'One picture, sent 40 times', withPicture),
    await sizeOf(url, 'long', '20,000 steps', long),
  ]
  return { titles: ['Session', 'Transcript', 'Stored text over that', 'Tables on disk', 'As exported'], rows }
}
