import type { Observable } from 'rxjs'
import type { Abortable } from '../base/waiting.js'
import { type Event, isEvent } from '../model/events.js'
import type { LabelChanges, Labels } from '../model/names.js'
import type { Catalogue, Parent } from './catalogue.js'

export interface Batch {
  /** Chosen by the writer, so that a retry after a lost acknowledgement is recognised. */
  readonly id: string
  /** Never empty, and numbered without gaps. The first seq says which head the writer saw. */
  readonly events: readonly Event[]
  /** How long the lease runs of a bracket that this batch leaves open. */
  readonly leaseMs: number
}

/** A redaction, as a log stores it. */
export interface Rewrite {
  /** Each takes the place of the stored event that has its seq. They are in order. */
  readonly events: readonly Event[]
  readonly labels: LabelChanges
  /** What is appended, with the `surface/redact` event last. */
  readonly batch: Batch
}

export interface ReadOptions extends Abortable {
  /** Both ends are included. */
  from?: number
  to?: number
}

export interface Lease {
  readonly compaction: string
  /** False once it has run out, by the log's own clock and not the worker's. */
  readonly live: boolean
}

export interface SessionInfo {
  readonly id: string
  readonly format: number
  /** The last seq, or -1. */
  readonly head: number
  /** When it was created and last appended to, in milliseconds on the log's own clock. */
  readonly createdAt: number
  readonly updatedAt: number
  /** These three come from the catalogue, so a log's own `list` may leave them out. */
  readonly tenant?: string | undefined
  readonly labels?: Labels
  readonly parent?: Parent | undefined
}

/**
 * The events of one session. Once that is deleted, `append`, `read` and `get` fail with `session-deleted`,
 * even if a new session has taken its id.
 */
export interface SessionLog {
  /**
   * Stores all of the batch if it follows the head, and otherwise none; a batch that is already there is `appended`.
   * The lease is taken or released in the same atomic write: see {@link lockChange}.
   */
  append(batch: Batch, options?: Abortable): Promise<'appended' | 'conflict'>
  /**
   * Without it, nothing can be redacted. It appends like `append`, and in the same atomic write replaces the events,
   * changes the labels, and drops every snapshot. From then on, a snapshot from before the batch is never saved.
   */
  rewrite?(rewrite: Rewrite, options?: Abortable): Promise<'appended' | 'conflict'>
  /** Events in order, in pages of bounded size that are never empty. */
  read(options?: ReadOptions): AsyncIterable<readonly Event[]>
  /** Those of `seqs` that exist, in the order of the log. */
  get(seqs: readonly number[], options?: Abortable): Promise<readonly Event[]>
  /** Emits when there may be new events, from any writer. It may emit too often, but never stays silent for good. */
  readonly changes$: Observable<void>

  lease(options?: Abortable): Promise<Lease | undefined>
  /** When the lease runs out, in milliseconds on the log's own clock. With it, recovery sees a renewal at once. */
  leaseEnd?(options?: Abortable): Promise<number | undefined>
  /** Extends the lease to `leaseMs` from now. False if that compaction no longer holds it. */
  renew(compaction: string, leaseMs: number, options?: Abortable): Promise<boolean>

  /** Snapshots are a cache: one text for each key, of which the one with the highest `seq` stays. */
  loadSnapshot(key: string, options?: Abortable): Promise<string | undefined>
  saveSnapshot(key: string, seq: number, snapshot: string, options?: Abortable): Promise<void>
}

/** Where sessions are stored. `foldback/conformance` holds the tests that an implementation must pass. */
export interface EventLog {
  /** Without one there are no tenants, labels or forks. */
  readonly catalogue?: Catalogue
  /** Fails with `newer-format` on a session that a later version wrote. */
  find(id: string, options?: Abortable): Promise<SessionLog | undefined>
  /** Finds the session, or creates it empty. */
  open(id: string, options?: Abortable): Promise<SessionLog>
  list(options?: Abortable): AsyncIterable<SessionInfo>
  /** The sessions that have an open bracket, found without reading any log. */
  locked(options?: Abortable): AsyncIterable<Lease & { readonly session: string }>
  /**
   * Erases a whole session: with redaction, the one exception to append-only. With `idleMs`, only if nothing was appended for that long.
   * False if it erased nothing.
   */
  delete(id: string, options?: Abortable & { idleMs?: number }): Promise<boolean>
}

export type LockChange = { readonly kind: 'take'; readonly compaction: string } | { readonly kind: 'release' }

/** What a batch does to its session's compaction lock, if anything. */
export function lockChange(events: readonly Event[]): LockChange | undefined {
  const last = events.findLast(({ type }) => type === 'compaction/start' || type === 'compaction/end')
  if (!last) return undefined
  return isEvent(last, 'compaction/start') ? { kind: 'take', compaction: last.data.id } : { kind: 'release' }
}
