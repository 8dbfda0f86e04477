import { LRUCache } from 'lru-cache'
import { z } from 'zod'
import type { Abortable } from '../base/waiting.js'
import { MAX_TIMER_MS } from '../compaction/deadline.js'
import { defaultOwner } from '../compaction/owner.js'
import { Eraser } from '../erase/eraser.js'
import { fencing } from '../log/fence.js'
import { Journal } from '../log/journal.js'
import type { EventLog, SessionLog } from '../log/log.js'
import { tracedLog } from '../log/traced-log.js'
import { hasCode } from '../model/errors.js'
import type { DeclareTools } from '../model/header.js'
import { type SessionName, sessionKey } from '../model/names.js'
import type { Waits } from '../observing/waits.js'
// biome-ignore lint/style/noRestrictedImports: a session runs the hooks and asks the meter that plugins installed
import type { Registry } from '../plugins/registry.js'
import { Session } from './session.js'

export const sessionOptionsSchema = z.strictObject({
  /** Names this worker in the compactions that it starts. */
  owner: z.string().min(1).default(defaultOwner),
  /** How long after its owner's last sign of life a compaction counts as an orphan. */
  leaseMs: z.int().positive().default(10_000),
  /** How long a step waits, in all, for drafts, summaries and locks. After that it compacts with no model. */
  maxWaitMs: z.int().nonnegative().max(MAX_TIMER_MS).default(120_000),
  /** If it is set and shorter, a step fails with `compaction-busy` after waiting this long for another worker's lock. */
  lockWaitMs: z.int().nonnegative().optional(),
  /** How often a step is tried again after its provider's error made the surface shrink. */
  overflowRetries: z.int().nonnegative().default(2),
  /** Puts messages, and the arguments and results of our tools, into spans. */
  captureContent: z.boolean().default(false),
  /** How many sessions stay in memory between uses, and for how long. */
  maxIdleSessions: z.int().positive().default(256),
  idleSessionMs: z.int().positive().default(60_000),
})

export type SessionSettings = z.output<typeof sessionOptionsSchema>

export interface SessionDependencies extends SessionSettings {
  readonly registry: Registry
  readonly declareTools: DeclareTools
  readonly closed: AbortSignal
  readonly waits: Waits
}

/** The recent sessions of a context and of all its tenants, under one bound. One that has left opens from its snapshot. */
export class Pool {
  readonly #deps: SessionDependencies
  readonly #recent: LRUCache<string, { log: EventLog; session: Session }>

  constructor(deps: SessionDependencies) {
    this.#deps = deps
    const { maxIdleSessions: max, idleSessionMs: ttl, closed } = deps
    this.#recent = new LRUCache({ max, ttl, ttlAutopurge: true })
    closed.addEventListener('abort', () => this.#recent.clear())
  }

  /** The whole log, with every tenant's sessions. */
  get log(): EventLog {
    return this.#deps.registry.get('log')
  }

  /** Erases what the filters find. A session's own eraser knows its redactions too. */
  get eraser(): Eraser {
    return new Eraser(this.#deps.registry.all('filter'))
  }

  get owner(): string {
    return this.#deps.owner
  }

  /** The session, caught up with its log, if it is in memory. */
  async recall(name: SessionName, options: Abortable): Promise<Session | undefined> {
    const session = this.peek(name)
    try {
      await session?.refresh(options)
      return session
    } catch (error) {
      if (!hasCode(error, 'session-deleted')) throw error
      this.forget(name)
      return undefined
    }
  }

  async load(name: SessionName, log: SessionLog, options: Abortable): Promise<Session> {
    const { registry, closed } = this.#deps
    const logger = registry.logger.child({ session: name.id, tenant: name.tenant })
    const own = this.log.catalogue ? [] : [fencing]
    const journal = new Journal(tracedLog(log, name.id), {
      logger,
      closed,
      projections: () => [...registry.all('projection'), ...own],
      filters: () => registry.all('filter'),
    })
    await journal.refresh(options)
    const session = new Session(name, journal, this.#deps)
    this.#recent.set(sessionKey(name), { log: this.log, session })
    return session
  }

  /** The same, without asking the log. */
  peek(name: SessionName): Session | undefined {
    const recent = this.#recent.get(sessionKey(name), { updateAgeOnGet: true })
    return recent?.log === this.log ? recent.session : undefined
  }

  forget(name: SessionName): void {
    this.#recent.delete(sessionKey(name))
  }
}

const pools = new WeakMap<object, Pool>()

/** The pool is no member of `Sessions`, since those are public and it reaches every tenant. */
export function attachPool(sessions: object, pool: Pool): void {
  pools.set(sessions, pool)
}

export function poolOf(sessions: object): Pool {
  return pools.get(sessions) as Pool
}
