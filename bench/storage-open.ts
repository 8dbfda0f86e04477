import { randomUUID } from 'node:crypto'
import { type Context, messageEvent, type NewEvent, stamp, userMessage } from '#core'
import { history, prose } from '../packages/core/src/conformance/history.js'
import { type Cost, contextOn, figures, inNewProcess, median, type Table, whole } from './storage-figures.js'

const ROUNDS = 7
const CYCLE = 250
const CYCLES_PER_BATCH = 20
const [SHORT, LONG] = [10_000, 1_000_000]

const MESSAGES = history()
  .user('Go on.')
  .reads(123, 48)
  .messages.map((message) => messageEvent(message))

/** {@link CYCLE} events from `first` on: messages, then a compaction of the whole surface. No row holds two. */
function cycle(first: number): NewEvent[] {
  const id = `compaction-${first}`
  const span = { start: Math.max(0, first - 2), end: first + MESSAGES.length - 1 }
  return [
    ...MESSAGES,
    { type: 'compaction/start', data: { id, trigger: 'pressure', owner: 'bench' } },
    messageEvent(userMessage(prose(200), 'checkpoint'), { op: 'replace', ...span }),
    { type: 'compaction/end', data: { id, outcome: 'committed', code: 'summarized', reason: 'it was due' } },
  ]
}

async function extend(ctx: Context, id: string, first: number, events: readonly NewEvent[]): Promise<void> {
  const log = await ctx.log.open(id)
  const outcome = await log.append({ id: randomUUID(), events: stamp(events, first - 1, Date.now()), leaseMs: 0 })
  if (outcome !== 'appended') throw new Error(`session ${id} does not end before ${first}`)
}

function costOf(url: string, length: number, task: 'open' | 'step'): Promise<Cost> {
  return inNewProcess({ url, schema: 'opening' }, String(length), task)
}

/** Returns what it cost to open the session with no snapshot. */
async function build(ctx: Context, url: string, length: number): Promise<Cost> {
  const id = String(length)
  for (let first = 0; first < length; first += CYCLE * CYCLES_PER_BATCH) {
    const cycles = Array.from({ length: CYCLES_PER_BATCH }, (_, index) => cycle(first + index * CYCLE))
    await extend(ctx, id, first, cycles.flat())
  }
  const rebuilt = await costOf(url, length, 'open')
  // These come after the snapshot, which leaves it about as stale as one gets.
  await extend(ctx, id, length, MESSAGES.slice(0, 201))
  return rebuilt
}

export async function opening(url: string): Promise<Table> {
  const ctx = await contextOn({ url, schema: 'opening' })
  await build(ctx, url, SHORT)
  const rebuilt = await build(ctx, url, LONG)
  await ctx.dispose()
  const rounds: Record<'short' | 'long', Cost>[] = []
  while (rounds.length < ROUNDS) {
    const [short, long] = [await costOf(url, SHORT, 'step'), await costOf(url, LONG, 'step')]
    if (short.nodes !== long.nodes) throw new Error('the surfaces differ')
    rounds.push({ short, long })
  }
  const ratio = median(rounds.map(({ short, long }) => long.ms / short.ms))
  const mb = Math.max(...rounds.map(({ long }) => long.mb))
  return figures(
    ['Open and first step at 1,000,000 events over 10,000', ratio.toFixed(2)],
    ['Peak memory of that process', `${whole(mb)} MB`],
    ['Open at 1,000,000 events with no snapshot', `${(rebuilt.ms / 1000).toFixed(1)} s, ${whole(rebuilt.mb)} MB`],
  )
}
