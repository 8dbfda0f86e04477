// A fork starts as a copy of its parent's events, with their seqs and times. So its requests, refs, drafts and ids are
// its parent's with nothing to translate, and it needs nothing of its parent afterwards.

import { randomUUID } from 'node:crypto'
import { z } from 'zod'
import type { Abortable } from '../base/waiting.js'
import { endEvent, finishBracket } from '../compaction/recovery.js'
import { catalogueOf, type Parent } from '../log/catalogue.js'
import { freeze } from '../log/replay.js'
import { FoldbackError, noSuchSession, parse } from '../model/errors.js'
import { type Event, isEvent, type NewEvent, stamp } from '../model/events.js'
import { checkSessionId, idSchema, labelsSchema, sessionKey } from '../model/names.js'
import { asDraft, isRedactedSince, type OpenBracket, type SessionState } from '../surface/state.js'
import { erasedLabels } from './labels.js'
import { poolOf } from './pool.js'
import type { Session } from './session.js'
import type { Sessions } from './sessions.js'

const FORK_EVENT = 'session/fork'
const recordSchema = z.object({ parent: idSchema, at: z.int().min(-1) })

const optionsSchema = z.strictObject({
  /** The last event that the fork inherits. By default, the parent's last. */
  at: z.int().optional(),
  /** Set over those that it inherits. */
  labels: labelsSchema.optional(),
})

export type ForkOptions = z.input<typeof optionsSchema> & Abortable

/** The lineage that a fork's own events record, by which an export keeps it. */
export function forkedFrom(events: readonly Event[]): Parent | undefined {
  const { data } = recordSchema.safeParse(events.findLast(({ type }) => type === FORK_EVENT)?.data)
  return data && { id: data.parent, relation: 'fork', at: data.at }
}

/** The summary that the parent went on to pay for in a bracket. It was made from nothing that the fork lacks. */
async function laterSummary(parent: Session, { id }: OpenBracket, at: number, options: Abortable): Promise<NewEvent[]> {
  for await (const page of parent.log.read({ ...options, from: at + 1 })) {
    for (const event of page) {
      if (isEvent(event, 'compaction/end')) return []
      if (!isEvent(event, 'compaction/summary')) continue
      const { usage: _usage, ...summary } = asDraft(event.data)
      // Naming a draft as its source says that it has been paid for elsewhere.
      return [{ type: 'compaction/draft', data: { ...summary, draft: summary.draft ?? id } }]
    }
  }
  return []
}

/** Ends a bracket that was open, leaving the surface as it was. A summary in it stays as a draft for the next pass. */
async function closing(parent: Session, state: SessionState, options: Abortable): Promise<readonly NewEvent[]> {
  const { bracket, head } = state
  if (!bracket || bracket.replaced) return finishBracket(state)
  const end = endEvent(bracket.id, { outcome: 'interrupted', code: 'forked', reason: 'the session was forked in it' })
  return bracket.summary ? [end] : [end, ...(await laterSummary(parent, bracket, head, options))]
}

/** The copied events are as later redactions left them, and the fork must keep those texts out as its parent does. */
async function laterRedactions(
  parent: Session,
  seen: SessionState,
  then: SessionState,
  options: Abortable,
): Promise<NewEvent[]> {
  const found: NewEvent[] = []
  if (!isRedactedSince(seen, then.head) && seen.redactions?.length === then.redactions?.length) return found
  for await (const page of parent.log.read({ ...options, from: then.head + 1, to: seen.head })) {
    for (const event of page)
      if (isEvent(event, 'surface/redact')) found.push({ type: event.type, data: { ...event.data, from: parent.id } })
  }
  return found
}

export async function fork(sessions: Sessions, id: string, newId: string, given: ForkOptions): Promise<Session> {
  const { signal, ...rest } = given
  const { at: wanted, labels = {} } = parse(optionsSchema, rest, 'bad-options', `the fork of session "${id}"`)
  const key = sessionKey({ id: checkSessionId(newId), tenant: sessions.tenant })
  const catalogue = catalogueOf(poolOf(sessions).log, 'forks')
  for (;;) {
    const info = await sessions.info(id, { signal })
    if (!info) throw noSuchSession(id)
    const parent = await sessions.get(id, { signal })
    const { state: seen } = parent
    const state = wanted === undefined || wanted === seen.head ? seen : await parent.stateAt(wanted, { signal })
    const at = state.head
    const own = [
      { type: FORK_EVENT, data: { parent: id, at } },
      ...(await closing(parent, state, { signal })),
      ...(await laterRedactions(parent, seen, state, { signal })),
    ]
    const events = freeze(JSON.parse(JSON.stringify(stamp(own, at, Date.now()))))
    const added = await erasedLabels(parent.host.eraser, labels, { signal })
    const outcome = await catalogue.fork(
      key,
      { labels: { ...info.labels, ...added }, parent: { id, relation: 'fork', at } },
      { key: sessionKey(parent), createdAt: info.createdAt, head: info.head },
      { id: randomUUID(), events, leaseMs: 0 },
      { signal },
    )
    if (outcome === 'forked') return sessions.get(newId, { signal })
    if (outcome === 'taken')
      throw new FoldbackError('session-mismatch', `session "${newId}" exists, and a fork needs a new one`)
  }
}
