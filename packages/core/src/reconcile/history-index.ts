import type { Abortable } from '../base/waiting.js'
import type { SessionLog } from '../log/log.js'
import { readSealed, sealed } from '../log/snapshot.js'
import { type Event, isEvent, isMessageEvent, type MessageEvent } from '../model/events.js'
import { toolCalls } from '../model/message.js'
import { isOffloaded } from '../shorten/placeholder.js'
import { formsOf, partsOf } from './fingerprint.js'

/** Raise the number when a print or the shape below changes. */
const SNAPSHOT_KEY = 'sync@1'
const SNAPSHOT_EVERY = 256

/** One of the host's messages, as the log holds it. */
export interface Original {
  readonly origin: number
  readonly role: MessageEvent['data']['role']
  /** The prints of its parts: as it arrived, and then of each shortened copy. */
  readonly forms: string[][]
  /** The ids of its calls. */
  readonly calls: readonly string[]
}

export interface KnownCheckpoint {
  readonly seq: number
  readonly prints: string[]
  /** Origins, which may be those of earlier checkpoints. */
  readonly shadows: readonly number[]
  /** The newest original that it stands for. */
  readonly through: number
}

interface Contents {
  head: number
  originals: Original[]
  checkpoints: KnownCheckpoint[]
  /** The origin behind each part that holds a placeholder, by its print. */
  readonly copies: Record<string, number>
  /** What the checkpoint of the open bracket will shadow. */
  shadows: readonly number[]
}

/**
 * The prints of all that a host may hand back. It follows the log by itself, so a session that never syncs pays nothing
 * for it, and it has a snapshot of its own, so a fresh process does not read the whole log.
 */
export class SyncIndex {
  readonly #log: SessionLog
  #contents: Contents = { head: -1, originals: [], checkpoints: [], copies: {}, shadows: [] }
  #savedAt = -1

  constructor(log: SessionLog) {
    this.#log = log
  }

  /** Those that the host has not taken back, in the order in which they arrived. */
  get originals(): readonly Original[] {
    return this.#contents.originals
  }

  get checkpoints(): readonly KnownCheckpoint[] {
    return this.#contents.checkpoints
  }

  originOfCopy(print: string): number | undefined {
    return this.#contents.copies[print]
  }

  async catchUp(head: number, { signal }: Abortable): Promise<void> {
    if (this.#contents.head < 0 && head >= SNAPSHOT_EVERY) {
      const saved = readSealed<Contents>(await this.#log.loadSnapshot(SNAPSHOT_KEY, { signal }))
      if (saved && saved.head <= head) [this.#contents, this.#savedAt] = [saved, saved.head]
    }
    if (this.#contents.head === head) return
    for await (const page of this.#log.read({ from: this.#contents.head + 1, to: head, signal })) {
      for (const event of page) this.#apply(event)
    }
    if (head - this.#savedAt < Math.max(SNAPSHOT_EVERY, this.originals.length / 4)) return
    this.#savedAt = head
    // It is only a cache, and an outage shows at the next write.
    await this.#log.saveSnapshot(SNAPSHOT_KEY, head, sealed(this.#contents), { signal }).catch(() => undefined)
  }

  #apply(event: Event): void {
    const contents = this.#contents
    contents.head = event.seq
    if (isMessageEvent(event)) this.#add(event)
    else if (isEvent(event, 'compaction/summary')) contents.shadows = event.data.shadows
    else if (isEvent(event, 'compaction/end')) contents.shadows = []
    else if (isEvent(event, 'surface/revert') && event.data.later === 'drop') {
      contents.originals = contents.originals.filter(({ origin }) => origin <= event.data.to)
      contents.checkpoints = contents.checkpoints.filter(({ through }) => through <= event.data.to)
    }
  }

  #add({ seq, data: message, surfaceOp }: MessageEvent): void {
    const { originals, checkpoints, copies, shadows } = this.#contents
    const forms = formsOf(message)
    const [prints = []] = forms
    const checkpointAt = (origin: number) => checkpoints.findLast((checkpoint) => checkpoint.seq === origin)
    if (surfaceOp === 'append') {
      if (message.source === 'engine' || prints.length === 0) return
      originals.push({
        origin: seq,
        role: message.role,
        forms,
        calls: toolCalls(message).map(({ id }) => id),
      })
    } else if (surfaceOp.origin === undefined) {
      const through = shadows.reduce((last, origin) => Math.max(last, checkpointAt(origin)?.through ?? origin), -1)
      checkpoints.push({ seq, prints, shadows, through })
    } else {
      const { origin } = surfaceOp
      originals.findLast((original) => original.origin === origin)?.forms.push(...forms)
      checkpointAt(origin)?.prints.push(...prints)
      for (const { print, blocks } of partsOf(message)) if (blocks.some(isOffloaded)) copies[print] = origin
    }
  }
}
