// What the last sync established, so that the next looks only at the end of the host's array.
import type { Pace } from '../base/waiting.js'
import type { Message } from '../model/message.js'
import type { HistoryIndex } from './history-index.js'
import { type HostArray, lineUpEnd } from './host-array.js'
import type { HostHistory } from './host-messages.js'

interface Agreement {
  readonly messages: readonly Message[]
  readonly history: HostHistory
  /** The head at which the log agreed with these messages. */
  readonly head: number
}

/** An array whose start needs no look: the history of that start, and how the rest lines up. */
export interface Continuation {
  readonly known: HostHistory
  readonly rest: HostArray
}

const agreements = new WeakMap<HistoryIndex, Agreement>()

/** The messages must never change, since they are known again by their identity. */
export function agree(index: HistoryIndex, agreement: Agreement): void {
  agreements.set(index, agreement)
}

/** How many messages at the start of the array are the very objects of the last sync. */
export function countAgreed(index: HistoryIndex, messages: readonly Message[]): number {
  const last = agreements.get(index)?.messages ?? []
  let same = 0
  while (same < last.length && last[same] === messages[same]) same++
  return same
}

/** It goes on from a reply, since nothing moves past one. Undefined if the whole array has to be compared. */
export async function continuationOf(
  index: HistoryIndex,
  messages: readonly Message[],
  pace: Pace,
): Promise<Continuation | undefined> {
  const last = agreements.get(index)
  if (!last || index.revertedAt > last.head) return undefined
  const { history } = last
  for (let at = countAgreed(index, messages); at > 0; at--) {
    const [origin] = history[at]?.origins ?? []
    const opensReply = history[at]?.message.role === 'assistant' && history[at - 1]?.message.role !== 'assistant'
    if (origin === undefined || !opensReply) continue
    const rest = await lineUpEnd(index, messages.slice(at), origin, pace)
    return rest && { known: history.slice(0, at), rest }
  }
  return undefined
}
