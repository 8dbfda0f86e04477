import type { Abortable } from '../base/waiting.js'
import { type LogReader, readOriginals, stateAt } from '../log/replay.js'
import { FoldbackError } from '../model/errors.js'
import { type EventOf, isEvent, isMessageEvent, type NewEventOf } from '../model/events.js'
import type { Node } from '../model/pairing.js'
import type { SessionState } from '../surface/state.js'
import { nodeOf, SurfaceEditor, surfaceOf } from '../surface/surface.js'

export const HOST_EDITED = 'the host has changed its history from here'

type Start = EventOf<'compaction/start'>

interface InForce {
  /** The start of the last committed compaction that the surface still shows. */
  readonly last: Start | undefined
  /** Results that were shortened before they were first sent, by origin. The model never saw more of them. */
  readonly shortenedOnArrival: Map<number, Node>
}

async function readInForce(log: LogReader, to: number, { signal }: Abortable): Promise<InForce> {
  // After each seq in this list, `last` was the newest compaction in force. A revert restores the one of its target.
  const changes: { seq: number; last: Start | undefined }[] = []
  const lastAt = (at: number): Start | undefined => changes.findLast(({ seq }) => seq <= at)?.last
  const shortenedOnArrival = new Map<number, Node>()
  let start: Start | undefined
  for await (const page of log.read({ to, signal })) {
    for (const event of page) {
      const onArrival = start?.data.trigger === 'arrival'
      if (isEvent(event, 'compaction/start')) start = event
      else if (isEvent(event, 'compaction/end')) {
        if (start && !onArrival && event.data.outcome === 'committed') changes.push({ seq: event.seq, last: start })
        start = undefined
      } else if (isEvent(event, 'surface/revert')) {
        const { to, later, surface } = event.data
        const keptCompaction = later === 'drop' && surface.some((seq) => seq > to)
        if (!keptCompaction) changes.push({ seq: event.seq, last: lastAt(to) })
      } else if (onArrival && isMessageEvent(event) && event.surfaceOp !== 'append') {
        const copy = nodeOf(event)
        shortenedOnArrival.set(copy.origin, copy)
      }
    }
  }
  return { last: lastAt(to), shortenedOnArrival }
}

export function revertEvent(
  to: number,
  later: 'keep' | 'drop',
  reason: string,
  nodes: readonly Node[],
): NewEventOf<'surface/revert'> {
  return { type: 'surface/revert', data: { to, later, reason, surface: nodes.map(({ seq }) => seq) } }
}

/** Restores the surface from before the last compaction that still stands, and keeps the messages since. */
export async function undoEvent(
  log: LogReader,
  state: SessionState,
  options: Abortable,
): Promise<NewEventOf<'surface/revert'>> {
  const { last: start, shortenedOnArrival } = await readInForce(log, state.head, options)
  if (!start) throw new FoldbackError('not-found', 'there is no compaction to undo')
  const to = start.seq - 1
  const originals = await readOriginals(log, { ...options, to: state.head })
  // A later rewind may have taken back some of that surface's messages, and those must not return.
  const held = new Set(originals.map(({ origin }) => origin))
  const { nodes } = await stateAt(log, to, options)
  const surface = new SurfaceEditor(
    surfaceOf(nodes.filter(({ origin, message }) => held.has(origin) || message.source === 'checkpoint')),
  )
  for (const node of originals) if (node.seq > to) surface.append(shortenedOnArrival.get(node.origin) ?? node)
  return revertEvent(to, 'keep', `undo of compaction ${start.data.id}`, surface.nodes)
}

/**
 * The checkpoints after the seq `to`, if all were made only from what came up to there. Undefined if one was not, or if
 * an undo has come since: the surface must then be folded again.
 */
async function laterCheckpoints(log: LogReader, to: number, { signal }: Abortable): Promise<Set<number> | undefined> {
  const checkpoints = new Set<number>()
  let isOfEarlier = false
  for await (const page of log.read({ from: to + 1, signal })) {
    for (const event of page) {
      if (isEvent(event, 'surface/revert') && event.data.later === 'keep') return undefined
      if (isEvent(event, 'compaction/start')) isOfEarlier = false
      else if (isEvent(event, 'compaction/summary')) {
        isOfEarlier = event.data.covers.every((origin) => origin <= to || checkpoints.has(origin))
      } else if (isMessageEvent(event) && event.surfaceOp !== 'append' && event.surfaceOp.origin === undefined) {
        if (!isOfEarlier) return undefined
        checkpoints.add(event.seq)
      }
    }
  }
  return checkpoints
}

/**
 * Takes back every message after the seq `to`, for a host that edits or regenerates a turn. Compactions stay unless one
 * has summarized such a message, so a host that rewrites its last message at every step does not pay for them again.
 */
export async function rewindEvent(
  log: LogReader,
  state: SessionState,
  to: number,
  reason: string,
  options: Abortable,
): Promise<NewEventOf<'surface/revert'>> {
  const later = state.editedAt > to ? await laterCheckpoints(log, to, options) : new Set<number>()
  const nodes = later
    ? state.nodes.filter(({ origin }) => origin <= to || later.has(origin))
    : (await stateAt(log, to, options)).nodes
  return revertEvent(to, 'drop', reason, nodes)
}
