import { FoldbackError } from '../model/errors.js'
import type { Plugin, Scope, ServiceName } from './plugin.js'
import type { Registry } from './registry.js'

/** One plugin with its options, in one context. It waits, or runs and owns all that it registered. */
export class Installation {
  readonly needs: readonly ServiceName[]
  readonly provides: readonly ServiceName[]
  readonly #options: unknown
  readonly #registry: Registry
  #cleanUps: (() => unknown)[] = []
  #running: AbortController | undefined

  constructor(
    readonly plugin: Plugin,
    options: unknown,
    registry: Registry,
  ) {
    this.needs = plugin.needs ?? []
    this.provides = plugin.provides ?? []
    this.#options = options
    this.#registry = registry
  }

  get running(): boolean {
    return this.#running !== undefined
  }

  get missing(): ServiceName[] {
    return this.needs.filter((name) => !this.#registry.optional(name))
  }

  /** A start that fails leaves nothing registered. */
  async start(): Promise<void> {
    this.#running = new AbortController()
    try {
      await this.plugin.start(this.#scope(this.#running.signal), this.#options)
      const unmet = this.provides.find((name) => !this.#registry.optional(name))
      if (unmet) throw this.#conflict(`says that it provides "${unmet}", but did not`)
    } catch (error) {
      await this.stop().catch(() => undefined)
      throw error
    }
  }

  /** Cleans up in reverse order. One failure does not keep the rest from running. */
  async stop(): Promise<void> {
    this.#running?.abort()
    this.#running = undefined
    await runAll(this.#cleanUps.splice(0).reverse())
  }

  #scope(signal: AbortSignal): Scope {
    const registry = this.#registry
    const register: Registry['register'] = (...binding) => {
      signal.throwIfAborted()
      const unregister = registry.register(...binding)
      this.#cleanUps.push(unregister)
      return unregister
    }
    return {
      signal,
      logger: registry.logger.child({ plugin: this.plugin.name }),
      get: (name) => registry.get(name),
      optional: (name) => registry.optional(name),
      all: (name) => registry.all(name),
      provide: (name, service) => {
        if (!this.provides.includes(name)) throw this.#conflict(`provides "${name}" without naming it in "provides"`)
        if (registry.optional(name)) throw this.#conflict(`provides "${name}" twice`)
        register('service', name, service)
      },
      add: (name, extension) => void register('extension', name, extension),
      on: (name, hook, { order = 0 } = {}) => void register('hook', name, { hook, order }),
      onDispose: (cleanUp) => void this.#cleanUps.push(cleanUp),
    }
  }

  #conflict(what: string): FoldbackError {
    return new FoldbackError('plugin-conflict', `plugin ${this.plugin.name} ${what}`)
  }
}

/** Runs every job in turn, then throws the first failure. */
export async function runAll(jobs: readonly (() => unknown)[]): Promise<void> {
  const failures: unknown[] = []
  for (const job of jobs) {
    try {
      await job()
    } catch (error) {
      failures.push(error)
    }
  }
  if (failures.length > 0) throw failures[0]
}
