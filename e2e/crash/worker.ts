// The process that gets killed. It reports each write that the log acknowledged, before it does anything else.
import { setTimeout as sleep } from 'node:timers/promises'
import { type Context, type EventLog, hasCode, lockChange, type Session, userMessage } from '#core'
import { HEADER, MAX_WAIT_MS, newSecret, seeded, startAgent, takeTurn, togglePin } from './agent.js'
import { forkSomewhere } from './forks.js'
import { Mishaps } from './mishaps.js'
import { type Boundary, digestOf, type Orders, type Report } from './reports.js'

const { log, sessions, seed, halt, fork }: Orders = JSON.parse(process.env.ORDERS ?? '')
const random = seeded(seed)
const mishaps = new Mishaps(seeded(seed + 1), report)
let halted = false

function report(line: Report): Promise<unknown> {
  return new Promise((written) => process.stdout.write(`${JSON.stringify(line)}\n`, written))
}

async function pass(boundary: Boundary): Promise<void> {
  if (halted || boundary !== halt?.at) return
  halted = true
  await report({ kind: 'halting' })
  process.kill(process.pid, halt.signal)
}

function watchAppends(eventLog: EventLog): void {
  const open = eventLog.open.bind(eventLog)
  eventLog.open = async (session, options) => {
    const opened = await open(session, options)
    const append = opened.append.bind(opened)
    opened.append = async (batch, options) => {
      const { events } = batch
      for (const { type } of events) await pass(`before ${type}` as Boundary)
      if ((await mishaps.watch(events, () => append(batch, options))) === 'conflict') return 'conflict'
      const written = { first: events[0]?.seq ?? -1, count: events.length, digest: digestOf(events) }
      await report({ kind: 'acknowledged', session, lock: lockChange(events)?.kind, ...written })
      for (const { type } of events) await pass(`after ${type}` as Boundary)
      return 'appended'
    }
    return opened
  }
}

async function leakAndRedact(ctx: Context, session: Session): Promise<void> {
  const leak = { session: session.id, secret: newSecret() }
  await session.append(userMessage(`The key is ${leak.secret}.`))
  await report({ kind: 'leaked', ...leak })
  await takeTurn(session, random)
  await ctx.sessions.redact(leak.secret, { sessions: [session.id] })
  await report({ kind: 'redacted', ...leak })
}

/** The harness may check a fork, and erase it, before its worker has opened it. */
function erased(error: unknown): void {
  if (!hasCode(error, 'not-found', 'session-deleted')) throw error
}

async function work(): Promise<void> {
  const ctx = await startAgent(log, async () => {
    await Promise.all([report({ kind: 'summarizing' }), mishaps.inSummarizer(!halt)])
    await pass('in the summarizer')
    await sleep(random() * 60)
  })
  watchAppends(ctx.log)
  const anySession = () => ctx.sessions.open(sessions[Math.floor(random() * sessions.length)] ?? '', HEADER)
  if (fork) {
    await ctx.sessions.fork(sessions[0] ?? '', fork.id, { at: fork.at, labels: { at: `${fork.at}` } })
    return void (await report({ kind: 'forked', id: fork.id }))
  }
  if (halt) {
    const session = await anySession()
    const { outcome, code } = await (halt.trigger
      ? ctx.compaction.compactIfNeeded(session, halt.trigger)
      : ctx.compaction.compactNow(session))
    await report({ kind: 'compacted', outcome, code })
    process.exit()
  }
  const makeMove = async (): Promise<void> => {
    const session = await anySession()
    const move = random()
    if (move < 0.03) await leakAndRedact(ctx, session)
    else if (move < 0.08) await forkSomewhere(ctx, session, random).then((id) => report({ kind: 'forked', id }), erased)
    else if (move < 0.22) await mishaps.abortOne(ctx, session)
    else if (move < 0.65) await takeTurn(session, random)
    else if (move < 0.82) await ctx.compaction.compactNow(session, { deadline: Date.now() + MAX_WAIT_MS })
    else if (move < 0.97) await togglePin(session)
    else await session.undo().catch((error) => hasCode(error, 'not-found', 'compaction-busy') || Promise.reject(error))
  }
  for (;;) await mishaps.despiteFullDisk(makeMove())
}

// A worker does not outlive the harness.
process.stdin.on('end', () => process.exit()).resume()
work().catch((error) => report({ kind: 'failed', error: String(error?.stack ?? error) }).then(() => process.exit(1)))
