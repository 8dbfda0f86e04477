// Which sessions a redaction reaches, and in what order.
import { z } from 'zod'
import type { Abortable } from '../base/waiting.js'
import { Pieces } from '../erase/pieces.js'
import { replaced } from '../erase/ranges.js'
import { Recognizer } from '../erase/recognizer.js'
import { everyMatch } from '../log/catalogue.js'
import type { SessionInfo } from '../log/log.js'
import { cannotRedact, type Extent, type Order, Redaction } from '../log/redaction.js'
import { FoldbackError, hasCode, messageOf, noSuchSession, parse } from '../model/errors.js'
import type { Event } from '../model/events.js'
import { linkOf } from '../model/link.js'
import { idSchema, labelsSchema, type SessionName, sessionKey } from '../model/names.js'
import { REDACTED } from '../model/notes.js'
import { ownLinks } from './links.js'
import type { Pool } from './pool.js'

const optionsSchema = z.strictObject({
  /** These, with their linked sessions, forks and sub-agents. */
  sessions: z.array(idSchema).min(1).optional(),
  /** Every session that holds the text: of the context's tenant, or outside a tenant's scope of all tenants. */
  all: z.boolean().optional(),
  /** Narrows `all`. */
  labels: labelsSchema.optional(),
  /** Who redacts, for the record. By default, the context's `owner`. */
  by: z.string().min(1).max(256).optional(),
  /** False stores no hash of the text. A host that sends it again then stores it again. */
  remember: z.boolean().default(true),
  /** Only reports. */
  dryRun: z.boolean().default(false),
})

export type RedactOptions = z.input<typeof optionsSchema> & Abortable

/** What a redaction did to one session, or would do. */
export interface RedactionReport extends Extent {
  readonly session: string
  readonly tenant?: string | undefined
  /** Set if the session's log is broken or from a later version. It is unchanged, and may still hold the text. */
  readonly problem?: string | undefined
}

/** A link that is this new may be about to be created by a worker that does not know of the redaction. */
const RECENT_LINK_MS = 600_000

type Named = SessionName & Pick<SessionInfo, 'labels' | 'parent'>

/** One call of `redact`, over all the sessions that it reaches. */
class RedactionRun {
  readonly reports: RedactionReport[] = []
  readonly #done = new Set<string>()

  constructor(
    readonly pool: Pool,
    readonly order: Order,
    readonly options: Abortable & { dryRun: boolean },
  ) {}

  /** A session goes before its children, so that those which are made later inherit the redaction. */
  async redactFamily(name: Named, searched?: Redaction): Promise<void> {
    const { log } = this.pool
    const { dryRun, signal } = this.options
    const key = sessionKey(name)
    if (this.#done.has(key)) return
    this.#done.add(key)
    const linked = await this.#guarded(name, async () => {
      const redaction = searched ?? (await this.#search(name))
      if (!dryRun) await redaction?.commit({ signal })
      if (redaction?.extent.places) this.#report(name, redaction.extent)
      // A session in this process's memory lets go of the text at once.
      await this.pool.recall(name, { signal })
      return this.#linkedTo(name, redaction?.links ?? [])
    })
    const query = { tenant: name.tenant ?? null, parent: name.id }
    for await (const child of log.catalogue ? everyMatch(log.catalogue, query, { signal }) : [])
      await this.redactFamily(child)
    for (const id of linked ?? []) await this.redactFamily(await this.infoOf({ id, tenant: name.tenant }))
  }

  /** It goes round until a listing shows no new session, since a fork may be made of one that is yet to be redacted. */
  async redactWhereFound(list: () => AsyncIterable<SessionInfo>): Promise<void> {
    const seen = new Set<string>()
    for (let reported = -1; reported < this.reports.length; ) {
      reported = this.reports.length
      for await (const info of list()) {
        const key = sessionKey(info)
        if (this.#done.has(key) || seen.has(key)) continue
        seen.add(key)
        const redaction = await this.#guarded(info, () => this.#search(info))
        if (!redaction?.isTelling) continue
        // The host may send the text under the same id again, in a conversation that gets a new link.
        if (info.parent?.relation === 'link')
          await this.redactFamily(await this.infoOf({ id: info.parent.id, tenant: info.tenant }))
        await this.redactFamily(info, redaction)
      }
    }
  }

  async infoOf(name: SessionName): Promise<Named> {
    const query = { tenant: name.tenant ?? null, id: name.id, limit: 1 }
    return (await this.pool.log.catalogue?.list(query, this.options))?.sessions[0] ?? name
  }

  async #search(name: Named): Promise<Redaction | undefined> {
    const log = await this.pool.log.find(sessionKey(name), this.options)
    if (!log) return undefined
    if (!log.rewrite) throw cannotRedact()
    const redaction = new Redaction(log, this.order, name.labels)
    await redaction.search(this.options)
    return redaction
  }

  /** The ids of a session's links. Recent ones are created if they are missing, so that they get the redaction too. */
  async #linkedTo({ id, tenant, labels = {} }: Named, events: readonly Event[]): Promise<string[]> {
    const { log } = this.pool
    const { dryRun, signal } = this.options
    const idsSince = (time: number): string[] =>
      ownLinks(
        id,
        events.flatMap((event) => (event.time >= time && linkOf(event)) || []),
      ).map(({ session }) => session)
    for (const linked of dryRun ? [] : idsSince(Date.now() - RECENT_LINK_MS)) {
      const [key, parent] = [sessionKey({ id: linked, tenant }), { id, relation: 'link' } as const]
      await (log.catalogue?.open(key, { labels, parent }, { signal }) ?? log.open(key, { signal }))
    }
    return idsSince(0)
  }

  /** One session that cannot be read does not keep the text in all the others. */
  async #guarded<Result>(name: SessionName, work: () => Promise<Result>): Promise<Result | undefined> {
    try {
      return await work()
    } catch (error) {
      if (hasCode(error, 'invalid-event', 'newer-format'))
        this.#report(name, { places: 0, events: 0, problem: messageOf(error) })
      else if (!hasCode(error, 'session-deleted')) throw error
      return undefined
    }
  }

  #report({ id, tenant }: SessionName, found: Omit<RedactionReport, 'session'>): void {
    this.reports.push({ session: id, ...(tenant !== undefined && { tenant }), ...found })
  }
}

/** `list` gives the sessions of the caller's scope that have some labels. */
export async function redact(
  scope: { pool: Pool; tenant: string | undefined; list(labels?: Record<string, string>): AsyncIterable<SessionInfo> },
  text: string,
  { signal, ...given }: RedactOptions,
): Promise<RedactionReport[]> {
  const { pool, tenant } = scope
  const {
    sessions,
    all = false,
    labels,
    remember,
    dryRun,
    ...rest
  } = parse(optionsSchema, given, 'bad-options', 'redact')
  if (all === Boolean(sessions) || (sessions && labels))
    throw new FoldbackError('bad-options', 'redact takes either sessions, or all with any labels')
  const pieces = new Pieces(text)
  const who = rest.by ?? pool.owner
  const by = replaced(who, pieces.find(who), REDACTED.write())
  const run = new RedactionRun(
    pool,
    { pieces, by, recognizer: remember ? Recognizer.storedFor(pieces) : undefined },
    { dryRun, signal },
  )
  for (const id of sessions ?? []) {
    if (await pool.log.find(sessionKey({ id, tenant }), { signal })) continue
    // The text is easily given in the place of a name, and must not be repeated then.
    throw noSuchSession(pieces.find(id).length > 0 ? REDACTED.write() : id)
  }
  for (const id of sessions ?? []) await run.redactFamily(await run.infoOf({ id, tenant }))
  if (all) await run.redactWhereFound(() => scope.list(labels))
  return run.reports
}
