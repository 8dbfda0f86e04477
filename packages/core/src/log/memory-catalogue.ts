import type { Abortable } from '../base/waiting.js'
import { type LabelChanges, nameOfKey } from '../model/names.js'
import {
  type Catalogue,
  type CatalogueQuery,
  type Entry,
  type ForkSource,
  type Place,
  pageOf,
  readCursor,
  type SessionPage,
} from './catalogue.js'
import type { Batch, SessionInfo, SessionLog } from './log.js'

export interface Catalogued extends SessionLog {
  readonly info: SessionInfo
  readonly place: Place
  entry: Entry
  /** Whether the events up to `head` are as they were when that was the last. */
  isUnchangedSince(head: number): boolean
  holds(batch: Batch): boolean
  /** Takes the source's events before the batch, and then the batch. */
  inherit(source: Catalogued, batch: Batch): void
}

export function relabelled(entry: Entry, changes: LabelChanges): Entry {
  const labels = Object.entries({ ...entry.labels, ...changes })
  return {
    ...entry,
    labels: Object.fromEntries(labels.filter((label): label is [string, string] => label[1] !== null)),
  }
}

function matches(info: SessionInfo, { tenant, id, prefix = '', labels = {}, parent, idleMs }: CatalogueQuery): boolean {
  return (
    (tenant === undefined || (info.tenant ?? null) === tenant) &&
    (id === undefined || info.id === id) &&
    info.id.startsWith(prefix) &&
    Object.entries(labels).every(([key, value]) => info.labels?.[key] === value) &&
    (parent === undefined || info.parent?.id === parent) &&
    (idleMs === undefined || Date.now() - info.updatedAt >= idleMs)
  )
}

export class MemoryCatalogue implements Catalogue {
  /** In the order in which they were created. */
  readonly #sessions: ReadonlyMap<string, Catalogued>
  readonly #create: (key: string) => Catalogued

  constructor(sessions: ReadonlyMap<string, Catalogued>, create: (key: string) => Catalogued) {
    this.#sessions = sessions
    this.#create = create
  }

  async open(key: string, entry: Entry, { signal }: Abortable = {}): Promise<SessionLog> {
    signal?.throwIfAborted()
    return this.#sessions.get(key) ?? Object.assign(this.#create(key), { entry: structuredClone(entry) })
  }

  async label(key: string, changes: LabelChanges, { signal }: Abortable = {}): Promise<boolean> {
    signal?.throwIfAborted()
    const session = this.#sessions.get(key)
    if (!session) return false
    session.entry = relabelled(session.entry, changes)
    return true
  }

  async fork(key: string, entry: Entry, source: ForkSource, batch: Batch, { signal }: Abortable = {}) {
    signal?.throwIfAborted()
    const [taken, parent] = [this.#sessions.get(key), this.#sessions.get(source.key)]
    if (taken) return taken.holds(batch) ? 'forked' : 'taken'
    if (parent?.info.createdAt !== source.createdAt || !parent.isUnchangedSince(source.head)) return 'stale'
    Object.assign(this.#create(key), { entry: structuredClone(entry) }).inherit(parent, batch)
    return 'forked'
  }

  async list(query: CatalogueQuery, { signal }: Abortable = {}): Promise<SessionPage> {
    signal?.throwIfAborted()
    const [before] = query.cursor === undefined ? [Number.POSITIVE_INFINITY] : readCursor(query.cursor)
    const found = []
    for (const [key, session] of [...this.#sessions].reverse()) {
      const { place, entry } = session
      const info = { ...session.info, ...nameOfKey(key), ...entry }
      if (place[0] < before && matches(info, query)) found.push({ place, info: structuredClone(info) })
      if (found.length > query.limit) break
    }
    return pageOf(found, query.limit)
  }
}
