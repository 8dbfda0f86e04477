import { randomUUID } from 'node:crypto'
import { LRUCache } from 'lru-cache'
import { type Context, type Counter, noSuchSession, Queue, type Session, type SessionName, userMessage } from '#core'
import { scopeOf } from '../context.js'
import { keyOf } from './live-sessions.js'
import { Replay } from './replay.js'
import type { Update } from './report.js'

/** A replay holds its whole conversation, so few are kept, and only while a page asks for them. */
const WATCHED = { max: 4, ttl: 60_000, ttlAutopurge: true, updateAgeOnGet: true }
/** Usage corrects the meter as a session goes on. When it counts this text by so much otherwise, all is counted again. */
const YARDSTICK = { message: userMessage('The meter counts this sentence. '.repeat(100)), drift: 0.05 }

interface Watched {
  readonly replay: Replay
  readonly queue: Queue
  /** Tells its cursors from those of another replay or worker. */
  readonly edition: string
  readonly redactedAt: number | undefined
}

function countsAlike(a: Counter, b: Counter): boolean {
  const { message, drift } = YARDSTICK
  return a.encoding === b.encoding && Math.abs(a.message(message) / b.message(message) - 1) <= drift
}

/** Gives a page what it lacks of a session's report. A session is replayed once, and after that only its new events. */
export class LiveReports {
  readonly #ctx: Context
  readonly #watched = new LRUCache<string, Watched>(WATCHED)

  constructor(ctx: Context) {
    this.#ctx = ctx
  }

  /** Undefined if nothing has happened since `cursor`. */
  async update(name: SessionName, cursor: string | undefined, signal: AbortSignal): Promise<Update | undefined> {
    const { sessions, tokenMeter } = scopeOf(this.#ctx, name)
    const info = await sessions.info(name.id, { signal })
    if (!info) throw noSuchSession(name.id)
    const session = await sessions.get(name.id, { signal })
    const { state } = session
    let watched = this.#watched.get(keyOf(info))
    if (
      !watched ||
      watched.redactedAt !== state.redactedAt ||
      !countsAlike(watched.replay.counter, tokenMeter.counter(state))
    ) {
      const replay = new Replay(tokenMeter, session, info.parent)
      watched = { replay, queue: new Queue(), edition: randomUUID(), redactedAt: state.redactedAt }
      this.#watched.set(keyOf(info), watched)
    }
    const current = watched
    return current.queue.run(() => updateOf(current, session, cursor, signal), signal)
  }
}

async function updateOf(
  { replay, edition }: Watched,
  session: Session,
  given: string | undefined,
  signal: AbortSignal,
): Promise<Update | undefined> {
  await replay.catchUp(session, { signal })
  const { report } = replay
  const { entries, headers, frames, changes } = report
  const cursor = [edition, entries.length, headers.length, frames.length, changes.length, report.next.head].join('.')
  if (cursor === given) return undefined
  const [theirs, ...lengths] = given?.split('.') ?? []
  const continues = theirs === edition
  const from = continues ? lengths.map(Number) : []
  return {
    ...report,
    entries: entries.slice(from[0]),
    headers: headers.slice(from[1]),
    frames: frames.slice(from[2]),
    changes: changes.slice(from[3]),
    continues,
    cursor,
  }
}
