import { setMaxListeners } from 'node:events'
import { type Logger, pino } from 'pino'
import { z } from 'zod'
import type { EventLog } from '../log/log.js'
import { FoldbackError, parse } from '../model/errors.js'
import type { CompactionEngine, Previews } from '../seams/engine.js'
import type { Llm } from '../seams/llm.js'
import type { TokenMeter } from '../seams/meter.js'
import { Sessions, sessionOptionsSchema } from '../session/sessions.js'
import { Installation } from './installation.js'
import { Installer } from './installer.js'
import type { Extensions, Lookup, Plugin, ServiceName, Services } from './plugin.js'
import { Registry } from './registry.js'
import { Tools } from './tools.js'

const optionsSchema = sessionOptionsSchema.extend({
  /** It is never given message content or credentials. The default is silent. */
  logger: z.custom<Logger>((value) => typeof value === 'object' && value !== null && 'child' in value).optional(),
  /** Its services, extensions and hooks serve this context too, which may add its own. It sees nothing of them. */
  parent: z.custom<Context>((value): boolean => value instanceof Context, 'expected a Context').optional(),
})

export type ContextOptions = z.input<typeof optionsSchema>

export interface InstalledPlugin {
  /** Removes all that it registered. Plugins that need it stop, and wait for another provider. */
  dispose(): Promise<void>
}

/** The plugins that work together, and the services that they provide. */
export class Context implements Lookup {
  readonly logger: Logger
  readonly #registry: Registry
  readonly #installer: Installer
  readonly #sessions: Sessions
  readonly #tools: Tools
  readonly #disposed = new AbortController()
  /** Aborts when this context, or one above it, is disposed. */
  readonly #closed: AbortSignal

  constructor(options: ContextOptions = {}) {
    const { logger, parent, ...sessionOptions } = parse(optionsSchema, options, 'bad-options', 'Context')
    this.#closed = parent ? AbortSignal.any([this.#disposed.signal, parent.#closed]) : this.#disposed.signal
    setMaxListeners(0, this.#closed)
    this.logger = logger ?? parent?.logger ?? pino({ level: 'silent' }, { write: () => undefined })
    this.#installer = parent ? parent.#installer : new Installer()
    this.#registry = new Registry(this.logger, parent ? parent.#registry : undefined)
    this.#tools = new Tools(this.#registry)
    this.#sessions = new Sessions({
      ...sessionOptions,
      registry: this.#registry,
      declareTools: (header) => this.#tools.declareIn(header),
      closed: this.#closed,
    })
  }

  get sessions(): Sessions {
    this.#checkReady()
    return this.#sessions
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
    return this.#registry.get(name)
  }

  optional<Name extends ServiceName>(name: Name): Services[Name] | undefined {
    this.#checkReady()
    return this.#registry.optional(name)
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
    const installation = await this.#installer.install(() => {
      this.#checkOpen()
      const parsed = parse(plugin.options, options ?? {}, 'bad-options', `plugin ${plugin.name}`)
      return new Installation(plugin, parsed, this.#registry)
    })
    return { dispose: () => this.#installer.remove(() => [installation]) }
  }

  /** Stops every plugin of this context and of its children, each before those that it needs. */
  dispose(): Promise<void> {
    return this.#installer.remove((installed) => {
      this.#disposed.abort()
      return installed.filter(({ registry }) => registry.isWithin(this.#registry))
    })
  }

  #checkOpen(): void {
    if (this.#closed.aborted) throw new FoldbackError('missing-service', 'this context has been disposed')
  }

  #checkReady(): void {
    this.#checkOpen()
    const waiting = this.#installer.waitingIn(this.#registry)
    if (!waiting) return
    const missing = waiting.missing.map((name) => `"${name}"`).join(' and ')
    const advice = `waits for ${missing}; install a plugin that provides it`
    throw new FoldbackError(
      'missing-service',
      `plugin ${waiting.plugin.name} ${missing ? advice : 'is still starting'}`,
    )
  }
}
