import type { Abortable } from '../base/waiting.js'
import { checkSessionId, nameOfKey, sessionKey } from '../model/names.js'
import { type Catalogue, catalogueOf, everyMatch } from './catalogue.js'
import type { EventLog, Lease, SessionInfo, SessionLog } from './log.js'

/** One tenant's part of a log, in which sessions go by their ids. It offers no way to the rest. */
export class TenantLog implements EventLog {
  readonly #log: EventLog
  readonly #catalogue: Catalogue
  readonly #tenant: string

  constructor(log: EventLog, tenant: string) {
    this.#log = log
    this.#catalogue = catalogueOf(log, 'tenants')
    this.#tenant = tenant
  }

  async find(id: string, options?: Abortable): Promise<SessionLog | undefined> {
    return this.#log.find(this.#key(id), options)
  }

  async open(id: string, options?: Abortable): Promise<SessionLog> {
    return this.#log.open(this.#key(id), options)
  }

  list({ signal }: Abortable = {}): AsyncIterable<SessionInfo> {
    return everyMatch(this.#catalogue, { tenant: this.#tenant }, { signal })
  }

  async *locked(options?: Abortable): AsyncIterable<Lease & { readonly session: string }> {
    for await (const lease of this.#log.locked(options)) {
      const { id, tenant } = nameOfKey(lease.session)
      if (tenant === this.#tenant) yield { ...lease, session: id }
    }
  }

  async delete(id: string, options?: Abortable & { idleMs?: number }): Promise<boolean> {
    return this.#log.delete(this.#key(id), options)
  }

  #key(id: string): string {
    return sessionKey({ id: checkSessionId(id), tenant: this.#tenant })
  }
}
