import { Container } from 'inversify'
import type { Logger } from 'pino'
import { abortable } from '../base/waiting.js'
import { FoldbackError } from '../model/errors.js'
import type { Extensions, Hook, Hooks, Lookup, ServiceName, Services } from './plugin.js'

export type Kind = 'service' | 'extension' | 'hook'

/** Values are bound in a box, because inversify would await one that happens to have a `then`. */
export interface Bound<Value> {
  readonly value: Value
}

export interface BoundHook<Name extends keyof Hooks> extends Bound<Hook<Name>> {
  readonly order: number
  /** The context of the plugin that added it, and the services of that plugin. */
  readonly registry: Registry
  readonly provides: readonly ServiceName[]
}

/** A request declares a tool once, and a state holds a projection once, so of several with one name the first counts. */
const ONE_FOR_A_NAME: ReadonlySet<keyof Extensions> = new Set(['tool', 'projection'] as const)

function firstOfEachName<Value>(values: readonly Value[]): Value[] {
  const nameOf = (value: Value): unknown => Object(value).name
  return values.filter((value, at) => values.findIndex((other) => nameOf(other) === nameOf(value)) === at)
}

export function identifier(kind: Kind, name: string): string {
  return `${kind}:${name}`
}

/** Typed access to one context's inversify container. A child's container falls back on its parent's. */
export class Registry implements Lookup {
  readonly container: Container

  constructor(
    readonly logger: Logger,
    readonly parent?: Registry | undefined,
  ) {
    this.container = new Container({ parent: parent?.container })
  }

  get<Name extends ServiceName>(name: Name): Services[Name] {
    const service = this.optional(name)
    if (service) return service
    throw new FoldbackError('missing-service', `no plugin provides "${name}"; install one with ctx.plugin()`)
  }

  optional<Name extends ServiceName>(name: Name): Services[Name] | undefined {
    return this.container.get<Bound<Services[Name]>>(identifier('service', name), { optional: true })?.value
  }

  all<Name extends keyof Extensions>(name: Name): Extensions[Name][] {
    const values = this.#everywhere<Bound<Extensions[Name]>>('extension', name).map(({ value }) => value)
    return ONE_FOR_A_NAME.has(name) ? firstOfEachName(values) : values
  }

  async runHooks<Name extends keyof Hooks>(name: Name, event: Hooks[Name]): Promise<void> {
    const hooks = this.#everywhere<BoundHook<Name>>('hook', name)
      .filter((hook) => !this.#replaces(hook))
      .sort((a, b) => a.order - b.order)
    for (const { value: hook } of hooks) await abortable(hook(event), event.signal)
  }

  /** Whether this is `other`, or descends from it. */
  isWithin(other: Registry): boolean {
    return this === other || (this.parent?.isWithin(other) ?? false)
  }

  /** Whether this context has its own of every service of a plugin above it, as a child with its own engine has. */
  #replaces({ registry, provides }: Pick<BoundHook<never>, 'registry' | 'provides'>): boolean {
    if (registry === this || provides.length === 0) return false
    return provides.every((name) => this.optional(name) !== registry.optional(name))
  }

  #everywhere<Box>(kind: Kind, name: string): Box[] {
    return this.container.getAll(identifier(kind, name), { chained: true, optional: true })
  }
}
