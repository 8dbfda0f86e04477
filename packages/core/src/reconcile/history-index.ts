import type { Abortable } from '../base/waiting.js'
import { Branches, rewoundTo } from '../log/branches.js'
import type { SessionLog } from '../log/log.js'
import { readSealed, sealed } from '../log/snapshot.js'
import type { Event, MessageEvent } from '../model/events.js'
import { isEvent, isMessageEvent } from '../model/events.js'
import { toolCalls } from '../model/message.js'
import { isOffloaded } from '../shorten/placeholder.js'
import { EMPTY_REPLY, formsOf, partsOf } from './fingerprint.js'
import type { Logged } from './reconcile.js'

/** Raise the number when a fingerprint or the shape of `Contents` changes. */
const SNAPSHOT_KEY = 'sync@2'
const SNAPSHOT_EVERY = 256

/** One of the host's messages, as the log holds it. */
export interface Original extends Logged {
  readonly forms: string[][]
  /** The ids of its calls. */
  readonly calls: readonly string[]
}

export interface KnownCheckpoint {
  readonly seq: number
  readonly fingerprints: string[]
  /** Origins, which may be those of earlier checkpoints. */
  readonly shadows: readonly number[]
  /** The newest original that it stands for. */
  readonly through: number
}

/** What a snapshot holds. */
interface Contents {
  head: number
  /** Originals and rewinds, in the order of the log. */
  readonly entries: (Original | { readonly seq: number; readonly to: number })[]
  checkpoints: KnownCheckpoint[]
  /** The origin behind each part that holds a placeholder, by its fingerprint. */
  readonly copies: Record<string, number>
  /** What the checkpoint of the open bracket will shadow. */
  shadows: readonly number[]
}

/**
 * The fingerprints of all that a host may hand back. It reads the log only when asked, so a session that never syncs
 * pays nothing for it. It has a snapshot of its own, so a fresh process does not read the whole log.
 */
export class HistoryIndex {
  readonly #log: SessionLog
  readonly #branches = new Branches<Original>()
  #contents: Contents = { head: -1, entries: [], checkpoints: [], copies: {}, shadows: [] }
  #savedAt = -1

  constructor(log: SessionLog) {
    this.#log = log
  }

  /** Those that the host has not taken back, in the order in which they arrived. */
  get originals(): readonly Original[] {
    return this.#branches.current
  }

  get checkpoints(): readonly KnownCheckpoint[] {
    return this.#contents.checkpoints
  }

  originOfCopy(fingerprint: string): number | undefined {
    return this.#contents.copies[fingerprint]
  }

  async catchUp(head: number, { signal }: Abortable): Promise<void> {
    if (this.#contents.head < 0 && head >= SNAPSHOT_EVERY) {
      const saved = readSealed<Contents>(await this.#log.loadSnapshot(SNAPSHOT_KEY, { signal }))
      if (saved && saved.head <= head) {
        this.#contents = { ...saved, entries: [] }
        this.#savedAt = saved.head
        for (const entry of saved.entries) this.#enter(entry)
      }
    }
    if (this.#contents.head === head) return
    for await (const page of this.#log.read({ from: this.#contents.head + 1, to: head, signal })) {
      for (const event of page) this.#apply(event)
    }
    if (head - this.#savedAt < Math.max(SNAPSHOT_EVERY, this.#contents.entries.length / 4)) return
    this.#savedAt = head
    // A snapshot is only a cache, and an outage of the database will show at the next write.
    await this.#log.saveSnapshot(SNAPSHOT_KEY, head, sealed(this.#contents), { signal }).catch(() => undefined)
  }

  #apply(event: Event): void {
    const contents = this.#contents
    const to = rewoundTo(event)
    contents.head = event.seq
    if (isMessageEvent(event)) this.#add(event)
    else if (isEvent(event, 'compaction/summary')) contents.shadows = event.data.shadows
    else if (isEvent(event, 'compaction/end')) contents.shadows = []
    else if (to !== undefined) {
      this.#enter({ seq: event.seq, to })
      contents.checkpoints = contents.checkpoints.filter(({ through }) => through <= to)
    }
  }

  #enter(entry: Contents['entries'][number]): void {
    this.#contents.entries.push(entry)
    if ('to' in entry) this.#branches.rewind(entry.seq, entry.to)
    else this.#branches.add(entry.origin, entry)
  }

  #add({ seq, data: message, surfaceOp }: MessageEvent): void {
    const { checkpoints, copies, shadows } = this.#contents
    const forms = formsOf(message)
    const [fingerprints = []] = forms
    const checkpointAt = (origin: number) => checkpoints.findLast((checkpoint) => checkpoint.seq === origin)
    if (surfaceOp === 'append') {
      if (message.source === 'engine' || fingerprints.length === 0) return
      const isReply = message.role === 'assistant' && fingerprints[0] !== EMPTY_REPLY
      this.#enter({ origin: seq, isReply, forms, calls: toolCalls(message).map(({ id }) => id) })
    } else if (surfaceOp.origin === undefined) {
      const through = shadows.reduce((last, origin) => Math.max(last, checkpointAt(origin)?.through ?? origin), -1)
      checkpoints.push({ seq, fingerprints, shadows, through })
    } else {
      const { origin } = surfaceOp
      this.originals.findLast((original) => original.origin === origin)?.forms.push(...forms)
      checkpointAt(origin)?.fingerprints.push(...fingerprints)
      for (const part of partsOf(message)) if (part.blocks.some(isOffloaded)) copies[part.fingerprint] = origin
    }
  }
}
