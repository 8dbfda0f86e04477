import { z } from 'zod'
import type { Abortable } from '../base/waiting.js'
import { parse } from '../model/errors.js'
import { headerEvents } from '../model/events.js'
import { type DeclareTools, type Header, headerSchema, updateHeader } from '../model/header.js'
import { checkLimits, paceFor } from '../model/limits.js'
import { assistantMessageSchema, type Message, toolResultSchema, userMessageSchema } from '../model/message.js'
import { agree, continuationOf, countAgreed } from '../reconcile/agreement.js'
import type { HistoryIndex } from '../reconcile/history-index.js'
import { lineUp } from '../reconcile/host-array.js'
import type { Session } from './session.js'
import { type Synced, SyncPlanner } from './sync-planner.js'

export interface SyncOptions extends Abortable {
  /** Fields to set from here on. One that is given as `undefined` is cleared. */
  header?: Header | undefined
}

const messagesSchema = z.array(
  z.discriminatedUnion('role', [userMessageSchema, assistantMessageSchema, toolResultSchema]),
)

export interface HostSyncOptions extends SyncOptions {
  /** Set if no message is ever changed in place, so that the next sync may know them again by their identity. */
  readonly isImmutable?: boolean | undefined
  /**
   * Set if the session may be behind its log. Only an append would show that, so the sync gives up unless the array
   * plainly adds to the last one.
   */
  readonly mayBeBehind?: boolean | undefined
}

/** Makes the log agree with a host's whole history, in one atomic batch. Undefined if it gave up. */
export async function sync(
  session: Session,
  declareTools: DeclareTools,
  messages: readonly Message[],
  { header, signal, isImmutable, mayBeBehind }: HostSyncOptions,
): Promise<Synced | undefined> {
  checkLimits(header, 'the header')
  const given = header && parse(headerSchema, header, 'bad-options', `the header of session "${session.id}"`)
  const { host } = session
  const unchecked = isImmutable ? messages.slice(countAgreed(host.index, messages)) : messages
  if (mayBeBehind && unchecked.length === messages.length) return undefined
  const pace = paceFor(unchecked, signal)
  await pace()
  parse(messagesSchema, unchecked, 'bad-input', "sync takes Foldback's messages, which a codec's read() gives")
  await pace()
  let outcome: { synced: Synced; index: HistoryIndex; messages: readonly Message[] } | undefined
  await host.transact(
    async (state) => {
      outcome = undefined
      // The log lacks what was redacted or filtered, so the host's history is compared, and sent, without it too.
      const { eraser, index } = host
      const stated = given ? [declareTools({ ...updateHeader(state.header, given), ...given })] : []
      const [next = state.header] = await eraser.each(stated, { signal })
      const erased = await eraser.each(messages, { signal, isImmutable })
      const continuation = await continuationOf(index, erased, pace)
      if (mayBeBehind && !continuation) return []
      const array = continuation?.rest ?? (await lineUp(index, erased, pace))
      const planner = new SyncPlanner(session, state, continuation?.known ?? [], array, { signal })
      const { events, ...synced } = await planner.plan(headerEvents(state.header, next))
      if (!mayBeBehind || events.length > 0) outcome = { synced, index, messages: erased }
      return events
    },
    { signal },
  )
  if (outcome && isImmutable) agree(outcome.index, { ...outcome.synced, messages: outcome.messages })
  return outcome?.synced
}
