import { NEVER } from 'rxjs'
import { type Batch, type Event, MemoryEventLog, type ReadOptions, type SessionLog } from '#core'
import type { CompactionState, Resumption } from './compaction-state.js'

type Snapshot = Pick<CompactionState, 'key' | 'snapshot'>

/** A log that begins at a snapshot: of the events up to there, it has only those on the surface. It has one writer. */
export class ResumedLog implements SessionLog {
  readonly changes$ = NEVER
  snapshot: Snapshot
  readonly #events: Map<number, Event>

  constructor({ saved, events }: Resumption) {
    this.snapshot = saved ?? { key: '', snapshot: '' }
    this.#events = new Map(events.map((event) => [event.seq, event]))
  }

  async append({ events }: Batch): Promise<'appended'> {
    for (const event of events) this.#events.set(event.seq, event)
    return 'appended'
  }

  async *read({ from = 0, to = Number.POSITIVE_INFINITY }: ReadOptions = {}): AsyncIterable<readonly Event[]> {
    const page = await this.get([...this.#events.keys()].filter((seq) => seq >= from && seq <= to))
    if (page.length > 0) yield page
  }

  async get(seqs: readonly number[]): Promise<Event[]> {
    return [...new Set(seqs)].sort((a, b) => a - b).flatMap((seq) => this.#events.get(seq) ?? [])
  }

  async lease(): Promise<undefined> {
    return undefined
  }

  async renew(): Promise<boolean> {
    return true
  }

  async loadSnapshot(): Promise<string> {
    return this.snapshot.snapshot
  }

  async saveSnapshot(key: string, _head: number, snapshot: string): Promise<void> {
    this.snapshot = { key, snapshot }
  }
}

/** A log that opens the same session under any id. */
export class SingleSessionLog extends MemoryEventLog {
  constructor(readonly log: SessionLog) {
    super()
  }

  override async open(): Promise<SessionLog> {
    return this.log
  }
}
