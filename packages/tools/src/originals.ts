import {
  type Abortable,
  Branches,
  type Event,
  FoldbackError,
  isEvent,
  isMessageEvent,
  type LogReader,
  type MessageEvent,
  nodesInSpan,
  refTo,
  seqOfRef,
  stateAt,
  toolCalls,
} from '#core'

/** Bounds the memory that the messages behind a checkpoint take at one time. */
const EVENTS_PER_READ = 64

/** A message as it first arrived, and not a shortened copy. A checkpoint's own text is one too. */
export function isOriginal(event: Event): event is MessageEvent {
  return isMessageEvent(event) && (event.surfaceOp === 'append' || event.surfaceOp.origin === undefined)
}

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
async function answersTo(log: LogReader, callId: string, { signal }: Abortable): Promise<number[]> {
  const found = new Branches<{ seq: number; answer: boolean }>()
  for await (const page of log.read({ signal })) {
    found.read(page, (event) => {
      if (!isOriginal(event)) return []
      const { seq, data } = event
      if (data.role === 'tool' && data.callId === callId) return [{ seq, answer: true }]
      return toolCalls(data).some(({ id }) => id === callId) ? [{ seq, answer: false }] : []
    })
  }
  const uses = found.current
  const answers = uses.filter(({ answer }) => answer)
  return (answers.length > 0 ? answers : uses).map(({ seq }) => seq)
}

/** Finds the origins that one checkpoint shadows. */
type Shadows = () => readonly number[] | Promise<readonly number[]>

/** All that the bracket begun at `start` took off the surface, with what the checkpoints among that had taken. */
async function behindCheckpoint(log: LogReader, start: number, options: Abortable): Promise<number[]> {
  const checkpoints = await checkpointsThrough(log, start, options)
  const own = [...checkpoints.keys()].filter((seq) => seq > start)
  const reached = new Set(own)
  for (const seq of reached) for (const origin of (await checkpoints.get(seq)?.()) ?? []) reached.add(origin)
  return [...reached].filter((seq) => seq < start).sort((a, b) => a - b)
}

/** The checkpoints up to the end of the bracket begun at `start`, by seq. */
async function checkpointsThrough(log: LogReader, start: number, options: Abortable): Promise<Map<number, Shadows>> {
  const checkpoints = new Map<number, Shadows>()
  let summarized: readonly number[] | undefined
  for await (const page of log.read({ signal: options.signal })) {
    for (const event of page) {
      if (isEvent(event, 'compaction/summary')) {
        // A pass may keep an excerpt of every step. Its checkpoint then hides nothing, and stands for their originals.
        summarized = event.data.shadows.length > 0 ? event.data.shadows : event.data.covers
      }
      if (isEvent(event, 'compaction/end')) {
        if (event.seq > start) return checkpoints
        summarized = undefined
      }
      if (!isOriginal(event) || event.surfaceOp === 'append') continue
      const { seq, surfaceOp: span } = event
      const listed = summarized
      // A replace outside a bracket lists nothing, so the surface before it has to be folded.
      const folded = async (): Promise<number[]> =>
        nodesInSpan((await stateAt(log, seq - 1, options)).nodes, span).shadowed.map(({ origin }) => origin)
      checkpoints.set(seq, listed ? () => listed : folded)
    }
  }
  return checkpoints
}
