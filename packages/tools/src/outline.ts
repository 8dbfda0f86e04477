// Where things are in a log, so that retrieval reads only what it is asked for. It holds seqs and no text. It is brought
// up to date after each pass and at each retrieval, and saved as a snapshot.
import { crc32 } from 'node:zlib'
import {
  type Abortable,
  countUpTo,
  type Event,
  isEvent,
  isMessageEvent,
  type LogReader,
  type MessageEvent,
  memoize,
  pacer,
  RETRIEVE_TOOL,
  readSealed,
  rewoundTo,
  type SessionLog,
  sealed,
  stillCounting,
  type ToolCall,
  toolCalls,
  unlessFailed,
} from '#core'
import { bareToolName } from '#effects'

/** Raise the number when the shape or the meaning of `Contents` changes. */
const SNAPSHOT_KEY = 'outline@1'
const SNAPSHOT_EVERY = 64
/** A long outline is saved when it has grown by this share. */
const SNAPSHOT_GROWTH = 1 / 256
/** Each use of a call id takes this many characters for a checksum of the id. */
const CHECKSUM_LENGTH = 4
/** A result comes soon after its call, so only so many retrievals are waited for. */
const MAX_WAITING = 64

export interface Checkpoint {
  readonly seq: number
  /** The start of its bracket, or -1. */
  readonly start: number
  /** The origins that it took off the surface, each as its distance from the one before. An imported one may list none. */
  readonly gaps?: readonly number[] | undefined
}

interface Contents {
  head: number
  readonly rewinds: { readonly seq: number; readonly to: number }[]
  readonly checkpoints: Checkpoint[]
  /** For each call and each result: a space, the checksum of its id, and its seq. As one text it is quick to load. */
  calls: string
  /** The seqs of the results of retrievals, and the ids of retrievals that may still get one. */
  readonly retrieved: number[]
  retrievals: string[]
  /** What the next checkpoint will be. */
  bracket: Omit<Checkpoint, 'seq'>
}

/** A message as it first arrived, and not a shortened copy. A checkpoint's own text is one too. */
export function isOriginal(event: Event): event is MessageEvent {
  return isMessageEvent(event) && (event.surfaceOp === 'append' || event.surfaceOp.origin === undefined)
}

export function isRetrieval({ name }: ToolCall): boolean {
  return bareToolName(name) === RETRIEVE_TOOL
}

function checksumOf(callId: string): string {
  return ` ${crc32(callId).toString(36).padStart(CHECKSUM_LENGTH, '0').slice(-CHECKSUM_LENGTH)}`
}

export class Outline {
  static readonly of = memoize((log: LogReader) => new Outline(log))

  /** One that keeps no snapshots is read whole by each process. */
  readonly #log: LogReader & Partial<Pick<SessionLog, 'loadSnapshot' | 'saveSnapshot'>>
  #savedAt = -1
  #contents: Contents = {
    head: -1,
    rewinds: [],
    checkpoints: [],
    calls: '',
    retrieved: [],
    retrievals: [],
    bracket: { start: -1 },
  }

  private constructor(log: LogReader) {
    this.#log = log
  }

  get checkpoints(): readonly Checkpoint[] {
    return this.#contents.checkpoints
  }

  /** Whether it has been made, here or by another process. If not, `catchUp` reads the whole log. */
  async exists({ signal }: Abortable): Promise<boolean> {
    const saved =
      this.#contents.head < 0 && readSealed<Contents>(await this.#log.loadSnapshot?.(SNAPSHOT_KEY, { signal }))
    if (saved && saved.head > this.#contents.head) [this.#contents, this.#savedAt] = [saved, saved.head]
    return this.#contents.head >= 0
  }

  async catchUp(options: Abortable): Promise<this> {
    await this.exists(options)
    for await (const _ of this.reading(this.#contents.head + 1, options));
    return this
  }

  /** The pages of the log from a seq on, each once the outline has taken it in. */
  async *reading(from: number, { signal, to }: Abortable & { to?: number }): AsyncIterable<readonly Event[]> {
    const pace = pacer(signal)
    for await (const page of this.#log.read({ from, signal, ...(to !== undefined && { to }) })) {
      for (const event of page) if (event.seq === this.#contents.head + 1) this.#take(event)
      yield page
      await pace()
    }
    const { head } = this.#contents
    if (head - this.#savedAt < Math.max(SNAPSHOT_EVERY, head * SNAPSHOT_GROWTH)) return
    this.#savedAt = head
    // It is only a cache, and a reader may lack the right to write it.
    if (this.#log.saveSnapshot)
      await unlessFailed(this.#log.saveSnapshot(SNAPSHOT_KEY, head, sealed(this.#contents), { signal }))
  }

  /** Tells the seqs that no rewind up to `head` has taken back. */
  counting(head = this.#contents.head): (seq: number) => boolean {
    return stillCounting(this.#contents.rewinds, head)
  }

  isRetrieved(seq: number): boolean {
    const { retrieved } = this.#contents
    return retrieved[countUpTo(retrieved, seq, Number) - 1] === seq
  }

  /** The seqs of the originals that make or answer a call of this id, on any branch, and now and then of another. */
  mayUse(callId: string): number[] {
    const [{ calls }, checksum, seqs] = [this.#contents, checksumOf(callId), [] as number[]]
    for (let at = calls.indexOf(checksum); at >= 0; at = calls.indexOf(checksum, at + 1)) {
      seqs.push(Number.parseInt(calls.slice(at + checksum.length, at + checksum.length + 16), 36))
    }
    return seqs
  }

  #take(event: Event): void {
    const contents = this.#contents
    const { seq } = event
    const to = rewoundTo(event)
    contents.head = seq
    if (to !== undefined) contents.rewinds.push({ seq, to })
    else if (isEvent(event, 'compaction/start')) contents.bracket = { start: seq }
    else if (isEvent(event, 'compaction/end')) contents.bracket = { start: -1 }
    else if (isEvent(event, 'compaction/summary')) {
      // A pass may keep an excerpt of every step. Its checkpoint then hides nothing, and stands for their originals.
      const origins = event.data.shadows.length > 0 ? event.data.shadows : event.data.covers
      const gaps = origins.map((origin, at) => origin - (origins[at - 1] ?? 0))
      contents.bracket = { ...contents.bracket, gaps }
    } else if (isOriginal(event)) this.#takeOriginal(event)
  }

  #takeOriginal({ seq, data, surfaceOp }: MessageEvent): void {
    const contents = this.#contents
    if (surfaceOp !== 'append') contents.checkpoints.push({ seq, ...contents.bracket })
    for (const call of toolCalls(data)) {
      contents.calls += checksumOf(call.id) + seq.toString(36)
      contents.retrievals = [
        ...contents.retrievals.filter((id) => id !== call.id),
        ...(isRetrieval(call) ? [call.id] : []),
      ]
    }
    if (data.role !== 'tool') return
    contents.calls += checksumOf(data.callId) + seq.toString(36)
    if (contents.retrievals.includes(data.callId)) contents.retrieved.push(seq)
    contents.retrievals = contents.retrievals.slice(-MAX_WAITING)
  }
}
