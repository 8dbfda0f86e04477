import { type Bind, ContainerModule } from 'inversify'
import { runAll } from '../base/waiting.js'
import { FoldbackError } from '../model/errors.js'
import type { Plugin, Scope, ServiceName } from './plugin.js'
import { type Bound, identifier, type Kind, type Registry } from './registry.js'

/** One plugin with its options, in one context. While it runs, all that it registered is one inversify module. */
export class Installation {
  readonly needs: readonly ServiceName[]
  readonly provides: readonly ServiceName[]
  readonly #options: unknown
  /** Stopping runs these in reverse. inversify's own deactivations would all run at once. */
  readonly #cleanUps: (() => unknown)[] = []
  #running: AbortController | undefined

  constructor(
    readonly plugin: Plugin,
    options: unknown,
    readonly registry: Registry,
  ) {
    this.needs = plugin.needs ?? []
    this.provides = plugin.provides ?? []
    this.#options = options
  }

  get running(): boolean {
    return this.#running !== undefined
  }

  get missing(): ServiceName[] {
    return this.needs.filter((name) => !this.registry.optional(name))
  }

  /** A start that fails leaves nothing registered. */
  async start(): Promise<void> {
    const { container } = this.registry
    this.#running = new AbortController()
    const { signal } = this.#running
    const unmet = new Set(this.provides)
    const module = new ContainerModule(async ({ bind }) => {
      await this.plugin.start(this.#scope(bind, unmet, signal), this.#options)
      for (const name of unmet) throw this.#conflict(`says that it provides "${name}", but did not`)
    })
    this.#cleanUps.push(() => container.unload(module))
    try {
      await container.loadAsync(module)
    } catch (error) {
      await this.stop().catch(() => undefined)
      throw error
    }
  }

  /** One clean-up that fails does not keep the rest from running. */
  async stop(): Promise<void> {
    this.#running?.abort()
    this.#running = undefined
    await runAll(this.#cleanUps.splice(0).reverse())
  }

  #scope(bind: Bind, unmet: Set<ServiceName>, signal: AbortSignal): Scope {
    const { registry, provides } = this
    const register = <Box extends Bound<unknown>>(kind: Kind, name: string, bound: Box): void => {
      signal.throwIfAborted()
      bind(identifier(kind, name)).toConstantValue(bound)
    }
    return {
      signal,
      logger: registry.logger.child({ plugin: this.plugin.name }),
      get: (name) => registry.get(name),
      optional: (name) => registry.optional(name),
      all: (name) => registry.all(name),
      provide: (name, value) => {
        if (!provides.includes(name)) throw this.#conflict(`provides "${name}" without naming it in "provides"`)
        if (!unmet.delete(name)) throw this.#conflict(`provides "${name}" twice`)
        register('service', name, { value })
      },
      add: (name, value) => register('extension', name, { value }),
      on: (name, value, { order = 0 } = {}) => register('hook', name, { value, order, registry, provides }),
      onDispose: (cleanUp) => void this.#cleanUps.push(cleanUp),
    }
  }

  #conflict(what: string): FoldbackError {
    return new FoldbackError('plugin-conflict', `plugin ${this.plugin.name} ${what}`)
  }
}
