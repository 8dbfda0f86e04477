import { randomUUID } from 'node:crypto'
import type { Context, Session } from '#core'
import { openaiChat } from '#formats'
import { type RetrieveInput, retrieve } from '#tools'
import { agentOn, played } from './storage-agent.js'
import { median, type Table, timed } from './storage-figures.js'

const STEPS = [1000, 10_000]
const ROUNDS = 15
const FORKS = 7

type Task = (session: Session, ctx: Context) => Promise<unknown>

function retrieving(inputFor: (session: Session) => RetrieveInput): Task {
  return (session, ctx) =>
    retrieve(session, inputFor(session), { counter: ctx.tokenMeter.counter(session.state), tokens: 4000 })
}

function checkpointRef({ state }: Session): string | undefined {
  return state.nodes.flatMap(({ message }) => (message.role === 'user' && message.checkpoint?.ref) || []).at(-1)
}

const LAST_CHECKPOINT = retrieving((session) => ({ ref: checkpointRef(session) }))

const TASKS: Record<string, Task> = {
  'A page of the last checkpoint': LAST_CHECKPOINT,
  'A look-up of a call id': retrieving(() => ({ ref: 'call_500' })),
  'A page of a search that has hits': retrieving(() => ({ pattern: 'npm test' })),
  'An undo': (session) => session.undo(),
}

export async function reading(url: string): Promise<Table> {
  const db = { url, schema: 'reading' }
  const ctx = await agentOn(db)
  for (const steps of STEPS) {
    for (const kind of ['imported', 'stepped']) {
      const session = await ctx.sessions.open(`${kind}-${steps}`)
      await session.import({ format: 'foldback', events: await played(steps), warnings: [] })
      await ctx.compaction.compactNow(session)
      if (kind === 'stepped') await session.prepare(openaiChat)
    }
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

  const imported = async (steps: number) => `imported-${steps}`
  /** A session has one first retrieval, so each round takes a fork, which has its source's outline. */
  const stepped = async (steps: number) => (await ctx.sessions.fork(`stepped-${steps}`, randomUUID())).id

  /** The medians at each length, and their ratio. */
  async function cell(task: Task, isCold: boolean, rounds = ROUNDS, idOf = imported): Promise<string> {
    const times = STEPS.map((): number[] => [])
    for (let round = 0; round < rounds; round++) {
      for (const [at, steps] of STEPS.entries()) times[at]?.push(await time(task, await idOf(steps), isCold))
    }
    const [short = 0, long = 0] = times.map(median)
    return `${(long / short).toFixed(2)} (${long.toFixed(0)} ms)`
  }

  const firsts = [
    ['The first retrieval with no outline', await cell(LAST_CHECKPOINT, false, 1), ''],
    ['The first retrieval after a step', '', await cell(LAST_CHECKPOINT, true, FORKS, stepped)],
  ]
  const rows: string[][] = []
  for (const [what, task] of Object.entries(TASKS)) rows.push([what, await cell(task, false), await cell(task, true)])
  await ctx.dispose()
  const titles = ['At 10,000 steps over 1,000', 'In a worker that has the session', 'In a new context, with opening it']
  return { titles, rows: [...rows, ...firsts] }
}
