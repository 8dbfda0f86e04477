import { kindOf } from '../model/errors.js'
import { CUT_OFF, type NewEvent } from '../model/events.js'
import { checkLimits } from '../model/limits.js'
import type { Codec } from '../seams/codec.js'
import { isRedactedSince } from '../surface/state.js'
import type { Session } from './session.js'

/** How long the log gets to take what a cancelled call had received. */
const LAST_WRITE_MS = 5000

/** Chunks as they may be stored. Those that answer a request from before a redaction may not be at all. */
export function logChunks(
  session: Session,
  { codec, basis }: { readonly codec: Codec; readonly basis: number },
  chunks: readonly unknown[],
  { followedBy = [], signal }: { followedBy?: readonly NewEvent[]; signal?: AbortSignal } = {},
): Promise<unknown> {
  const events = chunks.map((chunk): NewEvent => {
    const data = { format: codec.name, chunk: codec.redact?.(chunk) ?? chunk }
    checkLimits(data, 'a chunk of the reply')
    return { type: 'assistant/chunk', data }
  })
  return session.transact((state) => [...(isRedactedSince(state, basis) ? [] : events), ...followedBy], { signal })
}

/**
 * Logs the last chunks of a reply that did not end. They stay off the surface, since half a call or unsigned thinking
 * would spoil the next request. So the history goes on with no rewind, whether the host keeps what it got or drops it.
 * It never fails: the caller has an error of its own to report.
 */
export async function logCutOff(...[session, request, chunks]: Parameters<typeof logChunks>): Promise<void> {
  const followedBy = [{ type: CUT_OFF, data: { basis: request.basis } }]
  try {
    await logChunks(session, request, chunks, { followedBy, signal: AbortSignal.timeout(LAST_WRITE_MS) })
  } catch (error) {
    session.observer.logger.warn({ error: kindOf(error) }, 'a reply that was cut off was not stored')
  }
}
