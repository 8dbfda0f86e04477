import { setMaxListeners } from 'node:events'
import type { Logger } from 'pino'
import type { Observable } from 'rxjs'
import { z } from 'zod'
import { silentLogger } from '../base/silent-logger.js'
import { bracketsClosed } from '../compaction/bracket.js'
import type { EventLog } from '../log/log.js'
import { TenantLog } from '../log/tenant-log.js'
import { FoldbackError, parse } from '../model/errors.js'
import { checkTenant, outOfScope } from '../model/names.js'
import { type Waiting, Waits } from '../observing/waits.js'
import type { CompactionEngine, Previews } from '../seams/engine.js'
import type { Llm } from '../seams/llm.js'
import type { TokenMeter } from '../seams/meter.js'
import { Pool, type SessionSettings, sessionOptionsSchema } from '../session/pool.js'
import { Sessions } from '../session/sessions.js'
import { Installation } from './installation.js'
import { Installer } from './installer.js'
import type { Extensions, Lookup, Plugin, ServiceName, Services } from './plugin.js'
import { Registry } from './registry.js'
import { Tools } from './tools.js'

const optionsSchema = sessionOptionsSchema.extend({
  /** It is never given message content or credentials. The default is silent. */
  logger: z.custom<Logger>((value) => typeof value === 'object' && value !== null && 'child' in value).optional(),
  /** Its options, services, extensions and hooks serve this context too, which may add its own. It sees nothing of them. */
  parent: z.custom<Context>((value): boolean => value instanceof Context, 'expected a Context').optional(),
})

export type ContextOptions = z.input<typeof optionsSchema>

export interface InstalledPlugin {
  /** Removes all that it registered. Plugins that need it stop, and wait for another provider. */
  dispose(): Promise<void>
}

/** What a context shares with the scopes of its tenants. */
interface Shared {
  readonly options: SessionSettings
  readonly registry: Registry
  readonly installer: Installer
  readonly pool: Pool
  readonly waits: Waits
  readonly disposed: AbortController
  /** Aborts when the context, or one above it, is disposed. */
  readonly closed: AbortSignal
}

function share({ logger, parent: _, ...options }: z.output<typeof optionsSchema>, above: Shared | undefined): Shared {
  const disposed = new AbortController()
  const closed = above ? AbortSignal.any([disposed.signal, above.closed]) : disposed.signal
  setMaxListeners(0, closed)
  const registry = new Registry(logger ?? above?.registry.logger ?? silentLogger(), above?.registry)
  const tools = new Tools(registry)
  const waits = new Waits(closed, registry.logger)
  const pool = new Pool({ ...options, registry, waits, declareTools: (header) => tools.declareIn(header), closed })
  return { options, registry, installer: above?.installer ?? new Installer(), pool, waits, disposed, closed }
}

/** How `forTenant` asks the constructor for a scope. Nothing outside this file can. */
class TenantScope {
  constructor(
    readonly shared: Shared,
    readonly tenant: string,
  ) {}
}

/** The plugins that work together, and the services that they provide. */
export class Context implements Lookup {
  readonly logger: Logger
  /** The one tenant whose sessions this context reaches, if it came from `forTenant` or is a child of one that did. */
  readonly tenant: string | undefined
  readonly #shared: Shared
  /** A tenant's scope owns nothing: what it shares belongs to the context that it came from. */
  readonly #isScope: boolean
  readonly #sessions: Sessions
  readonly #tools: Tools

  constructor(options: ContextOptions = {}) {
    this.#isScope = options instanceof TenantScope
    if (options instanceof TenantScope) {
      this.#shared = options.shared
      this.tenant = options.tenant
    } else {
      const parsed = parse(optionsSchema, options, 'bad-options', 'Context')
      const above = parsed.parent ? parsed.parent.#shared : undefined
      const inherited = Object.entries(above?.options ?? {}).filter(([key]) => Reflect.get(options, key) === undefined)
      this.#shared = share({ ...parsed, ...Object.fromEntries(inherited) }, above)
      this.tenant = parsed.parent?.tenant
    }
    this.logger = this.#registry.logger
    this.#tools = new Tools(this.#registry, this.tenant)
    this.#sessions = new Sessions(this.#shared.pool, this.tenant)
  }

  /** This context as one tenant sees it, with no way to another's sessions. It is cheap, and needs no disposal. */
  forTenant(id: string): Context {
    const tenant = checkTenant(id)
    if (this.tenant !== undefined && this.tenant !== tenant) throw outOfScope(this.tenant)
    return new Context(new TenantScope(this.#shared, tenant) as ContextOptions)
  }

  get sessions(): Sessions {
    this.#checkReady()
    return this.#sessions
  }

  /** Tells when a step starts and stops waiting for a pass, a draft or a lock. A tenant's scope hears only of its own. */
  get waiting$(): Observable<Waiting> {
    return this.#shared.waits.of(this.tenant)
  }

  get tools(): Tools {
    this.#checkReady()
    return this.#tools
  }

  get log(): EventLog {
    return this.get('log')
  }

  get tokenMeter(): TokenMeter {
    return this.get('tokenMeter')
  }

  get llm(): Llm {
    return this.get('llm')
  }

  get compaction(): CompactionEngine {
    return this.get('compaction')
  }

  get previews(): Previews {
    return this.get('previews')
  }

  get<Name extends ServiceName>(name: Name): Services[Name] {
    this.#checkReady()
    return this.#inScope(name, this.#registry.get(name))
  }

  optional<Name extends ServiceName>(name: Name): Services[Name] | undefined {
    this.#checkReady()
    const service = this.#registry.optional(name)
    return service && this.#inScope(name, service)
  }

  all<Name extends keyof Extensions>(name: Name): Extensions[Name][] {
    this.#checkReady()
    return this.#registry.all(name)
  }

  /** Installs a plugin. It starts as soon as the services that it needs are there, so the order is free. */
  async plugin<Options extends z.ZodType>(
    plugin: Plugin<Options>,
    options?: z.input<Options>,
  ): Promise<InstalledPlugin> {
    if (typeof plugin?.start !== 'function' || typeof plugin.options?.safeParse !== 'function') {
      const what = 'a plugin has a name, a start function, and a zod schema as its options'
      throw new FoldbackError('bad-options', `${what}; with no options, give z.strictObject({})`)
    }
    if (this.#isScope) {
      const what = `plugin ${plugin.name} cannot be installed in a tenant's scope`
      throw new FoldbackError('bad-options', `${what}; install it in the context itself, or in a child of the scope`)
    }
    const installation = await this.#shared.installer.install(() => {
      this.#checkOpen()
      const parsed = parse(plugin.options, options ?? {}, 'bad-options', `plugin ${plugin.name}`)
      return new Installation(plugin, parsed, this.#registry)
    })
    return { dispose: () => this.#shared.installer.remove(() => [installation]) }
  }

  /** Stops every plugin of this context and of its children, each before those that it needs. */
  async dispose(): Promise<void> {
    if (this.#isScope) return
    return this.#shared.installer.remove(async (installed) => {
      this.#shared.disposed.abort()
      await bracketsClosed()
      return installed.filter(({ registry }) => registry.isWithin(this.#registry))
    })
  }

  get #registry(): Registry {
    return this.#shared.registry
  }

  #inScope<Name extends ServiceName>(name: Name, service: Services[Name]): Services[Name] {
    if (name !== 'log' || this.tenant === undefined) return service
    return new TenantLog(service as EventLog, this.tenant) as EventLog as Services[Name]
  }

  #checkOpen(): void {
    if (this.#shared.closed.aborted) throw new FoldbackError('missing-service', 'this context has been disposed')
  }

  #checkReady(): void {
    this.#checkOpen()
    const waiting = this.#shared.installer.waitingIn(this.#registry)
    if (!waiting) return
    const missing = waiting.missing.map((name) => `"${name}"`).join(' and ')
    const advice = `waits for ${missing}; install a plugin that provides it`
    throw new FoldbackError(
      'missing-service',
      `plugin ${waiting.plugin.name} ${missing ? advice : 'is still starting'}`,
    )
  }
}
