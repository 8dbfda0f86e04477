import { Container, ContainerModule } from 'inversify'
import type { Logger } from 'pino'
import { abortable } from '../base/waiting.js'
import { FoldbackError } from '../model/errors.js'
import type { Extensions, Hook, Hooks, Lookup, ServiceName, Services } from './plugin.js'

export interface OrderedHook<Name extends keyof Hooks> {
  readonly hook: Hook<Name>
  readonly order: number
}

/** Holds services, extensions and hooks in an inversify container, behind their types. */
export class Registry implements Lookup {
  readonly #container = new Container()
  /** Each step asks a dozen times, and bindings seldom change. */
  readonly #resolved = new Map<string, readonly unknown[]>()

  constructor(readonly logger: Logger) {}

  /** Binds a value beside any others of that name, and returns the way to unbind it. */
  register(kind: 'service' | 'extension' | 'hook', name: string, value: unknown): () => void {
    // Boxed, because inversify would await a value that happens to have a `then`.
    const module = new ContainerModule(({ bind }) => void bind(`${kind}:${name}`).toConstantValue([value]))
    this.#container.load(module)
    this.#resolved.clear()
    return () => {
      this.#container.unload(module)
      this.#resolved.clear()
    }
  }

  get<Name extends ServiceName>(name: Name): Services[Name] {
    const service = this.optional(name)
    if (!service)
      throw new FoldbackError('missing-service', `no plugin provides "${name}"; install one with ctx.plugin()`)
    return service
  }

  optional<Name extends ServiceName>(name: Name): Services[Name] | undefined {
    return this.#bound<Services[Name]>(`service:${name}`)[0]
  }

  all<Name extends keyof Extensions>(name: Name): Extensions[Name][] {
    return this.#bound(`extension:${name}`)
  }

  async runHooks<Name extends keyof Hooks>(name: Name, event: Hooks[Name]): Promise<void> {
    const hooks = this.#bound<OrderedHook<Name>>(`hook:${name}`).sort((a, b) => a.order - b.order)
    for (const { hook } of hooks) await abortable(hook(event), event.signal)
  }

  #bound<T>(id: string): T[] {
    const values = this.#resolved.get(id) ?? this.#container.getAll<[T]>(id, { optional: true }).map(([value]) => value)
    this.#resolved.set(id, values)
    return [...values] as T[]
  }
}
