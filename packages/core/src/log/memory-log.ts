import { Subject } from 'rxjs'
import type { Abortable } from '../base/waiting.js'
import { FoldbackError } from '../model/errors.js'
import { type Event, FORMAT_VERSION } from '../model/events.js'
import { nameOfKey } from '../model/names.js'
import type { Catalogue, Entry, Place } from './catalogue.js'
import {
  type Batch,
  type EventLog,
  type Lease,
  lockChange,
  type ReadOptions,
  type Rewrite,
  type SessionInfo,
  type SessionLog,
} from './log.js'
import { type Catalogued, MemoryCatalogue, relabelled } from './memory-catalogue.js'

const PAGE_EVENTS = 1024

class MemorySessionLog implements Catalogued {
  entry: Entry = { labels: {} }
  readonly changes$ = new Subject<void>()
  readonly #events: Event[] = []
  /** Batch ids by their first seq. */
  readonly #batches = new Map<number, string>()
  readonly #snapshots = new Map<string, { seq: number; snapshot: string }>()
  readonly #createdAt = Date.now()
  #updatedAt = this.#createdAt
  #lease: { compaction: string; expiresAt: number } | undefined
  #deleted = false
  #rewrittenAt = -1

  constructor(
    readonly id: string,
    readonly place: Place,
  ) {}

  get info(): SessionInfo {
    const head = this.#events.length - 1
    return { id: this.id, format: FORMAT_VERSION, head, createdAt: this.#createdAt, updatedAt: this.#updatedAt }
  }

  async append({ id, events, leaseMs }: Batch, options?: Abortable): Promise<'appended' | 'conflict'> {
    this.#check(options)
    const first = events[0]?.seq ?? -1
    if (first !== this.#events.length) return this.#batches.get(first) === id ? 'appended' : 'conflict'
    this.#batches.set(first, id)
    for (const event of events) this.#events.push(event)
    this.#updatedAt = Date.now()
    const lock = lockChange(events)
    if (lock?.kind === 'take') this.#lease = { compaction: lock.compaction, expiresAt: Date.now() + leaseMs }
    if (lock?.kind === 'release') this.#lease = undefined
    this.changes$.next()
    return 'appended'
  }

  async rewrite({ events, labels, batch }: Rewrite, options?: Abortable): Promise<'appended' | 'conflict'> {
    this.#check(options)
    if (batch.events[0]?.seq === this.#events.length) {
      for (const event of events) this.#events[event.seq] = event
      this.entry = relabelled(this.entry, labels)
      this.#snapshots.clear()
      this.#rewrittenAt = this.#events.length + batch.events.length - 1
    }
    return this.append(batch)
  }

  async *read(options: ReadOptions = {}): AsyncIterable<readonly Event[]> {
    const { from = 0, to = Number.POSITIVE_INFINITY } = options
    for (let next = Math.max(from, 0); ; ) {
      this.#check(options)
      const page = this.#events.slice(next, Math.min(next + PAGE_EVENTS, to + 1))
      if (page.length === 0) return
      next += page.length
      yield page
    }
  }

  async get(seqs: readonly number[], options?: Abortable): Promise<readonly Event[]> {
    this.#check(options)
    return [...new Set(seqs)].sort((a, b) => a - b).flatMap((seq) => this.#events[seq] ?? [])
  }

  async lease(): Promise<Lease | undefined> {
    return this.#lease && { compaction: this.#lease.compaction, live: this.#lease.expiresAt > Date.now() }
  }

  async leaseEnd(): Promise<number | undefined> {
    return this.#lease?.expiresAt
  }

  async renew(compaction: string, leaseMs: number): Promise<boolean> {
    if (this.#lease?.compaction !== compaction) return false
    this.#lease.expiresAt = Date.now() + leaseMs
    return true
  }

  async loadSnapshot(key: string): Promise<string | undefined> {
    return this.#snapshots.get(key)?.snapshot
  }

  async saveSnapshot(key: string, seq: number, snapshot: string): Promise<void> {
    if (seq >= (this.#snapshots.get(key)?.seq ?? this.#rewrittenAt)) this.#snapshots.set(key, { seq, snapshot })
  }

  isUnchangedSince(head: number): boolean {
    return this.#rewrittenAt <= head
  }

  holds({ id, events }: Batch): boolean {
    return this.#batches.get(events[0]?.seq ?? -1) === id
  }

  inherit(source: MemorySessionLog, { id, events }: Batch): void {
    const first = events[0]?.seq ?? 0
    this.#batches.set(first, id)
    for (const event of [...source.#events.slice(0, first), ...events]) this.#events.push(event)
  }

  erase(): void {
    this.#deleted = true
    this.#events.length = 0
    this.#snapshots.clear()
    this.#lease = undefined
    this.changes$.next()
  }

  #check(options?: Abortable): void {
    options?.signal?.throwIfAborted()
    if (this.#deleted) throw new FoldbackError('session-deleted', `session "${nameOfKey(this.id).id}" has been deleted`)
  }
}

export class MemoryEventLog implements EventLog {
  readonly #sessions = new Map<string, MemorySessionLog>()
  readonly catalogue: Catalogue = new MemoryCatalogue(this.#sessions, (key) => this.#create(key))
  #lastCreated = 0

  async find(id: string, { signal }: Abortable = {}): Promise<SessionLog | undefined> {
    signal?.throwIfAborted()
    return this.#sessions.get(id)
  }

  async open(id: string, { signal }: Abortable = {}): Promise<SessionLog> {
    signal?.throwIfAborted()
    return this.#sessions.get(id) ?? this.#create(id)
  }

  async *list({ signal }: Abortable = {}): AsyncIterable<SessionInfo> {
    signal?.throwIfAborted()
    for (const session of this.#sessions.values()) yield session.info
  }

  async *locked({ signal }: Abortable = {}): AsyncIterable<Lease & { session: string }> {
    signal?.throwIfAborted()
    for (const session of this.#sessions.values()) {
      const lease = await session.lease()
      if (lease) yield { session: session.id, ...lease }
    }
  }

  async delete(id: string, { idleMs = 0, signal }: Abortable & { idleMs?: number } = {}): Promise<boolean> {
    signal?.throwIfAborted()
    const session = this.#sessions.get(id)
    if (!session || Date.now() - session.info.updatedAt < idleMs) return false
    session.erase()
    return this.#sessions.delete(id)
  }

  #create(id: string): MemorySessionLog {
    this.#lastCreated = Math.max(this.#lastCreated + 1, Date.now() * 1000)
    const session = new MemorySessionLog(id, [this.#lastCreated, id])
    this.#sessions.set(id, session)
    return session
  }
}
