import { z } from 'zod'
import { parseJson } from '../base/json.js'
import type { Abortable } from '../base/waiting.js'
import { FoldbackError } from '../model/errors.js'
import type { LabelChanges, Labels } from '../model/names.js'
import type { Batch, EventLog, SessionInfo, SessionLog } from './log.js'

/** The session, of the same tenant, from which another came. It may have been erased since. */
export interface Parent {
  readonly id: string
  /** A `link` is another conversation that a host sent under the parent's id. */
  readonly relation: 'fork' | 'link' | 'sub-agent'
  /** Of a fork: the last seq that it inherited. */
  readonly at?: number | undefined
}

/** What the catalogue holds of a session, beside its name. */
export interface Entry {
  readonly labels: Labels
  readonly parent?: Parent | undefined
}

/** The session that a fork copies, as it was when it was read. */
export interface ForkSource {
  readonly key: string
  readonly createdAt: number
  readonly head: number
}

/** A session matches if it meets every condition that is given. */
export interface CatalogueQuery {
  /** `null` stands for the sessions that have no tenant. */
  readonly tenant?: string | null | undefined
  readonly id?: string | undefined
  readonly prefix?: string | undefined
  readonly labels?: Labels | undefined
  readonly parent?: string | undefined
  /** Nothing was appended for this long, by the log's own clock. */
  readonly idleMs?: number | undefined
  readonly limit: number
  readonly cursor?: string | undefined
}

export interface SessionPage {
  readonly sessions: readonly SessionInfo[]
  /** Gives the next page. The last page has none. */
  readonly cursor?: string | undefined
}

/**
 * Tenants, labels and lineage. A log that has a catalogue stores a tenant's session under a key, which is the tenant,
 * U+001F and the id, and its own methods take and give such keys. Every session of the log is in its catalogue.
 */
export interface Catalogue {
  /** Like the log's `open`. A session that it creates has its entry from the start; one that exists keeps its own. */
  open(key: string, entry: Entry, options?: Abortable): Promise<SessionLog>
  /** Applies all of the changes at once, and leaves other labels alone. False if there is no such session. */
  label(key: string, changes: LabelChanges, options?: Abortable): Promise<boolean>
  /**
   * Creates a session from the source's events before `batch`, and then the batch: all at once, or not at all. A fork
   * that is already there with this batch is `forked`, and any other session under its key makes it `taken`. It is
   * `stale` if the source has been erased since it was read, or if one of its events has been rewritten.
   */
  fork(
    key: string,
    entry: Entry,
    source: ForkSource,
    batch: Batch,
    options?: Abortable,
  ): Promise<'forked' | 'taken' | 'stale'>
  /** The newest first, by when they were created, so that no write moves a session from one page to another. */
  list(query: CatalogueQuery, options?: Abortable): Promise<SessionPage>
}

export function catalogueOf({ catalogue }: EventLog, purpose: string): Catalogue {
  if (catalogue) return catalogue
  const what = `the installed log has no catalogue, which ${purpose} need`
  throw new FoldbackError('missing-service', `${what}; use PostgresLog or MemoryLog, or give yours a "catalogue"`)
}

/** A session's place in a listing: when it was created, in microseconds, and its key. */
export type Place = readonly [created: number, key: string]

const placeSchema = z.tuple([z.int(), z.string().refine((key) => !key.includes('\0') && key.isWellFormed())])

export function readCursor(cursor: string): Place {
  const { data } = placeSchema.safeParse(parseJson(Buffer.from(cursor, 'base64url').toString()))
  if (data) return data
  throw new FoldbackError('bad-options', 'the cursor is not one that a listing gave; start again without it')
}

/** The page for matches in order, of which one more than `limit` has been fetched to tell whether others follow. */
export function pageOf(matches: readonly { place: Place; info: SessionInfo }[], limit: number): SessionPage {
  const sessions = matches.slice(0, limit).map(({ info }) => info)
  if (matches.length <= limit) return { sessions }
  return { sessions, cursor: Buffer.from(JSON.stringify(matches[limit - 1]?.place)).toString('base64url') }
}

const PAGE_SESSIONS = 1000

/** All that match, a page at a time. */
export async function* everyMatch(
  catalogue: Catalogue,
  query: Omit<CatalogueQuery, 'limit' | 'cursor'>,
  options: Abortable,
): AsyncIterable<SessionInfo> {
  let cursor: string | undefined
  do {
    const page = await catalogue.list({ ...query, limit: PAGE_SESSIONS, cursor }, options)
    yield* page.sessions
    cursor = page.cursor
  } while (cursor !== undefined)
}
