import { LRUCache } from 'lru-cache'
import { type Context, type Counter, digest, noSuchSession, Queue, type SessionName, userMessage } from '#core'
import { scopeOf } from '../context.js'
import { keyOf } from './live-sessions.js'
import { Replay } from './replay.js'
import type { Report, Update } from './report.js'

/** A replay holds its whole conversation, so few are kept, and only while a page asks for them. */
const WATCHED = { max: 4, ttl: 60_000, ttlAutopurge: true, updateAgeOnGet: true }
const YARDSTICK = userMessage('The meter counts this sentence. '.repeat(100))
/** Usage corrects the meter as a session goes on. Once it has moved by this share, all is counted again. */
const DRIFT = 0.05

/** What a report was made from. Within one edition a log gives the same lists at every worker. */
interface Basis {
  readonly edition: string
  /** The size of the yardstick. */
  readonly scale: number
}

interface Watched extends Basis {
  readonly replay: Replay
  readonly queue: Queue
}

function basisOf(key: string, redactedAt: number | undefined, counter: Counter): Basis {
  return {
    edition: digest([key, redactedAt, counter.encoding]).slice(0, 16),
    scale: Math.round(counter.message(YARDSTICK)),
  }
}

function stillHolds({ edition, scale }: Basis, now: Basis): boolean {
  return edition === now.edition && Math.abs(scale - now.scale) <= DRIFT * now.scale
}

/** A cursor names the basis of what a page has, its head, and the lengths of its lists. */
function readCursor(cursor: string): Basis & { head: number; lengths: number[] } {
  const [edition = '', ...rest] = cursor.split('.')
  const [scale = 0, head = -1, ...lengths] = rest.map(Number)
  return { edition, scale, head, lengths }
}

function updateOf(report: Report, { edition, scale }: Basis, from?: readonly number[]): Update {
  const { entries, headers, frames, changes, next } = report
  return {
    ...report,
    entries: entries.slice(from?.[0]),
    headers: headers.slice(from?.[1]),
    frames: frames.slice(from?.[2]),
    changes: changes.slice(from?.[3]),
    continues: from !== undefined,
    cursor: [edition, scale, next.head, entries.length, headers.length, frames.length, changes.length].join('.'),
  }
}

/** Gives a page what it lacks of a session's report. A session is replayed once, and after that only its new events. */
export class LiveReports {
  readonly #ctx: Context
  readonly #watched = new LRUCache<string, Watched>(WATCHED)

  constructor(ctx: Context) {
    this.#ctx = ctx
  }

  /** Undefined if nothing has happened since `cursor`. */
  async update(name: SessionName, cursor = '', signal?: AbortSignal): Promise<Update | undefined> {
    const { sessions, tokenMeter } = scopeOf(this.#ctx, name)
    const info = await sessions.info(name.id, { signal })
    if (!info) throw noSuchSession(name.id)
    const session = await sessions.get(name.id, { signal })
    const [key, theirs] = [keyOf(info), readCursor(cursor)]
    const now = basisOf(key, session.state.redactedAt, tokenMeter.counter(session.state))
    const [known, continues] = [this.#watched.get(key), stillHolds(theirs, now)]
    if (continues && theirs.head >= session.state.head) return undefined

    const watched =
      known && stillHolds(known, now)
        ? known
        : { ...now, replay: new Replay(tokenMeter, session, info.parent), queue: new Queue() }
    this.#watched.set(key, watched)
    const { replay, queue } = watched
    return queue.run(async () => {
      await replay.catchUp(session, { signal })
      return continues ? updateOf(replay.report, theirs, theirs.lengths) : updateOf(replay.report, watched)
    }, signal)
  }
}
