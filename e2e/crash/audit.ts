import { isDeepStrictEqual } from 'node:util'
import { type Context, type Event, isEvent, isMessageEvent, messageOf, stateAt, textOf, verifyLog } from '#core'
import { Pieces } from '../../packages/core/src/erase/pieces.js'
import { Recognizer } from '../../packages/core/src/erase/recognizer.js'
import { HEADER, MARK, seeded, takeTurn } from './agent.js'
import { type Acknowledgement, digestOf, type Leak } from './reports.js'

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

/** A secret is either gone from all that is `stored`, with its redaction on record, or still in its message. */
export function* halfRedacted(events: readonly Event[], stored: string, leaks: readonly Leak[]): Iterable<string> {
  const recognizers = events.flatMap((event) => (isEvent(event, 'surface/redact') && event.data.recognizer) || [])
  const [log, traces] = [JSON.stringify(events), stored.match(/[а-я]{8,}/g)?.join() ?? '']
  for (const { kind, secret } of leaks) {
    const pieces = new Pieces(secret)
    if (recognizers.some((each) => Recognizer.of(each).isOf(pieces))) {
      if (pieces.find(traces).length > 0) yield `${secret} outlived its redaction`
    } else if (kind === 'redacted') yield `the redaction of ${secret} is lost`
    else if (!log.includes(`The key is ${secret}.`)) yield `${secret} was erased with no record`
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
