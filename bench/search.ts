// npm run bench:search: times retrieve_context's search over 10 million tokens that have left the surface, in memory and
// on a temporary cluster.
import { type Context, type Session, textOf, userMessage } from '#core'
import { createFoldback } from '#foldback'
import { keepLastToolSteps } from '#tools'
import { Cluster, noCluster } from '../e2e/support/postgres-cluster.js'
import { history, prose } from '../packages/core/src/conformance/history.js'
import { median, tableHead, tableRow, timed, whole } from './storage-figures.js'

const TOKENS = 10_000_000
const STEPS_PER_CHECKPOINT = 100
const WORDS_PER_RESULT = 1000
const RUNS = 5
const NEEDLE = 'TimeoutError 504 in src/net/retry.ts: 连接超时'
/** Each matches only the last result, so that every search reads all of the log. */
const PATTERNS = [
  'timeouterror',
  'src/net/retry.ts',
  '连接超时',
  'ECONNRESET|TimeoutError',
  'Timeout\\w+ \\d+',
  '\\w+Error \\d{3}',
]

async function fill(ctx: Context, session: Session): Promise<void> {
  const counter = ctx.tokenMeter.counter(session.state)
  let tokens = 0
  await session.append(userMessage('Read everything.'))
  while (tokens < TOKENS) {
    const steps = history()
    for (let step = 0; step < STEPS_PER_CHECKPOINT; step++) {
      const path = `src/file${tokens}.ts`
      const text = prose(WORDS_PER_RESULT, `l${step}`)
      steps.calls(['read', { path }]).results(text)
      tokens += counter.text(text)
    }
    if (tokens >= TOKENS) steps.calls('test').results(NEEDLE)
    await session.append(steps.messages)
    await keepLastToolSteps(0).compactNow(session)
  }
}

/** The median, in milliseconds. */
async function searchMs(ctx: Context, session: Session, pattern: string): Promise<number> {
  const call = { type: 'tool-call', id: 'b', name: 'retrieve_context', arguments: JSON.stringify({ pattern }) } as const
  async function searchOnce(): Promise<void> {
    const result = await ctx.tools.run(session, call)
    if (!textOf(result).includes(NEEDLE)) throw new Error(`${pattern} did not find the last result`)
  }
  const times: number[] = []
  while (times.length < RUNS) times.push(await timed(searchOnce))
  return median(times)
}

if (noCluster) throw new Error(noCluster)
const cluster = await Cluster.create()
try {
  const rows = PATTERNS.map((pattern) => [`\`${pattern.replaceAll('|', '\\|')}\``])
  for (const db of ['memory', cluster.url]) {
    const ctx = await createFoldback({ db, retrieval: true })
    const session = await ctx.sessions.open('a', { model: 'gpt-4o' })
    await fill(ctx, session)
    for (const [at, pattern] of PATTERNS.entries()) rows[at]?.push(`${whole(await searchMs(ctx, session, pattern))} ms`)
    await ctx.dispose()
  }
  console.log([tableHead(['Pattern', 'In memory', 'On Postgres']), ...rows.map(tableRow)].join('\n'))
} finally {
  await cluster.destroy()
}
