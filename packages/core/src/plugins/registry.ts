import { Container } from 'inversify'
import type { Logger } from 'pino'
import { abortable } from '../base/waiting.js'
import { FoldbackError } from '../model/errors.js'
import type { Extensions, Hook, Hooks, Lookup, ServiceName, Services } from './plugin.js'

export type Kind = 'service' | 'extension' | 'hook'

/** Values are bound in a box, because inversify would await one that happens to have a `then`. */
export interface Bound<Value> {
  readonly value: Value
  readonly order?: number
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
    return this.#everywhere<Extensions[Name]>('extension', name).map(({ value }) => value)
  }

  async runHooks<Name extends keyof Hooks>(name: Name, event: Hooks[Name]): Promise<void> {
    const hooks = this.#everywhere<Hook<Name>>('hook', name).toSorted((a, b) => (a.order ?? 0) - (b.order ?? 0))
    for (const { value: hook } of hooks) await abortable(hook(event), event.signal)
  }

  /** Whether this is `other`, or descends from it. */
  isWithin(other: Registry): boolean {
    return this === other || (this.parent?.isWithin(other) ?? false)
  }

  #everywhere<Value>(kind: Kind, name: string): Bound<Value>[] {
    return this.container.getAll(identifier(kind, name), { chained: true, optional: true })
  }
}
