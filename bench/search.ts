// Times retrieve_context's search over 10 million tokens that have left the surface.
// Usage: npm run bench:search [-- DB...], where DB is "memory", a folder or a Postgres URL.
import { randomUUID } from 'node:crypto'
import { type Context, type Session, textOf, userMessage } from '#core'
import { createFoldback } from '#foldback'
import { keepLastToolSteps, RetrieveContext } from '#tools'
import { history, prose } from '../packages/core/src/conformance/history.js'

const TOKENS = 10_000_000
const STEPS_PER_CHECKPOINT = 100
const WORDS_PER_RESULT = 1000
const RUNS = 5
const TARGET_MS = 1000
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

async function fill(ctx: Context, session: Session): Promise<number> {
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
  return tokens
}

function median(values: number[]): number {
  return values.sort((a, b) => a - b)[Math.floor(values.length / 2)] ?? 0
}

/** In milliseconds. On a busy machine, this process's processor time says more than the clock. */
async function timed(ctx: Context, session: Session, pattern: string): Promise<{ clock: number; cpu: number }> {
  const call = { type: 'tool-call', id: 'b', name: 'retrieve_context', arguments: JSON.stringify({ pattern }) } as const
  const clock: number[] = []
  const cpu: number[] = []
  for (let run = 0; run < RUNS; run++) {
    const [start, used] = [performance.now(), process.cpuUsage()]
    const result = await ctx.tools.run(session, call)
    const { user, system } = process.cpuUsage(used)
    clock.push(performance.now() - start)
    cpu.push((user + system) / 1000)
    if (!textOf(result).includes(NEEDLE)) throw new Error(`${pattern} did not find the last result`)
  }
  return { clock: median(clock), cpu: median(cpu) }
}

for (const db of process.argv.length > 2 ? process.argv.slice(2) : ['memory']) {
  const ctx = await createFoldback({ db })
  await ctx.plugin(RetrieveContext)
  const session = await ctx.sessions.open(`bench-search-${randomUUID()}`, { model: 'gpt-4o' })
  try {
    const tokens = await fill(ctx, session)
    console.log(`${db.includes('://') ? 'Postgres server' : db}: ${tokens} tokens in ${session.state.head + 1} events`)
    for (const pattern of PATTERNS) {
      const { clock, cpu } = await timed(ctx, session, pattern)
      const figures = `${clock.toFixed(0).padStart(7)} ms ${cpu.toFixed(0).padStart(7)} ms of CPU`
      console.log(`${figures}  ${pattern}${clock < TARGET_MS ? '' : '  (over the target)'}`)
    }
  } finally {
    await ctx.sessions.delete(session.id)
    await ctx.dispose()
  }
}
