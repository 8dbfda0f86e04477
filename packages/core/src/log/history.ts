import { z } from 'zod'
import type { Abortable } from '../base/waiting.js'
import { parse } from '../model/errors.js'
import { type Event, isMessageEvent } from '../model/events.js'
import type { Message } from '../model/message.js'
import type { SessionState } from '../surface/state.js'
import { rewoundTo } from './branches.js'
import type { LogReader } from './replay.js'

/** How many events are read at first, and at most, in one step back. A streamed reply may be thousands of chunks. */
const FIRST_STRIDE = 128
const LONGEST_STRIDE = 4096

const pagingSchema = z.object({ limit: z.int().min(1).max(1000).default(50), cursor: z.int().min(0).optional() })

export type HistoryOptions = z.input<typeof pagingSchema> & Abortable

export interface HistoryEntry {
  /** The seq at which it arrived. No compaction changes it, and a fork that inherits the message has the same. */
  readonly id: number
  /** When it arrived, in milliseconds. */
  readonly time: number
  /** As it arrived. */
  readonly message: Message
  /** How the model sees it now. */
  readonly shown: 'whole' | 'shortened' | 'hidden'
}

export interface HistoryPage {
  /** The oldest first. */
  readonly entries: readonly HistoryEntry[]
  /** Gives the page of the messages before these. The page with the first message has none. */
  readonly cursor?: number | undefined
}

/** The events from `seq` back to the start. A rewind returned to the history as of an earlier seq, so it is a jump. */
async function* backFrom(log: LogReader, seq: number, options: Abortable): AsyncIterable<Event> {
  for (let [next, stride] = [seq, FIRST_STRIDE]; next >= 0; stride = Math.min(2 * stride, LONGEST_STRIDE)) {
    const from = Math.max(0, next - stride + 1)
    const pages = []
    for await (const page of log.read({ ...options, from, to: next })) pages.push(page)
    for (const event of pages.flat().reverse()) {
      if (event.seq > next) continue
      yield event
      next = Math.min(rewoundTo(event) ?? next, event.seq - 1)
    }
    next = Math.min(next, from - 1)
  }
}

/** The newest messages that still count, or those before a cursor. It reads only as far back as the page reaches. */
export async function readHistory(log: LogReader, state: SessionState, options: HistoryOptions): Promise<HistoryPage> {
  const { limit, cursor = state.head } = parse(pagingSchema, options, 'bad-options', 'the page of history')
  const shownAs = new Map(state.nodes.map(({ origin, seq }) => [origin, seq]))
  const entries: HistoryEntry[] = []
  for await (const event of backFrom(log, Math.min(cursor, state.head), { signal: options.signal })) {
    if (!isMessageEvent(event) || event.surfaceOp !== 'append' || event.data.source === 'engine') continue
    const { seq: id, time, data: message } = event
    if (entries.length === limit) return { entries: entries.reverse(), cursor: id }
    const shown = shownAs.has(id) ? (shownAs.get(id) === id ? 'whole' : 'shortened') : 'hidden'
    entries.push({ id, time, message, shown })
  }
  return { entries: entries.reverse() }
}
