import { isDeepStrictEqual } from 'node:util'
import type { Abortable } from '../base/waiting.js'
import type { Journal } from '../log/journal.js'
import { hasCode } from '../model/errors.js'
import { type EventData, isEvent, type NewEvent } from '../model/events.js'
import { dryRun } from '../surface/fold.js'
import type { SessionState } from '../surface/state.js'
import { originsInSpan } from './change.js'
import { isOwnerAlive } from './owner.js'

export type Ending = Omit<EventData<'compaction/end'>, 'id'>
type LoggedSummary = EventData<'compaction/summary'>

export const HISTORY_CHANGED: Ending = {
  outcome: 'interrupted',
  code: 'history-changed',
  reason: 'the surface was edited while the compaction was under way',
}

export function endEvent(
  id: string,
  ending: Ending,
): NewEvent & { type: 'compaction/end'; data: EventData<'compaction/end'> } {
  return { type: 'compaction/end', data: { id, ...ending } }
}

/**
 * The check on which safety rests: since the bracket opened, the surface has only been appended to,
 * and no late result has joined the span.
 */
export function canCommit(state: SessionState, { batch, covers }: Pick<LoggedSummary, 'batch' | 'covers'>): boolean {
  if (!state.bracket || state.editedAt > state.bracket.seq) return false
  try {
    dryRun(state, batch)
    const first = batch[0]
    if (covers.length === 0 || !first || !('surfaceOp' in first) || first.surfaceOp === 'append') return true
    return isDeepStrictEqual(originsInSpan(state.nodes, first.surfaceOp).covers, covers)
  } catch (error) {
    if (hasCode(error, 'invalid-event')) return false
    throw error
  }
}

/** The events that finish the open bracket from what the log holds. They need no engine and no model. */
export function finishBracket(state: SessionState): readonly NewEvent[] {
  const { bracket } = state
  if (!bracket) return []
  const { id, summary, replaced } = bracket
  if (replaced)
    return [endEvent(id, { outcome: 'committed', code: 'recovered', reason: 'its replacement had already landed' })]
  if (summary) return canCommit(state, summary) ? summary.batch : [endEvent(id, HISTORY_CHANGED)]
  return [
    endEvent(id, { outcome: 'interrupted', code: 'orphaned', reason: 'its owner stopped before it had a summary' }),
  ]
}

export interface RecoverOptions extends Abortable {
  /** Also finishes a bracket whose owner is alive. That is safe: the owner's next write is refused. */
  force?: boolean | undefined
  /**
   * Finds out whether the owner of a running lease is alive: at once if it was a process on this machine that has
   * ended, and otherwise by watching the lease until it is renewed or runs out.
   */
  wait?: boolean | undefined
}

export interface Recovery {
  readonly session: string
  readonly tenant?: string | undefined
  readonly compaction: string
  readonly owner: string
  /** `live` means that it was left alone, and `unreadable` that its log is broken or from a later version. */
  readonly outcome: Ending['outcome'] | 'live' | 'unreadable'
  readonly reason: string
}

/** Finishes the open bracket if it is an orphan. Undefined if there is none, or another worker got there first. */
export async function recover(
  session: string,
  journal: Journal,
  options: RecoverOptions & { leaseMs: number },
): Promise<Recovery | undefined> {
  const { bracket } = await journal.refresh(options)
  if (!bracket) return undefined
  const found = { session, compaction: bracket.id, owner: bracket.owner }
  if (!options.force && (await isOwnerAlive(journal.log, bracket, options)))
    return {
      ...found,
      outcome: 'live',
      reason: options.wait ? 'its owner has renewed its lease' : 'its lease is running',
    }
  const events = await journal.transact(
    (state) => (state.bracket?.id === bracket.id ? finishBracket(state) : []),
    options,
  )
  const end = events.at(-1)
  return end && isEvent(end, 'compaction/end')
    ? { ...found, outcome: end.data.outcome, reason: end.data.reason }
    : undefined
}
