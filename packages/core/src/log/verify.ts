import type { Abortable } from '../base/waiting.js'
import { hasCode } from '../model/errors.js'
import { checkEvent, checkUnderstood, type Event, isEvent, isMessageEvent } from '../model/events.js'
import { placeholderRef, refOf } from '../shorten/placeholder.js'
import { emptyState, type SessionState } from '../surface/state.js'
import { advance, type LogReader } from './replay.js'

export type Verification =
  | { readonly ok: true; readonly events: number; readonly openCompaction?: string | undefined }
  | { readonly ok: false; readonly seq: number; readonly problem: string }

/** Why an event breaks one of Foldback's promises, though the fold can apply it. */
function brokenPromise(before: SessionState, event: Event): string | undefined {
  if (isEvent(event, 'assistant/message') && event.surfaceOp === 'append') {
    const { basis = before.answeredAt } = event.data
    if (basis < before.answeredAt) return `it answers a request that event ${before.answeredAt} had already answered`
  }
  if (!isMessageEvent(event) || event.surfaceOp === 'append') return undefined
  const { bracket, editedAt } = before
  if (!bracket) return 'it changes the surface outside any compaction, so no reason is on record'
  if (!bracket.replaced && editedAt > bracket.seq) return `it commits a plan that event ${editedAt} had made void`
  const { start, origin } = event.surfaceOp
  const node = origin === undefined ? undefined : before.nodes.find(({ seq }) => seq === start)
  if (node && placeholderRef(event.data) !== refOf(node))
    return `its ref does not lead to the original, event ${origin}`
  return undefined
}

/** Replays a log from its start, with no snapshot, and names the first event that is broken. */
export async function verifyLog(log: LogReader, { signal }: Abortable = {}): Promise<Verification> {
  let state = emptyState
  const broken = (problem: string): Verification => ({ ok: false, seq: state.head + 1, problem })
  try {
    for await (const page of log.read({ signal })) {
      for (const event of page) {
        checkUnderstood(event)
        const problem = brokenPromise(state, checkEvent(event, `event ${state.head + 1}`))
        if (problem) return broken(`event ${event.seq} (${event.type}): ${problem}`)
        state = await advance(log, state, [event], { signal })
      }
    }
  } catch (error) {
    if (hasCode(error, 'invalid-event')) return broken(error.message)
    throw error
  }
  return { ok: true, events: state.head + 1, openCompaction: state.bracket?.id }
}
