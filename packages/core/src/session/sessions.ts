import { z } from 'zod'
import { type Abortable, unlessFailed } from '../base/waiting.js'
import type { RecoverOptions, Recovery } from '../compaction/recovery.js'
import { type Catalogue, catalogueOf, everyMatch, type Parent, type SessionPage } from '../log/catalogue.js'
import type { EventLog, SessionInfo, SessionLog } from '../log/log.js'
import { FoldbackError, hasCode, messageOf, noSuchSession, parse } from '../model/errors.js'
import { type Header, headerSchema } from '../model/header.js'
import {
  checkSessionId,
  type LabelChanges,
  type Labels,
  labelChangesSchema,
  labelsSchema,
  nameOfKey,
  type SessionName,
  sessionKey,
} from '../model/names.js'
import { type ForkOptions, fork } from './fork.js'
import { erasedLabels, hasLabels, relabel, rememberLabels } from './labels.js'
import { linkedIn } from './links.js'
import { attachPool, type Pool, poolOf } from './pool.js'
import { type RedactionReport, type RedactOptions, redact } from './redact.js'
import { type Conditions, conditionsOf, narrows, type Selection } from './selection.js'
import type { Session } from './session.js'

export interface OpenOptions extends Abortable {
  /** Sets these, and leaves the session's other labels alone. */
  labels?: Labels | undefined
  /** The session whose sub-agent this one is. A new session records it, and inherits its labels. */
  parent?: string | undefined
  /** @internal The same, for another conversation that a host sent under that session's id. Adapters give it. */
  linkOf?: string | undefined
}

const pagingSchema = z.object({ limit: z.int().min(1).max(1000).default(50), cursor: z.string().optional() })

/** The way to the sessions of one tenant, or to those that have none. */
export class Sessions {
  readonly #pool: Pool
  readonly #tenant: string | undefined

  constructor(pool: Pool, tenant: string | undefined) {
    this.#pool = pool
    this.#tenant = tenant
    attachPool(this, pool)
  }

  get tenant(): string | undefined {
    return this.#tenant
  }

  /** Opens a session, creating it if need be. It finishes an orphaned compaction, and applies the header's fields. */
  async open(id: string, header?: Header, given: OpenOptions = {}): Promise<Session> {
    const [name, options, { labels = {} }] = [this.#name(id), { signal: given.signal }, given]
    if (header) parse(headerSchema, header, 'bad-options', `the header of session "${id}"`)
    parse(labelsSchema, labels, 'bad-options', `the labels of session "${id}"`)
    const session =
      (await this.#pool.recall(name, options)) ??
      (await this.#pool.load(name, await this.#openLog(name, given), options))
    if (!hasLabels(session, labels)) {
      await relabel(this.#catalogue('labels'), name, await erasedLabels(session.host.eraser, labels, options), options)
      rememberLabels(session, labels)
    }
    if (session.state.bracket) await session.recover(options)
    // A server opens its session with the same header for every request, which must not lift a learned window.
    const window = header?.window === session.state.header.window ? undefined : header?.window
    if (header) await session.setHeader({ ...header, window }, options)
    return session
  }

  /** An existing session, exactly as its log has it: this appends nothing. It fails with `not-found`. */
  async get(id: string, options: Abortable = {}): Promise<Session> {
    const name = this.#name(id)
    const recent = await this.#pool.recall(name, options)
    if (recent) return recent
    const log = await this.#log.find(sessionKey(name), options)
    if (!log) throw noSuchSession(id)
    return this.#pool.load(name, log, options)
  }

  /** Starts a new session from another as of one of its events. It inherits the labels, and outlives its parent. */
  fork(id: string, newId: string, options: ForkOptions = {}): Promise<Session> {
    return fork(this, id, newId, options)
  }

  /** A session's labels, lineage and times, found without reading its log. Undefined if there is no such session. */
  async info(id: string, options?: Abortable): Promise<SessionInfo | undefined> {
    const query = { tenant: this.#tenant ?? null, id: checkSessionId(id), limit: 1 }
    return (await this.#catalogue('labels and lineage').list(query, options)).sessions[0]
  }

  /** Changes labels of a session and of those linked to it. `null` removes one. It fails with `not-found`. */
  async label(id: string, changes: LabelChanges, options: Abortable = {}): Promise<void> {
    const name = this.#name(id)
    parse(labelChangesSchema, changes, 'bad-options', `the labels of session "${id}"`)
    const catalogue = this.#catalogue('labels')
    // A session whose log cannot be read can still be labelled.
    const session = await this.get(id, options).catch((error) => {
      if (!hasCode(error, 'invalid-event', 'newer-format')) throw error
    })
    const erased = await erasedLabels(session ? session.host.eraser : this.#pool.eraser, changes, options)
    if (!(await relabel(catalogue, name, erased, options))) throw noSuchSession(id)
    if (session) rememberLabels(session, {})
  }

  /** All sessions that match, the newest first. */
  async *list({ signal, ...selection }: Selection & Abortable = {}): AsyncIterable<SessionInfo> {
    const conditions = conditionsOf(selection, this.#tenant)
    if (!this.#log.catalogue && !narrows(conditions)) yield* this.#log.list({ signal })
    else yield* everyMatch(this.#catalogue('such listings'), conditions, { signal })
  }

  /** One page of the same. Whatever is written meanwhile, the cursor repeats no session and skips none that was there. */
  async page(options: Selection & Abortable & z.input<typeof pagingSchema> = {}): Promise<SessionPage> {
    const { signal, limit, cursor, ...selection } = options
    const paging = parse(pagingSchema, { limit, cursor }, 'bad-options', 'the page of sessions')
    return this.#catalogue('pages').list({ ...conditionsOf(selection, this.#tenant), ...paging }, { signal })
  }

  /**
   * Finishes the orphaned compactions of the sessions that match, and reports on each open one that it found. It finds
   * out whether their owners are alive, unless `wait` is false.
   * Outside a tenant's scope it looks at every tenant, unless told not to.
   */
  async recover({ signal, force, wait = true, ...selection }: RecoverOptions & Selection = {}): Promise<Recovery[]> {
    const conditions = conditionsOf({ everyTenant: this.#tenant === undefined, ...selection }, this.#tenant)
    const found: Promise<Recovery | undefined>[] = []
    for await (const { session: key, compaction } of this.#log.locked({ signal })) {
      const { id, ...tenancy } = nameOfKey(key)
      if (!(await this.#meets({ id, ...tenancy }, conditions, { signal }))) continue
      const unreadable = (error: unknown): Recovery | undefined => {
        if (hasCode(error, 'not-found', 'session-deleted')) return undefined
        if (!hasCode(error, 'invalid-event', 'newer-format')) throw error
        return { session: id, compaction, owner: 'unknown', outcome: 'unreadable', reason: messageOf(error) }
      }
      // Sessions are opened one at a time, and their leases are watched side by side.
      const opening = this.#of(tenancy.tenant).get(id, { signal })
      const report = opening
        .then((session) => session.recover({ signal, force, wait }))
        .catch(unreadable)
        .then((recovery) => recovery && { ...recovery, ...tenancy })
      found.push(report)
      void unlessFailed(report)
      await unlessFailed(opening)
    }
    return (await Promise.all(found)).flatMap((report) => report ?? [])
  }

  /**
   * Erases a whole session, and those linked to it. With `idleMs` it erases only this one, and only if nothing was
   * appended for that long: a linked session has an age of its own. False if it erased nothing.
   */
  async delete(id: string, options: Abortable & { idleMs?: number } = {}): Promise<boolean> {
    const name = this.#name(id)
    if (options.idleMs !== undefined && (typeof options.idleMs !== 'number' || Number.isNaN(options.idleMs)))
      throw new FoldbackError(
        'bad-options',
        `idleMs is ${options.idleMs}, so session "${id}" was not erased; give a number`,
      )
    // The links go first, so that after a crash the session that lists them is still there to be erased again.
    const linked = options.idleMs === undefined ? await this.#linkedTo(name, options) : []
    for (const each of linked) await this.#erase({ ...name, id: each }, options)
    return this.#erase(name, options)
  }

  /** Erases the sessions that match, and gives their number. In a tenant's scope, no condition means all of them. */
  async deleteAll({ signal, ...selection }: Selection & Abortable = {}): Promise<number> {
    if (!narrows(conditionsOf(selection, this.#tenant)))
      throw new FoldbackError('bad-options', 'say which sessions to erase: a tenant, labels, a prefix or idleMs')
    let erased = 0
    for await (const { id, tenant } of this.list({ ...selection, signal })) {
      // The log checks the age again as it erases, since a worker may have just come back to the session.
      if (await this.#of(tenant).delete(id, { idleMs: selection.idleMs, signal })) erased++
    }
    return erased
  }

  /**
   * Erases a text, and every piece of it, from sessions that then go on. It reports on those that held it.
   * Each session changes atomically; after a failure, call it again.
   */
  async redact(text: string, options: RedactOptions): Promise<RedactionReport[]> {
    const tenant = this.#tenant
    const list = (labels?: Labels) => this.list({ labels, everyTenant: tenant === undefined, signal: options.signal })
    return redact({ pool: this.#pool, tenant, list }, text, options ?? {})
  }

  get #log(): EventLog {
    return this.#pool.log
  }

  #catalogue(purpose: string): Catalogue {
    return catalogueOf(this.#log, purpose)
  }

  #of(tenant: string | undefined): Sessions {
    return new Sessions(this.#pool, tenant)
  }

  #name(id: string): SessionName {
    if (this.#tenant !== undefined) this.#catalogue('tenants')
    return { id: checkSessionId(id), tenant: this.#tenant }
  }

  async #openLog(name: SessionName, given: OpenOptions): Promise<SessionLog> {
    const [key, options] = [sessionKey(name), { signal: given.signal }]
    // A log with no catalogue still has linked sessions, which only their root's events list.
    const parent = parentIn(this.#log.catalogue ? given : { parent: given.parent })
    const labels = await erasedLabels(this.#pool.eraser, given.labels ?? {}, options)
    if (Object.keys(labels).length === 0 && !parent) return this.#log.open(key, options)
    const catalogue = this.#catalogue('labels and lineage')
    const inherited = parent && (await this.info(parent.id, options))?.labels
    return catalogue.open(key, { labels: { ...inherited, ...labels }, parent }, options)
  }

  async #meets({ id, tenant }: SessionName, conditions: Conditions, options: Abortable): Promise<boolean> {
    if (conditions.tenant !== undefined && conditions.tenant !== (tenant ?? null)) return false
    if (!narrows(conditions)) return true
    const query = { ...conditions, tenant: tenant ?? null, id, limit: 1 }
    return (await this.#catalogue('such selections').list(query, options)).sessions.length > 0
  }

  #erase(name: SessionName, options: Abortable & { idleMs?: number }): Promise<boolean> {
    this.#pool.forget(name)
    return this.#log.delete(sessionKey(name), options)
  }

  async #linkedTo(name: SessionName, { signal }: Abortable): Promise<string[]> {
    try {
      const log = await this.#log.find(sessionKey(name), { signal })
      return log ? await linkedIn(name.id, log, { signal }) : []
    } catch (error) {
      if (hasCode(error, 'newer-format', 'invalid-event', 'session-deleted')) return []
      throw error
    }
  }
}

/** The session `id` as this process last saw it, unless opening `root` with these labels would have something to write. */
export function inMemory(sessions: Sessions, root: string, id: string, labels: Labels = {}): Session | undefined {
  const [opened, session] = [root, id].map((each) => poolOf(sessions).peek({ id: each, tenant: sessions.tenant }))
  return hasLabels(opened, labels) ? session : undefined
}

function parentIn({ parent, linkOf }: OpenOptions): Parent | undefined {
  if (linkOf !== undefined) return { id: checkSessionId(linkOf), relation: 'link' }
  return parent === undefined ? undefined : { id: checkSessionId(parent), relation: 'sub-agent' }
}
