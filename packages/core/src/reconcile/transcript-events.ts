import { isDeepStrictEqual } from 'node:util'
import { nativeBracket } from '../compaction/native-compaction.js'
import { finishBracket } from '../compaction/recovery.js'
import { messageEvent, type NewEvent } from '../model/events.js'
import { type DeclareTools, type Header, updateHeader } from '../model/header.js'
import type { Transcript } from '../model/transcript.js'
import { dryRun } from '../surface/fold.js'
import type { SessionState } from '../surface/state.js'
import { markedUnavailable } from './handed-back.js'

/** What a session already holds of a transcript. */
export interface Held {
  /** The seqs of the transcript's first messages. */
  readonly origins: readonly number[]
  /** The ids of the harness's compactions. */
  readonly compactions: ReadonlySet<string>
  readonly declareTools: DeclareTools
}

/** The fields that a file may change above messages that are already stored. The session keeps its model and limits. */
function promptOf({ system, tools, native }: Header): Header {
  return { system, tools, native }
}

/**
 * The events that bring a state up to date with a transcript, in groups that must each land whole.
 * All of them have been folded in a dry run, so a transcript that cannot be stored fails before anything is.
 */
export function transcriptEvents(start: SessionState, { entries, format }: Transcript, held: Held): NewEvent[][] {
  const groups: NewEvent[][] = []
  const origins = new Map<number, number>()
  let { head, header } = start
  let state = start
  let folded = 0
  const add = (events: readonly NewEvent[], time: number | undefined): void => {
    if (events.length > 0) groups.push(events.map((event) => ({ ...event, time })))
    head += events.length
  }
  const setHeader = (changes: Header, time: number | undefined): void => {
    const data = updateHeader(header, { format, ...changes })
    if (!isDeepStrictEqual(data, header)) add([{ type: 'request/header', data }], time)
    header = data
  }
  // Headers among and just after the held messages may be logged already, so only their net effect counts.
  let pending: Header = {}
  const catchUp = (time?: number): void => {
    const data = updateHeader(header, pending)
    if (![data, held.declareTools(data)].some((form) => isDeepStrictEqual(form, header))) setHeader(pending, time)
    pending = {}
  }
  // Folding waits until a state is needed, since each fold copies the surface.
  const current = (): SessionState => {
    state = dryRun(state, groups.slice(folded).flat())
    folded = groups.length
    return state
  }

  if (head < 0 && entries[0]?.kind !== 'header') setHeader({}, entries[0]?.time)
  for (const [position, entry] of entries.entries()) {
    const isNew = origins.size >= held.origins.length
    if (entry.kind === 'message') {
      if (origins.size === held.origins.length) catchUp(entry.time)
      origins.set(position, held.origins[origins.size] ?? head + 1)
      if (isNew) add([messageEvent(markedUnavailable(entry.message))], entry.time)
    } else if (entry.kind === 'header') {
      if (held.origins.length === 0 || origins.size > held.origins.length) setHeader(entry.header, entry.time)
      else pending = updateHeader(pending, isNew ? entry.header : promptOf(entry.header))
    } else {
      // A compaction that had only started gets another id, so that a later import still stores it once it has finished.
      const kind = entry.torn === 'started' ? 'started' : 'native'
      const id = `${kind}-${position}-after-${[...origins.values()].at(-1) ?? 'start'}`
      const isHeld = held.compactions.has(id)
      if (!isNew || (isHeld && (entry.torn || current().bracket?.id !== id))) continue
      add(finishBracket(current()), entry.time)
      if (!isHeld) add(nativeBracket(current(), entry, origins, { id, format }), entry.time)
    }
  }
  catchUp()
  current()
  return groups
}
