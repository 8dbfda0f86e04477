import type { Abortable } from '../base/waiting.js'
import { type Event, isEvent, isMessageEvent } from '../model/events.js'
import type { Node } from '../model/pairing.js'
import { fold } from '../surface/fold.js'
import { emptyState, type Projection, type SessionState } from '../surface/state.js'
import { nodeOf } from '../surface/surface.js'
import { lostReasoning } from '../surface/thinking.js'
import { Branches } from './branches.js'
import type { ReadOptions, SessionLog } from './log.js'

/** The read side of a session's log. */
export type LogReader = Pick<SessionLog, 'read' | 'get'>

export interface ReplayOptions extends Abortable {
  readonly projections?: readonly Projection[]
}

/** Events are shared between the state, the log and subscribers, so nobody may change one. */
export function freeze<T>(value: T): T {
  if (typeof value === 'object' && value !== null && !Object.isFrozen(value)) {
    for (const part of Object.values(Object.freeze(value))) freeze(part)
  }
  return value
}

function nodesBySeq(events: readonly Event[]): Map<number, Node> {
  return new Map(events.filter(isMessageEvent).map((event) => [event.seq, nodeOf(freeze(event))]))
}

export async function loadNodes(
  log: Pick<LogReader, 'get'>,
  seqs: readonly number[],
  options: Abortable,
): Promise<Map<number, Node>> {
  return nodesBySeq(seqs.length === 0 ? [] : await log.get(seqs, options))
}

/** Folds the events, having fetched the nodes that a revert among them brings back. */
export async function advance(
  log: Pick<LogReader, 'get'>,
  state: SessionState,
  events: readonly Event[],
  { projections, signal }: ReplayOptions = {},
): Promise<SessionState> {
  const wanted = events.flatMap((event) => (isEvent(event, 'surface/revert') ? event.data.surface : []))
  if (wanted.length === 0) return fold(state, events, { projections })
  // A rewind mostly keeps what is on the surface already, and that is not read again.
  const restoresReasoning = events.some(
    (event) => isEvent(event, 'surface/revert') && 'reasoningDroppedThrough' in event.data,
  )
  const shown = new Map(
    state.nodes.filter((node) => !(restoresReasoning && lostReasoning(node))).map((node) => [node.seq, node]),
  )
  const earlier = wanted.filter((seq) => seq <= state.head && !shown.has(seq))
  const recalled = new Map([...shown, ...(await loadNodes(log, earlier, { signal })), ...nodesBySeq(events)])
  return fold(state, events, { projections, recalled })
}

/** The state that the log's events up to `seq` make of `start`. */
export async function foldOnto(
  start: SessionState,
  log: LogReader,
  seq: number,
  options: ReplayOptions,
): Promise<SessionState> {
  let state = start
  if (seq <= start.head) return state
  for await (const page of log.read({ from: start.head + 1, to: seq, signal: options.signal }))
    state = await advance(log, state, page, options)
  return state
}

/** The state as of the event `seq`, from the log alone. */
export function stateAt(log: LogReader, seq: number, options: ReplayOptions = {}): Promise<SessionState> {
  return foldOnto(emptyState, log, seq, options)
}

/** The message that an event adds to the history, if any. */
export function arrival(event: Event): Node[] {
  return isMessageEvent(event) && event.surfaceOp === 'append' ? [nodeOf(event)] : []
}

/** The messages of a whole log as they arrived, as if nothing had been compacted, less those that a rewind took back. */
export function originalsIn(events: readonly Event[]): readonly Node[] {
  return new Branches<Node>().read(events, arrival).current
}

/** The same, read from the log a page at a time. */
export async function readOriginals(log: LogReader, options: ReadOptions = {}): Promise<readonly Node[]> {
  const originals = new Branches<Node>()
  for await (const page of log.read(options)) originals.read(page, arrival)
  return originals.current
}
