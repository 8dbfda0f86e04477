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
  /** The start of the last compaction of which the surface still shows a checkpoint or a shortened copy. */
  readonly last: Start | undefined
  /** Results that were shortened before they were first sent, by origin. The model never saw more of them. */
  readonly shortenedOnArrival: Map<number, Node>
}

async function readInForce(log: LogReader, { head, nodes }: SessionState, { signal }: Abortable): Promise<InForce> {
  const shown = new Set(nodes.map(({ seq }) => seq))
  const shortenedOnArrival = new Map<number, Node>()
  let [open, last]: (Start | undefined)[] = []
  for await (const page of log.read({ to: head, signal })) {
    for (const event of page) {
      if (isEvent(event, 'compaction/start')) open = event
      else if (isEvent(event, 'compaction/end')) open = undefined
      else if (open && isMessageEvent(event) && event.surfaceOp !== 'append') {
        const node = nodeOf(event)
        if (open.data.trigger === 'arrival') shortenedOnArrival.set(node.origin, node)
        else if (shown.has(node.seq)) last = open
      }
    }
  }
  return { last, shortenedOnArrival }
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
  const { last: start, shortenedOnArrival } = await readInForce(log, state, options)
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
 * For each checkpoint after the seq `to`: `true` if it was made only from what came up to there, or else the seq of
 * the first checkpoint behind it that was not. Undefined if an undo has come since.
 */
async function laterCheckpoints(
  log: LogReader,
  range: { to: number; head: number },
  { signal }: Abortable,
): Promise<Map<number, true | number> | undefined> {
  const checkpoints = new Map<number, true | number>()
  let covers: readonly number[] | undefined
  for await (const page of log.read({ from: range.to + 1, to: range.head, signal })) {
    for (const event of page) {
      if (isEvent(event, 'surface/revert') && event.data.later === 'keep') return undefined
      if (isEvent(event, 'compaction/start')) covers = undefined
      else if (isEvent(event, 'compaction/summary')) covers = event.data.covers
      else if (isMessageEvent(event) && event.surfaceOp !== 'append' && event.surfaceOp.origin === undefined) {
        const later = (covers ?? [event.seq]).filter((origin) => origin > range.to)
        const spoilt = later.map((origin) => checkpoints.get(origin) ?? event.seq).filter((seq) => seq !== true)
        checkpoints.set(event.seq, spoilt.length === 0 || spoilt.reduce((a, b) => Math.min(a, b)))
      }
    }
  }
  return checkpoints
}

/**
 * The surface without the messages after the seq `to`, for a host that edits or regenerates a turn. A checkpoint stays
 * unless it has summarized such a message, so a host that rewrites its last message at every step pays for none again.
 */
export async function surfaceUpTo(
  log: LogReader,
  state: SessionState,
  to: number,
  options: Abortable,
): Promise<readonly Node[]> {
  const later = state.editedAt > to ? await laterCheckpoints(log, { to, head: state.head }, options) : new Map()
  if (!later) return (await stateAt(log, to, options)).nodes
  const spoilt = state.nodes.map(({ origin }) => later.get(origin)).filter((seq) => typeof seq === 'number')
  const { nodes } = spoilt.length > 0 ? await stateAt(log, Math.min(...spoilt) - 1, options) : state
  return nodes.filter(({ origin }) => origin <= to || later.get(origin) === true)
}

/** The event that takes back every message after the seq `to`. */
export async function rewindEvent(
  log: LogReader,
  state: SessionState,
  to: number,
  reason: string,
  options: Abortable,
): Promise<NewEventOf<'surface/revert'>> {
  return revertEvent(to, 'drop', reason, await surfaceUpTo(log, state, to, options))
}
