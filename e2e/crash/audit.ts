import { isDeepStrictEqual } from 'node:util'
import { type Context, type Event, isEvent, isMessageEvent, messageOf, stateAt, textOf, verifyLog } from '#core'
import { HEADER, MARK, seeded, takeTurn } from './agent.js'
import { type Acknowledgement, digestOf } from './reports.js'

export async function eventsIn(ctx: Context, id: string): Promise<Event[]> {
  const events: Event[] = []
  for await (const page of (await ctx.log.open(id)).read()) events.push(...page)
  return events
}

function* lost(events: readonly Event[], acknowledged: readonly Acknowledgement[]): Iterable<string> {
  for (const { first, count, digest } of acknowledged) {
    if (digestOf(events.slice(first, first + count)) !== digest) yield `acknowledged event ${first} is lost or changed`
  }
}

function* doubled(events: readonly Event[]): Iterable<string> {
  const seen = new Set<string>()
  for (const event of events) {
    const mark = isMessageEvent(event) && event.surfaceOp === 'append' && MARK.exec(textOf(event.data))?.[0]
    if (mark && seen.has(mark)) yield `event ${event.seq} is doubled`
    if (mark) seen.add(mark)
  }
}

/** A summary that reached the log is committed, unless the surface was edited under it. */
function* wasted(events: readonly Event[]): Iterable<string> {
  const paid = new Set(events.flatMap((event) => (isEvent(event, 'compaction/summary') ? event.data.id : [])))
  for (const event of events) {
    if (!isEvent(event, 'compaction/end') || !paid.has(event.data.id)) continue
    const { outcome, code } = event.data
    if (outcome !== 'committed' && code !== 'history-changed') yield `event ${event.seq} throws a summary away`
  }
}

/** All that is wrong with a session whose workers have gone, and whose leases have run out. */
export async function audit(ctx: Context, id: string, acknowledged: readonly Acknowledgement[]): Promise<string[]> {
  const events = await eventsIn(ctx, id)
  const own = acknowledged.filter(({ session }) => session === id)
  const problems = [...lost(events, own), ...doubled(events), ...wasted(events)]
  const log = await ctx.log.open(id)
  const verification = await verifyLog(log)
  if (!verification.ok) problems.push(`it does not verify: ${verification.problem}`)
  try {
    const session = await ctx.sessions.open(id, HEADER)
    const { state } = session
    if (state.bracket || (await log.lease())) problems.push('its lock is stuck')
    const replayed = await stateAt(log, state.head, { projections: ctx.all('projection') })
    const [cached, folded] = [state, replayed].map((each) => JSON.parse(JSON.stringify(each)))
    if (!isDeepStrictEqual(cached, folded)) problems.push('its snapshot differs from its log')
    await takeTurn(session, seeded(0))
    if (session.state.answeredAt <= state.head) problems.push('it took no further reply')
  } catch (error) {
    problems.push(`it cannot go on: ${messageOf(error)}`)
  }
  return problems.map((problem) => `session ${id}: ${problem}`)
}
