import {
  type Abortable,
  type Event,
  FoldbackError,
  isEvent,
  type LogReader,
  type MessageEvent,
  type Node,
  nodesInSpan,
  refTo,
  seqOfRef,
  stateAt,
  toolCalls,
} from '#core'
import { isOriginal, Outline } from './outline.js'

/** Bounds the memory that the messages behind a checkpoint take at one time. */
const EVENTS_PER_READ = 64

/** The event that a ref names, unless the ref comes from another log. */
export async function eventOfRef(log: LogReader, ref: string, options: Abortable): Promise<Event | undefined> {
  const seq = seqOfRef(ref)
  const [event] = seq === undefined ? [] : await log.get([seq], options)
  if (!event || !(isOriginal(event) || isEvent(event, 'compaction/start'))) return undefined
  return refTo(event.seq, event.data) === ref ? event : undefined
}

/** The seqs of the originals that a ref or a tool call id stands for, in order. It fails with `not-found`. */
export async function locate(log: LogReader, ref: string, options: Abortable): Promise<number[]> {
  const event = await eventOfRef(log, ref, options)
  if (event && isOriginal(event)) return [event.seq]
  const seqs = event ? await behindCheckpoint(log, event.seq, options) : await answersTo(log, ref, options)
  if (seqs.length > 0) return seqs
  const advice = 'give a ref exactly as a placeholder or checkpoint shows it, or search without one'
  const what = `${JSON.stringify(ref)} names nothing in this session: it is mistyped, or no longer available`
  throw new FoldbackError('not-found', `${what}; ${advice}`)
}

export async function* loadOriginals(
  log: LogReader,
  seqs: readonly number[],
  options: Abortable,
): AsyncIterable<MessageEvent> {
  for (let next = 0; next < seqs.length; next += EVENTS_PER_READ) {
    yield* (await log.get(seqs.slice(next, next + EVENTS_PER_READ), options)).filter(isOriginal)
  }
}

/** Call ids repeat, so there may be several results. A call that has none stands for itself. */
async function answersTo(log: LogReader, callId: string, options: Abortable): Promise<number[]> {
  const outline = await Outline.of(log).catchUp(options)
  const [answers, calls]: [number[], number[]] = [[], []]
  const candidates = [...new Set(outline.mayUse(callId))].filter(outline.counting())
  for await (const { seq, data } of loadOriginals(log, candidates, options)) {
    if (data.role === 'tool' && data.callId === callId) answers.push(seq)
    else if (toolCalls(data).some(({ id }) => id === callId)) calls.push(seq)
  }
  return answers.length > 0 ? answers : calls
}

/** All that the bracket begun at `start` took off the surface, with what the checkpoints among that had taken. */
async function behindCheckpoint(log: LogReader, start: number, options: Abortable): Promise<number[]> {
  const { checkpoints } = await Outline.of(log).catchUp(options)
  const isBehind = new Uint8Array(checkpoints.findLast((checkpoint) => checkpoint.start === start)?.seq ?? 0)
  for (const checkpoint of checkpoints.toReversed()) {
    if (checkpoint.start !== start && !isBehind[checkpoint.seq]) continue
    let origin = 0
    for (const gap of checkpoint.gaps ?? []) {
      origin += gap
      isBehind[origin] = 1
    }
    if (!checkpoint.gaps) for (const node of await shadowedBy(checkpoint.seq, log, options)) isBehind[node.origin] = 1
  }
  const seqs: number[] = []
  for (let seq = 0; seq < start; seq++) if (isBehind[seq]) seqs.push(seq)
  return seqs
}

/** A checkpoint with no summary before it lists nothing, so the surface before it has to be folded. */
async function shadowedBy(seq: number, log: LogReader, options: Abortable): Promise<Node[]> {
  const [event] = await log.get([seq], options)
  if (!event || !isOriginal(event) || event.surfaceOp === 'append') return []
  return nodesInSpan((await stateAt(log, seq - 1, options)).nodes, event.surfaceOp).shadowed
}
