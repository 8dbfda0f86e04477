import type { Message } from '../model/message.js'
import { toolCalls } from '../model/message.js'
import type { Part } from './fingerprint.js'
import { partsOf } from './fingerprint.js'
import type { HistoryIndex, KnownCheckpoint, Original } from './history-index.js'
import type { Relation } from './reconcile.js'
import { reconcile } from './reconcile.js'
/** One of the host's messages, with the origins that each of its parts was recognised as. A new part has none. */
export interface HostMessage {
  readonly message: Message
  readonly parts: readonly (Part & { readonly origins: readonly number[] })[]
}

/** How a host's array lines up with the log. */
export interface HostArray {
  readonly messages: readonly HostMessage[]
  readonly relation: Relation
  /** The ids that the log has for the calls of the shared replies, by the host's ids. */
  readonly callIds: ReadonlyMap<string, string>
}

/** The parts that are checkpoints of this log, each with its seq. */
function checkpointsAmong(parts: readonly Part[], checkpoints: readonly KnownCheckpoint[]): Map<Part, number> {
  const seqs = new Map(checkpoints.flatMap(({ fingerprints, seq }) => fingerprints.map((each) => [each, seq])))
  return new Map(
    parts.flatMap((part) => {
      const seq = seqs.get(part.fingerprint)
      return seq === undefined ? [] : [[part, seq]]
    }),
  )
}

/** These checkpoints, and the origins of all that they stand for. */
function behind(seqs: Iterable<number>, checkpoints: readonly KnownCheckpoint[]): Set<number> {
  const hidden = new Set(seqs)
  for (const { seq, shadows } of checkpoints.toReversed()) {
    if (hidden.has(seq)) for (const origin of shadows) hidden.add(origin)
  }
  return hidden
}

/** Call ids are no part of a fingerprint, so the calls of the shared replies pair up by their order. */
function callIdsOf(messages: readonly HostMessage[], originals: readonly Original[]): Map<string, string> {
  const replies = messages.filter(({ message, parts }) => message.role === 'assistant' && parts[0]?.origins.length)
  const shared = new Set(replies.flatMap(({ parts }) => parts[0]?.origins ?? []))
  const logged = originals.flatMap(({ origin, calls }) => (shared.has(origin) ? calls : []))
  return new Map(replies.flatMap(({ message }) => toolCalls(message)).map(({ id }, at) => [id, logged[at] ?? id]))
}

/** Lines up a host's array with the log. The array may be a request that Foldback once wrote, checkpoints and all. */
export function lineUp(index: HistoryIndex, array: readonly Message[]): HostArray {
  const divided = array.map((message) => ({
    message,
    parts: partsOf(message).map((part) => ({ ...part, mayMove: !part.words })),
  }))
  const fromUser = divided.flatMap(({ message, parts }) => (message.role === 'user' ? parts : []))
  const checkpoints = checkpointsAmong(fromUser, index.checkpoints)
  const hidden = behind(checkpoints.values(), index.checkpoints)
  const { relation, origins } = reconcile(
    index.originals.filter(({ origin }) => !hidden.has(origin)),
    divided.flatMap(({ parts }) => parts).filter((part) => !checkpoints.has(part)),
  )
  const originsOf = (part: Part): readonly number[] => origins.get(part) ?? [checkpoints.get(part) ?? []].flat()
  const messages = divided.map(({ message, parts }) => ({
    message,
    parts: parts.map((part) => ({ ...part, origins: originsOf(part) })),
  }))
  // A checkpoint of this log proves whose conversation it is.
  const isOurs = relation.kind === 'unrelated' && checkpoints.size > 0
  return {
    messages,
    relation: isOurs ? { ...relation, kind: 'diverges' } : relation,
    callIds: callIdsOf(messages, index.originals),
  }
}
