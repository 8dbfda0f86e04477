import { hostname } from 'node:os'
import { LRUCache } from 'lru-cache'
import { z } from 'zod'
import type { Abortable } from '../base/waiting.js'
import type { RecoverOptions, Recovery } from '../compaction/recovery.js'
import { Journal } from '../log/journal.js'
import type { EventLog, SessionInfo, SessionLog } from '../log/log.js'
import { hasCode, messageOf, noSuchSession, parse } from '../model/errors.js'
import { type Header, headerSchema } from '../model/header.js'
// biome-ignore lint/style/noRestrictedImports: a session runs the hooks and asks the meter that plugins installed
import type { Registry } from '../plugins/registry.js'
import { linkedIn } from './links.js'
import { Session } from './session.js'

export const sessionOptionsSchema = z.strictObject({
  /** Names this worker in the compactions that it starts. */
  owner: z
    .string()
    .min(1)
    .default(() => `${hostname()}:${process.pid}`),
  /** How long after its owner's last sign of life a compaction counts as an orphan. */
  leaseMs: z.int().positive().default(10_000),
  /** How long a step that cannot fit waits for another worker's compaction. */
  lockWaitMs: z.int().nonnegative().default(120_000),
  /** How often a step is tried again after its provider's error made the surface shrink. */
  overflowRetries: z.int().nonnegative().default(2),
  /** How many sessions stay in memory between uses, and for how long. */
  maxIdleSessions: z.int().positive().default(256),
  idleSessionMs: z.int().positive().default(60_000),
})

export interface SessionDependencies extends z.output<typeof sessionOptionsSchema> {
  readonly registry: Registry
  /** A header with the tools of plugins after the host's own. */
  readonly declareTools: (header: Header) => Header
  readonly closed: AbortSignal
}

const idSchema = z
  .string()
  .min(1, 'it is empty')
  .max(256)
  .refine((id) => id.isWellFormed() && !/\p{Cc}/u.test(id), 'it holds a control character or a lone surrogate')

export function checkSessionId(id: unknown): string {
  return parse(idSchema, id, 'bad-options', 'session id')
}

/** The way to sessions. It keeps recent ones in memory; one that has left is opened again from its snapshot. */
export class Sessions {
  readonly #deps: SessionDependencies
  readonly #recent: LRUCache<string, { log: EventLog; session: Session }>

  constructor(deps: SessionDependencies) {
    this.#deps = deps
    const { maxIdleSessions: max, idleSessionMs: ttl, closed } = deps
    this.#recent = new LRUCache({ max, ttl, ttlAutopurge: true })
    closed.addEventListener('abort', () => this.#recent.clear())
  }

  get #log(): EventLog {
    return this.#deps.registry.get('log')
  }

  /** Opens a session, creating it if need be. It finishes an orphaned compaction, and applies the header's fields. */
  async open(id: string, header?: Header, options: Abortable = {}): Promise<Session> {
    if (header) parse(headerSchema, header, 'bad-options', `the header of session "${id}"`)
    const session =
      (await this.#recall(id, options)) ?? (await this.#load(id, await this.#log.open(id, options), options))
    if (session.state.bracket) await session.recover(options)
    // A server opens its session with the same header for every request, which must not lift a learned window.
    const window = header?.window === session.state.header.window ? undefined : header?.window
    if (header) await session.setHeader({ ...header, window }, options)
    return session
  }

  /** An existing session, exactly as its log has it: this appends nothing. It fails with `not-found`. */
  async get(id: string, options: Abortable = {}): Promise<Session> {
    const recent = await this.#recall(id, options)
    if (recent) return recent
    const log = await this.#log.find(id, options)
    if (!log) throw noSuchSession(id)
    return this.#load(id, log, options)
  }

  list(options?: Abortable): AsyncIterable<SessionInfo> {
    return this.#log.list(options)
  }

  /** Finishes the orphaned compactions of all sessions, and reports on each open one that it found. */
  async recover(options: RecoverOptions = {}): Promise<Recovery[]> {
    const reports: Recovery[] = []
    for await (const { session, compaction } of this.#log.locked(options)) {
      try {
        const report = await (await this.get(session, options)).recover(options)
        if (report) reports.push(report)
      } catch (error) {
        if (hasCode(error, 'not-found', 'session-deleted')) continue
        if (!hasCode(error, 'invalid-event', 'newer-format')) throw error
        reports.push({ session, compaction, owner: 'unknown', outcome: 'unreadable', reason: messageOf(error) })
      }
    }
    return reports
  }

  /**
   * Erases a whole session, and those linked to it. With `idleMs` it erases only this one, and only if nothing was
   * appended for that long: a linked session has an age of its own. False if it erased nothing.
   */
  async delete(id: string, options: Abortable & { idleMs?: number } = {}): Promise<boolean> {
    this.#recent.delete(checkSessionId(id))
    // The links go first, so that after a crash the session that lists them is still there to be erased again.
    if (options.idleMs === undefined)
      for (const linked of await this.#linkedTo(id, options)) await this.#log.delete(linked, options)
    return this.#log.delete(id, options)
  }

  async #linkedTo(id: string, { signal }: Abortable): Promise<string[]> {
    try {
      const log = await this.#log.find(id, { signal })
      return log ? await linkedIn(log, { signal }) : []
    } catch (error) {
      if (hasCode(error, 'newer-format', 'invalid-event', 'session-deleted')) return []
      throw error
    }
  }

  async #recall(id: string, options: Abortable): Promise<Session | undefined> {
    const recent = this.#recent.get(checkSessionId(id), { updateAgeOnGet: true })
    if (recent?.log !== this.#log) return undefined
    try {
      await recent.session.refresh(options)
      return recent.session
    } catch (error) {
      if (!hasCode(error, 'session-deleted')) throw error
      this.#recent.delete(id)
      return undefined
    }
  }

  async #load(id: string, log: SessionLog, options: Abortable): Promise<Session> {
    const { registry, closed } = this.#deps
    const logger = registry.logger.child({ session: id })
    const journal = new Journal(log, { logger, closed, projections: () => registry.all('projection') })
    await journal.refresh(options)
    const session = new Session(id, journal, this.#deps)
    this.#recent.set(id, { log: this.#log, session })
    return session
  }
}
