// A worker of 0.1.0 checks a session's format only when it opens it, but names its incarnation in every statement. So
// our first write to a session of format 1 gives it another incarnation along with the format. That shuts out a worker
// which has it open, and adds nothing to the statement of an append.

import { type Abortable, digest, type Event, FORMAT_VERSION, hasCode, type ReadOptions, type SessionLog } from '#core'
import type { Database } from './database.js'
import type { Identity } from './rows.js'

const WRITES: readonly PropertyKey[] = ['append', 'rewrite']

/** Every worker derives the same one, so our own workers can tell a raised session from a new one of its id. */
function raisedFrom({ id, incarnation }: Identity): Identity {
  return { id, incarnation: digest(incarnation).slice(0, 32) }
}

class Raising {
  readonly #database: Database
  readonly #old: Identity
  readonly #new: Identity
  readonly #logs: readonly [old: SessionLog, raised: SessionLog]
  #isRaised = false

  constructor(database: Database, old: Identity, logOf: (identity: Identity) => SessionLog) {
    this.#database = database
    this.#old = old
    this.#new = raisedFrom(old)
    this.#logs = [logOf(this.#old), logOf(this.#new)]
  }

  get log(): SessionLog {
    return this.#logs[this.#isRaised ? 1 : 0]
  }

  async raise(options: Abortable | undefined): Promise<void> {
    if (this.#isRaised) return
    await this.#database.run(
      (sql) => sql`
        update foldback.sessions set format = ${FORMAT_VERSION}, incarnation = ${this.#new.incarnation}
        where id = ${this.#old.id} and incarnation = ${this.#old.incarnation}`,
      options,
    )
    // If it matched no row, the session was raised already, or else both incarnations are gone.
    this.#isRaised = true
  }

  /** Whether the session has been raised since `used` was chosen, so that its answer does not count. */
  async hasLeft(used: SessionLog, options: Abortable | undefined): Promise<boolean> {
    const { id, incarnation } = this.#new
    const isThere =
      this.#isRaised ||
      (
        await this.#database.run(
          (sql) => sql`select from foldback.sessions where id = ${id} and incarnation = ${incarnation}`,
          options,
        )
      ).count > 0
    this.#isRaised ||= isThere
    return used !== this.log
  }

  async call(name: PropertyKey, parameters: unknown[]): Promise<unknown> {
    const { signal }: Abortable = Object(parameters.at(-1))
    if (WRITES.includes(name)) await this.raise({ signal })
    const used = this.log
    const attempt = Reflect.get(used, name).apply(used, parameters)
    // Under an incarnation that has gone, some methods fail and others find nothing.
    await attempt.catch((error: unknown) => hasCode(error, 'session-deleted') || Promise.reject(error))
    return (await this.hasLeft(used, { signal })) ? this.call(name, parameters) : attempt
  }

  async *read(options: ReadOptions = {}): AsyncIterable<readonly Event[]> {
    const used = this.log
    let { from } = options
    try {
      for await (const page of used.read(options)) {
        from = (page.at(-1)?.seq ?? -1) + 1
        yield page
      }
    } catch (error) {
      if (!hasCode(error, 'session-deleted') || !(await this.hasLeft(used, options))) throw error
      yield* this.log.read({ ...options, from })
    }
  }
}

/** The log of a session in format 1. It is a proxy, so that it has every method of the one that it stands for. */
export function raisedAtFirstWrite(
  database: Database,
  old: Identity,
  logOf: (identity: Identity) => SessionLog,
): SessionLog {
  const raising = new Raising(database, old, logOf)
  return new Proxy(raising.log, {
    get(log, name) {
      const member: unknown = Reflect.get(log, name)
      if (typeof member !== 'function' || name in Object.prototype) return member
      if (name === 'read') return (options?: ReadOptions) => raising.read(options)
      return (...parameters: unknown[]) => raising.call(name, parameters)
    },
  })
}
