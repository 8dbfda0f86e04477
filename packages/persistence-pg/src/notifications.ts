import type { Sql } from 'postgres'
import { BehaviorSubject, EMPTY, filter, Observable, retry, share, switchMap } from 'rxjs'
import { within } from './faults.js'

const BATCH_MS = 20
const LISTEN_AGAIN_MS = 1000
const LAST_FLUSH_MS = 500

/** The ids of sessions that changed, and `undefined` whenever listening starts, since any may have changed before. */
function listen(sql: Sql, channel: string): Observable<string | undefined> {
  return new Observable<string | undefined>((subscriber) => {
    const listening = sql.listen(
      channel,
      (session) => subscriber.next(session),
      () => subscriber.next(undefined),
      () => undefined,
    )
    listening.catch((error) => subscriber.error(error))
    return () => void listening.then(({ unlisten }) => unlisten()).catch(() => undefined)
  }).pipe(retry({ delay: LISTEN_AGAIN_MS }))
}

/**
 * Wakes followers in other processes. NOTIFY holds a lock on the whole server until its transaction has committed,
 * so it is never part of an append: changes are gathered and sent afterwards. Polling makes up for any that are lost.
 */
export class Notifications {
  readonly #channel: string
  readonly #listener = new BehaviorSubject<Sql | undefined>(undefined)
  readonly #received: Observable<string | undefined>
  readonly #unsent = new Set<string>()
  #sender: Sql | undefined
  #timer: NodeJS.Timeout | undefined

  constructor(channel: string) {
    this.#channel = channel
    this.#received = this.#listener.pipe(
      switchMap((sql) => (sql ? listen(sql, channel) : EMPTY)),
      share(),
    )
  }

  attach(sql: Sql, options: { listen: boolean }): void {
    this.#sender = sql
    if (options.listen) this.#listener.next(sql)
  }

  async detach(): Promise<void> {
    this.#listener.next(undefined)
    const sent = this.#flush()
    this.#sender = undefined
    await within(LAST_FLUSH_MS, sent).then(undefined, () => undefined)
  }

  about(session: string): Observable<unknown> {
    return this.#received.pipe(filter((id) => id === undefined || id === session))
  }

  send(session: string): void {
    if (!this.#sender) return
    this.#unsent.add(session)
    this.#timer ??= setTimeout(() => this.#flush(), BATCH_MS)
  }

  async #flush(): Promise<void> {
    clearTimeout(this.#timer)
    this.#timer = undefined
    const sql = this.#sender
    const sessions = [...this.#unsent]
    this.#unsent.clear()
    if (!sql || sessions.length === 0) return
    await sql`select pg_notify(${this.#channel}, id) from unnest(${sessions}::text[]) as id`.catch(() => undefined)
  }
}
