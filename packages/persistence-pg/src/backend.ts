import type { Sql } from 'postgres'
import type { Observable } from 'rxjs'

export interface Connection {
  readonly sql: Sql
  /** Closes the connection. Statements that are still running fail. */
  close(): Promise<void>
  /** True once it can never answer again, so that the backend has to connect anew. */
  isLost?(): boolean
}

/** Postgres inside this process. */
export interface Embedded extends Connection {
  /** Answers whole messages of the wire protocol. */
  exec(messages: Uint8Array): Promise<Uint8Array>
}

/** What differs between a Postgres server and the embedded database in a folder. */
export interface Backend {
  /** Names the database in error messages. It holds no credentials. */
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
  /** Called after a session's events have changed. */
  didChange?(session: string): void
  /** Emits when another process may have changed the session. */
  changes(session: string): Observable<unknown>
}
