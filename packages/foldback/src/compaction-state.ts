import { z } from 'zod'
import {
  checkEvent,
  count,
  digest,
  type Event,
  FoldbackError,
  fingerprint,
  HOST_EDITED,
  isMessageEvent,
  type Message,
  messageEvent,
  type NewEvent,
  parse,
  readSealed,
  reconcile,
  revertEvent,
  type SessionState,
  withoutDropped,
} from '#core'
import { packEvent, unpackEvent } from './packed-ledger.js'

const stateSchema = z.strictObject({
  /** The core's own snapshot, which names its nodes by seq, and the key under which the core looks for it. */
  key: z.string(),
  snapshot: z.string(),
  /** The host's messages up to the last one that has left the surface. */
  past: z.strictObject({ count, digest: z.string() }),
  /** Where the originals on the surface stand in the host's array. */
  shown: z.array(z.strictObject({ origin: count, index: count, print: z.string() })),
  /** The nodes that are no message of the host's: checkpoints, shortened copies and notes. */
  written: z.array(z.unknown()),
})

/** What `compactMessages` needs to go on where it stopped. It is plain JSON: what it wrote into the result, and the ledger. */
export type CompactionState = z.infer<typeof stateSchema>

/** What a state still holds for the host's array as it is now. */
export interface Resumption {
  readonly saved?: CompactionState
  readonly events: readonly Event[]
  /** Positions in the host's array, by origin. */
  readonly indexes: ReadonlyMap<number, number>
  /** How many of the host's messages the state has taken in and still agrees with. */
  readonly held: number
  /** The origin of the first message that the host has changed since. */
  readonly edited?: number | undefined
}

const FOREIGN = 'the state is not one that compactMessages returned'
const AFRESH: Resumption = { events: [], indexes: new Map(), held: 0 }

function fingerprintOf(messages: readonly Message[]): string {
  return digest(messages.map(fingerprint)).slice(0, 16)
}

/** A state of another release or another history is of no use, and the work starts afresh. */
export function resume(state: unknown, key: string, messages: readonly Message[]): Resumption {
  if (state === undefined || state === null) return AFRESH
  const saved = parse(stateSchema, state, 'bad-options', FOREIGN)
  const { past, shown, written } = saved
  if (saved.key !== key) return AFRESH
  // The past is compared as one piece, since the state keeps only one fingerprint for all of it.
  const recent = shown.filter(({ index }) => index >= past.count)
  const { shared } = reconcile(
    [{ origin: -1, print: past.digest }, ...recent].map(({ origin, print }) => ({ origin, forms: [[print]] })),
    [messages.slice(0, past.count), ...recent.map(({ index }) => messages.slice(index, index + 1))].map((piece) => ({
      fingerprint: fingerprintOf(piece),
    })),
  )
  if (shared === 0) return AFRESH
  // An edited message is about to be taken back, so any message may stand in for it.
  const standIn = messages[0]
  if (!standIn) return AFRESH
  const originals = shown.map(({ origin, index }) => ({
    seq: origin,
    time: 0,
    ...messageEvent(messages[index] ?? standIn),
  }))
  const events = [...originals, ...written.map((event) => checkEvent(unpackEvent(event), 'the state'))]
  const seqs = new Set(events.map(({ seq }) => seq))
  if (!readSealed<{ seqs: number[] }>(saved.snapshot)?.seqs.every((seq) => seqs.has(seq)))
    throw new FoldbackError('bad-options', `${FOREIGN}: it has been changed`)
  return {
    saved,
    events,
    indexes: new Map(shown.map(({ origin, index }) => [origin, index])),
    held: past.count + shared - 1,
    edited: recent[shared - 1]?.origin,
  }
}

/**
 * Takes back the first edited message and all after it, for none of which a checkpoint stands. An "outcome unknown"
 * goes too if its real result is among the `fresh` messages.
 */
export function takeBack(
  { nodes, head }: SessionState,
  { indexes, edited = head + 1 }: Resumption,
  fresh: readonly Message[],
): NewEvent[] {
  const unedited = nodes.filter(
    ({ origin, message }) => origin < edited || !(indexes.has(origin) || message.source === 'engine'),
  )
  const held = new Set([...indexes.keys()].filter((origin) => origin < edited))
  const answered = new Set(fresh.flatMap((message) => (message.role === 'tool' ? message.callId : [])))
  const stays = withoutDropped(unedited, { held, dropped: new Set(), answered }, [])
  return stays.length < nodes.length ? [revertEvent(edited - 1, 'drop', HOST_EDITED, stays)] : []
}

/** The part of a state that ties a surface to the host's array. `events` are those of its nodes. */
export function tiesToArray(
  { nodes }: SessionState,
  events: readonly Event[],
  indexes: ReadonlyMap<number, number>,
  messages: readonly Message[],
): Pick<CompactionState, 'past' | 'shown' | 'written'> {
  const shown = nodes
    .flatMap(({ origin }) => {
      const index = indexes.get(origin)
      return index === undefined ? [] : [{ origin, index, print: fingerprintOf(messages.slice(index, index + 1)) }]
    })
    .sort((a, b) => a.index - b.index)
  const isShown = new Set(shown.map(({ index }) => index))
  const past = messages.slice(0, messages.findLastIndex((_, index) => !isShown.has(index)) + 1)
  const written = events.filter((event) => isMessageEvent(event) && !indexes.has(event.seq))
  return { past: { count: past.length, digest: fingerprintOf(past) }, shown, written: written.map(packEvent) }
}
