import type { Context, Session } from '#core'
import { type RetrieveInput, retrieve } from '#tools'
import { agentOn, played } from './storage-agent.js'
import { atMost, type Figure, median, timed } from './storage-figures.js'

const STEPS = [1000, 10_000]
const WINDOW = 128_000
const ROUNDS = 15

type Task = (session: Session, ctx: Context) => Promise<unknown>

function retrieving(inputFor: (session: Session) => RetrieveInput): Task {
  return (session, ctx) =>
    retrieve(session, inputFor(session), { counter: ctx.tokenMeter.counter(session.state), tokens: 4000 })
}

function checkpointRef({ state }: Session): string | undefined {
  return state.nodes.flatMap(({ message }) => (message.role === 'user' && message.checkpoint?.ref) || []).at(-1)
}

const TASKS: Record<string, Task> = {
  'A page of the last checkpoint': retrieving((session) => ({ ref: checkpointRef(session) })),
  'A look-up of a call id': retrieving(() => ({ ref: 'call_500' })),
  'A page of a search': retrieving(() => ({ pattern: 'npm test' })),
  'An undo': (session) => session.undo(),
}

export async function reading(url: string): Promise<Figure[]> {
  const db = { url, schema: 'reading' }
  const ctx = await agentOn(db)
  for (const steps of STEPS) {
    const session = await ctx.sessions.open(String(steps))
    await session.import({ format: 'foldback', events: await played(steps, WINDOW), warnings: [] })
    await ctx.compaction.compactNow(session)
  }

  /** A new context has nothing of the session in memory, and opening it is part of the time. */
  async function time(task: Task, id: string, isCold: boolean): Promise<number> {
    const own = isCold ? await agentOn(db) : ctx
    await own.sessions.open('connected')
    const ms = await timed(async () => task(await own.sessions.get(id), own))
    if (isCold) await own.dispose()
    const session = await ctx.sessions.get(id)
    if (session.state.undoneAt >= 0) await ctx.compaction.compactNow(session)
    return ms
  }

  const figure = (what: string, [short = 0, long = 0]: number[]): Figure => ({
    what: `${what}: ten times the log over once`,
    value: `${(long / short).toFixed(2)} (${short.toFixed(0)} and ${long.toFixed(0)} ms)`,
    target: atMost(2, long / short),
  })
  const round = async (task: Task, isCold: boolean): Promise<number[]> => {
    const times = []
    for (const steps of STEPS) times.push(await time(task, String(steps), isCold))
    return times
  }
  const figures = [figure("A session's first retrieval ever", await round(Object.values(TASKS)[0] as Task, false))]
  for (const [what, task] of Object.entries(TASKS)) {
    for (const isCold of [false, true]) {
      const rounds: number[][] = []
      while (rounds.length < ROUNDS) rounds.push(await round(task, isCold))
      figures.push(
        figure(
          isCold ? `${what}, in a new context` : what,
          STEPS.map((_, at) => median(rounds.map((each) => each[at] ?? 0))),
        ),
      )
    }
  }
  await ctx.dispose()
  return figures
}
