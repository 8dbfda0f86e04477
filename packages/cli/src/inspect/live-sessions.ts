import { LRUCache } from 'lru-cache'
import {
  abortable,
  type Context,
  pacer,
  Queue,
  rewroteHistory,
  type SessionInfo,
  sessionKey,
  unlessFailed,
} from '#core'
import { scopeOf } from '../context.js'
import type { Listing, Totals } from './report.js'
import { Tally } from './tally.js'

const PAGE_SESSIONS = 100
const TALLIES_KEPT = 1000
/** How long a listing waits for logs to be added up. Those that take longer come with a later one. */
const WAIT_MS = 300

interface Counted {
  readonly tally: Tally
  head: number
  /** The head for which a reading has been queued. */
  wanted: number
  totals?: Totals | undefined
}

/** Lists sessions with their totals. Each log is read once, one at a time, and after that only its new events. */
export class LiveSessions {
  readonly #ctx: Context
  readonly #queue = new Queue()
  readonly #counted = new LRUCache<string, Counted>({ max: TALLIES_KEPT })

  constructor(ctx: Context) {
    this.#ctx = ctx
  }

  async list(cursor: string | undefined, signal: AbortSignal): Promise<Listing> {
    const { sessions, tenant } = this.#ctx
    const page = await sessions.page({ everyTenant: tenant === undefined, limit: PAGE_SESSIONS, cursor, signal })
    const reading = Promise.all(page.sessions.map((info) => this.#update(info)))
    await unlessFailed(abortable(reading, AbortSignal.timeout(WAIT_MS)))
    return {
      cursor: page.cursor,
      sessions: page.sessions.map((info) => {
        const { id, tenant, labels, parent, updatedAt } = info
        return { id, tenant, labels, parent, updatedAt, totals: this.#counted.get(keyOf(info))?.totals }
      }),
    }
  }

  /** A log that cannot be read leaves its session with no totals. Opening the session says why. */
  async #update(info: SessionInfo): Promise<void> {
    const counted = this.#counted.get(keyOf(info)) ?? { tally: new Tally(info.parent), head: -1, wanted: -2 }
    if (counted.wanted >= info.head) return
    counted.wanted = info.head
    this.#counted.set(keyOf(info), counted)
    await this.#queue.run(() => this.#read(info, counted)).catch(() => this.#counted.delete(keyOf(info)))
  }

  async #read(info: SessionInfo, counted: Counted): Promise<void> {
    const log = await scopeOf(this.#ctx, info).log.find(info.id)
    const [from, pace] = [counted.head + 1, pacer()]
    for await (const page of log?.read({ from, to: info.head }) ?? []) {
      // What was read before a redaction may hold its text.
      if (from > 0 && page.some(rewroteHistory)) return void this.#counted.delete(keyOf(info))
      for (const event of page) counted.tally.see(event)
      await pace()
    }
    counted.head = info.head
    counted.totals = counted.tally.totals
  }
}

/** A session that is erased and made again is another. */
export function keyOf(info: SessionInfo): string {
  return `${info.createdAt} ${sessionKey(info)}`
}
