import type { Row } from 'postgres'

/** Sends SQL, and again after a transient fault. With no values it may hold several statements, as one transaction. */
export type Send = <Found extends object = Row>(text: string, values?: (string | number)[]) => Promise<readonly Found[]>

/** One version of the schema. `schema` is its quoted name. */
export interface Migration {
  /**
   * Work that is too long for a transaction, or cannot run in one, such as filling a table in batches. It runs before
   * `commit`, perhaps in several workers at once and again after a kill, so it must be idempotent.
   */
  prepare?(send: Send, schema: string): Promise<void>
  /** Statements that commit together with the record of the version. They must not scan or rewrite a large table. */
  commit?(schema: string): string
}
