import type { Abortable } from '../base/waiting.js'
import { Branches, rewoundTo } from '../log/branches.js'
import { advance, arrival, type LogReader, loadNodes, originalsIn, stateAt } from '../log/replay.js'
import { FoldbackError } from '../model/errors.js'
import { type Event, type EventOf, isEvent, isMessageEvent, type NewEventOf } from '../model/events.js'
import type { Node } from '../model/pairing.js'
import { emptyState, type SessionState } from '../surface/state.js'
import { nodeOf, SurfaceEditor, surfaceOf } from '../surface/surface.js'

export const HOST_EDITED = 'the host has changed its history from here'

type Start = EventOf<'compaction/start'>

/** How many events are read first in looking back for a compaction. Each further read takes twice as many. */
const FIRST_LOOK = 128

interface InForce {
  /** The start of the last compaction of which the surface still shows a checkpoint or a shortened copy. */
  readonly last: Start | undefined
  /** Results that were shortened before they were first sent, by origin. The model never saw more of them. */
  readonly shortenedOnArrival: Map<number, Node>
}

function inForce(events: readonly Event[], { nodes }: SessionState): InForce {
  const shown = new Set(nodes.map(({ seq }) => seq))
  const shortenedOnArrival = new Map<number, Node>()
  let [open, last]: (Start | undefined)[] = []
  for (const event of events) {
    if (isEvent(event, 'compaction/start')) open = event
    else if (isEvent(event, 'compaction/end')) open = undefined
    else if (open && isMessageEvent(event) && event.surfaceOp !== 'append') {
      const node = nodeOf(event)
      if (open.data.trigger === 'arrival') shortenedOnArrival.set(node.origin, node)
      else if (shown.has(node.seq)) last = open
    }
  }
  return { last, shortenedOnArrival }
}

/** Reads back from the head only as far as that compaction. `since` is what followed its start, less any chunks. */
async function lookBack(
  log: LogReader,
  state: SessionState,
  { signal }: Abortable,
): Promise<InForce & { since: Event[] }> {
  let events: Event[] = []
  for (let [to, count] = [state.head, FIRST_LOOK]; ; [to, count] = [to - count, 2 * count]) {
    const pages: Event[][] = []
    for await (const page of log.read({ from: Math.max(0, to - count + 1), to, signal }))
      pages.push(page.filter(({ type }) => type !== 'assistant/chunk'))
    events = pages.flat().concat(events)
    const found = inForce(events, state)
    if (found.last || to < count) return { ...found, since: events.filter(({ seq }) => seq > (found.last?.seq ?? seq)) }
  }
}

/** What still counts of the surface on which a compaction started, and the messages that have come since. */
async function messagesAround(
  log: LogReader,
  { seq, data: { surface } }: Start,
  since: readonly Event[],
  options: Abortable & { head: number },
): Promise<{ before: readonly Node[]; after: readonly Node[] }> {
  const { head, signal } = options
  if (surface && since.every((event) => (rewoundTo(event) ?? seq) >= seq - 1)) {
    const nodes = await loadNodes(log, surface, { signal })
    return { before: surface.flatMap((each) => nodes.get(each) ?? []), after: originalsIn(since) }
  }
  // An imported or older start lists no surface. And a rewind may have taken back some of it, which must not return.
  const originals = new Branches<Node>()
  let state = emptyState
  for await (const page of log.read({ to: head, signal })) {
    originals.read(page, arrival)
    state = await advance(
      log,
      state,
      page.filter((event) => event.seq < seq),
      { signal },
    )
  }
  const held = new Set(originals.current.map(({ origin }) => origin))
  return {
    before: state.nodes.filter(({ origin, message }) => held.has(origin) || message.source === 'checkpoint'),
    after: originals.current.filter((node) => node.seq > seq),
  }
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
  const { last: start, shortenedOnArrival, since } = await lookBack(log, state, options)
  if (!start) throw new FoldbackError('not-found', 'there is no compaction to undo')
  const { before, after } = await messagesAround(log, start, since, { ...options, head: state.head })
  const surface = new SurfaceEditor(surfaceOf(before))
  for (const node of after) surface.append(shortenedOnArrival.get(node.origin) ?? node)
  return revertEvent(start.seq - 1, 'keep', `undo of compaction ${start.data.id}`, surface.nodes)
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
