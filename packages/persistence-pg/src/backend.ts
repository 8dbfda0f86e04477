import type { Sql } from 'postgres'
import type { Observable } from 'rxjs'

export interface Connection {
  readonly sql: Sql
  /** Statements still under way fail. */
  close(): Promise<void>
}

/** All that differs between a server and a folder. */
export interface Backend {
  /** For messages. It holds no credentials. */
  readonly name: string
  readonly retryMs: number
  readonly timeoutMs?: number | undefined
  /** How long an unused connection is kept. */
  readonly holdMs?: number | undefined
  /** False if connecting would have to create the database. */
  exists(): Promise<boolean>
  connect(signal: AbortSignal): Promise<Connection>
  /** Called before a session's events change. */
  willChange?(): void
  /** Called after they have. */
  didChange?(session: string): void
  /** Emits when another process may have changed the session. */
  changes(session: string): Observable<unknown>
}
