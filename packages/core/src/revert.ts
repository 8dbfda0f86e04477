import { FoldbackError } from './errors.js'
import { type EventOf, isEvent, isMessageEvent, type NewEventOf } from './events.js'
import type { Abortable } from './log.js'
import type { Node } from './pairing.js'
import { type LogReader, readOriginals, stateAt } from './replay.js'
import type { SessionState } from './state.js'
import { nodeOf, SurfaceEditor } from './surface.js'

type Start = EventOf<'compaction/start'>

interface Standing {
  /** The start of the last committed compaction that the surface still shows. */
  readonly last: Start | undefined
  /** Results that were shortened before they were first sent, by origin. The model never saw more of them. */
  readonly shortenedOnArrival: Map<number, Node>
}

async function readStanding(log: LogReader, to: number, { signal }: Abortable): Promise<Standing> {
  // A revert brings back what stood then, even if it has been undone since.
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
      } else if (isEvent(event, 'surface/revert')) changes.push({ seq: event.seq, last: lastAt(event.data.to) })
      else if (onArrival && isMessageEvent(event) && event.surfaceOp !== 'append') {
        const copy = nodeOf(event)
        shortenedOnArrival.set(copy.origin, copy)
      }
    }
  }
  return { last: lastAt(to), shortenedOnArrival }
}

function revertEvent(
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
  const { last: start, shortenedOnArrival } = await readStanding(log, state.head, options)
  if (!start) throw new FoldbackError('not-found', 'there is no compaction to undo')
  const to = start.seq - 1
  const surface = new SurfaceEditor(await stateAt(log, to, options))
  for (const node of await readOriginals(log, { ...options, from: start.seq, to: state.head })) {
    surface.append(shortenedOnArrival.get(node.origin) ?? node)
  }
  return revertEvent(to, 'keep', `undo of compaction ${start.data.id}`, surface.nodes)
}

/** Takes back every message after the seq `to`, for a host that edits or regenerates a turn. */
export async function rewindEvent(
  log: LogReader,
  state: SessionState,
  to: number,
  reason: string,
  options: Abortable,
): Promise<NewEventOf<'surface/revert'>> {
  const nodes =
    state.editedAt <= to ? state.nodes.filter(({ seq }) => seq <= to) : (await stateAt(log, to, options)).nodes
  return revertEvent(to, 'drop', reason, nodes)
}
