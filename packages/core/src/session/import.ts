import { isDeepStrictEqual } from 'node:util'
import { isShallow } from '../base/json.js'
import type { Abortable } from '../base/waiting.js'
import { rewindEvent } from '../compaction/revert.js'
import type { WriteOptions } from '../log/journal.js'
import { advance, readOriginals } from '../log/replay.js'
import { FoldbackError, sessionMismatch } from '../model/errors.js'
import { type Event, isEvent, type NewEvent, stamp } from '../model/events.js'
import type { DeclareTools } from '../model/header.js'
import { checkLimits } from '../model/limits.js'
import type { Message } from '../model/message.js'
import type { LogExport, Transcript } from '../model/transcript.js'
import { fingerprint } from '../reconcile/fingerprint.js'
import { inOnePiece, reconcile } from '../reconcile/reconcile.js'
import { transcriptEvents } from '../reconcile/transcript-events.js'
import { emptyState } from '../surface/state.js'
import type { Session } from './session.js'

const EVENTS_PER_BATCH = 500

export interface ImportReport {
  /** How many events were appended. */
  readonly added: number
  /** How many messages, or exported events, the session held already. */
  readonly held: number
  /** How many messages left the surface because the transcript has since taken another turn. */
  readonly rewound: number
}

/** Appends whole groups a batch at a time. An import that is cut short goes on from there when it is run again. */
async function appendGroups(
  session: Session,
  head: number,
  groups: readonly (readonly NewEvent[])[],
  options: Abortable,
): Promise<number> {
  let added = 0
  let batch: NewEvent[] = []
  for (const [index, group] of groups.entries()) {
    batch = [...batch, ...group]
    if (batch.length < EVENTS_PER_BATCH && index < groups.length - 1) continue
    const writing: WriteOptions = { ...options, continues: index < groups.length - 1 }
    await session.transact((state) => {
      if (state.head === head + added) return batch
      throw new FoldbackError(
        'history-changed',
        `session "${session.id}" was written to during the import; import again`,
      )
    }, writing)
    added += batch.length
    batch = []
  }
  return added
}

async function compactionIds(session: Session, options: Abortable): Promise<Set<string>> {
  const ids = new Set<string>()
  for await (const page of session.log.read(options)) {
    for (const event of page) if (isEvent(event, 'compaction/start')) ids.add(event.data.id)
  }
  return ids
}

/**
 * Whether `next` is `was` with more blocks. A harness may record the result of a reply's first call before the reply's
 * second call, so a file that was imported in between held only the start of that reply.
 */
function hasGrown(was: Message, next: Message | undefined): boolean {
  if (was.role !== 'assistant' || next?.role !== 'assistant' || was.blocks.length === 0) return false
  return fingerprint(was) === fingerprint({ ...next, blocks: next.blocks.slice(0, was.blocks.length) })
}

export async function importTranscript(
  session: Session,
  transcript: Transcript,
  declareTools: DeclareTools,
  options: Abortable,
): Promise<ImportReport> {
  for (const [index, entry] of transcript.entries.entries()) {
    checkLimits(entry.kind === 'message' ? entry.message : entry, `entry ${index + 1} of the transcript`)
  }
  const before = session.state
  const stored = (await readOriginals(session.log, { ...options, to: before.head })).filter(
    ({ message }) => message.source !== 'engine',
  )
  const messages = transcript.entries.flatMap((entry) => (entry.kind === 'message' ? [entry.message] : []))
  const { relation, shared } = reconcile(
    stored.map(({ origin, message }) => inOnePiece(origin, message.role, fingerprint(message))),
    messages.map((message) => ({ fingerprint: fingerprint(message) })),
  )
  const rewind: NewEvent[] = []
  if (relation.kind !== 'extends') {
    const at = stored[shared]
    // An older copy of the file takes nothing back.
    if (!at || shared === messages.length) return { added: 0, held: shared, rewound: 0 }
    if (relation.kind !== 'diverges' && !(shared > 0 && hasGrown(at.message, messages[shared]))) {
      throw sessionMismatch(session.id, `message ${shared + 1} differs`)
    }
    const reason = 'the transcript took another turn here'
    rewind.push(await rewindEvent(session.log, before, at.origin - 1, reason, options))
  }
  const state = await advance(session.log, before, stamp(rewind, before.head, 0), options)
  const origins = stored.slice(0, shared).map(({ seq }) => seq)
  const groups = transcriptEvents(state, transcript, {
    origins,
    compactions: await compactionIds(session, options),
    declareTools,
  })
  const added = await appendGroups(session, before.head, [rewind, ...groups], options)
  return { added, held: shared, rewound: stored.length - shared }
}

/** Fails with `invalid-event` unless the events are a whole log. */
export async function checkLog(events: readonly Event[]): Promise<void> {
  await advance({ get: async () => [] }, emptyState, events)
}

/** An earlier release stored values that are too deep to compare part by part. */
function isSame(a: unknown, b: unknown): boolean {
  return isShallow(a) ? isDeepStrictEqual(a, b) : JSON.stringify(a) === JSON.stringify(b)
}

/** A batch never ends inside a bracket that goes on, or a worker could take it for an orphan. */
function byBracket(events: readonly Event[]): NewEvent[][] {
  const groups: NewEvent[][] = []
  let open = false
  for (const { seq: _, ...event } of events) {
    if (!open) groups.push([])
    groups.at(-1)?.push(event)
    open = event.type === 'compaction/start' || (open && event.type !== 'compaction/end')
  }
  return groups
}

export async function importLog(session: Session, { events }: LogExport, options: Abortable): Promise<ImportReport> {
  await checkLog(events)
  const { head } = session.state
  for await (const page of session.log.read({ ...options, to: Math.min(head, events.length - 1) })) {
    const other = page.find((event) => !isSame(event, events[event.seq]))
    if (other) throw sessionMismatch(session.id, `event ${other.seq} differs`)
  }
  const added = await appendGroups(session, head, byBracket(events.slice(head + 1)), options)
  return { added, held: events.length - added, rewound: 0 }
}
