import { setMaxListeners } from 'node:events'
import { type Logger, pino } from 'pino'
import { z } from 'zod'
import { Queue } from '../base/waiting.js'
import type { EventLog } from '../log/log.js'
import { FoldbackError, parse } from '../model/errors.js'
import type { CompactionEngine, Previews } from '../seams/engine.js'
import type { Llm } from '../seams/llm.js'
import type { TokenMeter } from '../seams/meter.js'
import { Sessions, sessionOptionsSchema } from '../session/sessions.js'
import { Installation, runAll } from './installation.js'
import type { Extensions, Lookup, Plugin, ServiceName, Services } from './plugin.js'
import { Registry } from './registry.js'
import { Tools } from './tools.js'

const optionsSchema = sessionOptionsSchema.extend({
  /** It is never given message content or credentials. The default is silent. */
  logger: z.custom<Logger>((value) => typeof value === 'object' && value !== null && 'child' in value).optional(),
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
  readonly #sessions: Sessions
  readonly #tools: Tools
  readonly #changes = new Queue()
  readonly #closed = new AbortController()
  /** Running plugins are in the order in which they started, which is an order of dependency. */
  #installed: Installation[] = []

  constructor(options: ContextOptions = {}) {
    const { logger, ...sessionOptions } = parse(optionsSchema, options, 'bad-options', 'Context')
    const closed = this.#closed.signal
    setMaxListeners(0, closed)
    this.logger = logger ?? pino({ level: 'silent' }, { write: () => undefined })
    this.#registry = new Registry(this.logger)
    this.#tools = new Tools(this.#registry)
    this.#sessions = new Sessions({ ...sessionOptions, registry: this.#registry, tools: this.#tools, closed })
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
  plugin<Options extends z.ZodType>(plugin: Plugin<Options>, options?: z.input<Options>): Promise<InstalledPlugin> {
    return this.#changes.run(async () => {
      this.#checkOpen()
      const parsed = parse(plugin.options, options ?? {}, 'bad-options', `plugin ${plugin.name}`)
      const installation = new Installation(plugin, parsed, this.#registry)
      this.#checkFits(installation)
      this.#installed.push(installation)
      try {
        await this.#startReady()
      } catch (error) {
        await this.#remove(installation).catch(() => undefined)
        throw error
      }
      return { dispose: () => this.#changes.run(() => this.#remove(installation)) }
    })
  }

  /** Stops every plugin, each before those that it needs. */
  dispose(): Promise<void> {
    return this.#changes.run(() => {
      this.#closed.abort()
      const stops = this.#installed.splice(0).map((installation) => () => installation.stop())
      return runAll(stops.reverse())
    })
  }

  async #startReady(): Promise<void> {
    for (;;) {
      const next = this.#installed.find(({ running, missing }) => !running && missing.length === 0)
      if (!next) return
      const others = this.#installed.filter((other) => other !== next)
      try {
        await next.start()
        this.#installed = [...others, next]
      } catch (error) {
        this.#installed = others
        throw error
      }
    }
  }

  async #remove(installation: Installation): Promise<void> {
    if (!this.#installed.includes(installation)) return
    const stopping = this.#dependents(installation)
    const stops = this.#installed.filter((other) => stopping.has(other)).map((other) => () => other.stop())
    this.#installed = this.#installed.filter((other) => other !== installation)
    await runAll(stops.reverse())
  }

  /** The installation, and all that need it, directly or not. */
  #dependents(installation: Installation): Set<Installation> {
    const found = new Set([installation])
    for (const { provides } of found) {
      for (const other of this.#installed) if (other.needs.some((name) => provides.includes(name))) found.add(other)
    }
    return found
  }

  #checkFits(installation: Installation): void {
    const { plugin, needs, provides } = installation
    for (const other of this.#installed) {
      const shared = other.provides.find((name) => provides.includes(name))
      if (shared) {
        const both = `${other.plugin.name} and ${plugin.name} both provide "${shared}"`
        throw new FoldbackError('plugin-conflict', `plugins ${both}; install only one`)
      }
    }
    for (const other of this.#dependents(installation)) {
      const needed = other.provides.find((name) => needs.includes(name))
      if (needed) {
        const cycle = `${plugin.name} needs "${needed}" from ${other.plugin.name}, which cannot start without it`
        throw new FoldbackError('plugin-conflict', `plugins form a cycle: ${cycle}`)
      }
    }
  }

  #checkOpen(): void {
    if (this.#closed.signal.aborted) throw new FoldbackError('missing-service', 'this context has been disposed')
  }

  #checkReady(): void {
    this.#checkOpen()
    const waiting = this.#installed.find(({ running }) => !running)
    if (!waiting) return
    const missing = waiting.missing.map((name) => `"${name}"`).join(' and ')
    const advice = `waits for ${missing}; install a plugin that provides it`
    throw new FoldbackError(
      'missing-service',
      `plugin ${waiting.plugin.name} ${missing ? advice : 'is still starting'}`,
    )
  }
}
