import { type ZodType, z } from 'zod'

/** Stable, so that programs can branch on them. The message is for people, and may be reworded. */
export type ErrorCode =
  | 'bad-input'
  | 'bad-options'
  | 'bad-reply'
  | 'bad-summary'
  | 'call-cap'
  | 'compaction-busy'
  | 'database-locked'
  | 'database-refused'
  | 'database-unavailable'
  | 'does-not-fit'
  | 'history-changed'
  | 'invalid-event'
  | 'missing-package'
  | 'missing-service'
  | 'model-timeout'
  | 'newer-format'
  | 'not-found'
  | 'nothing-to-answer'
  | 'plugin-conflict'
  | 'reply-conflict'
  | 'session-deleted'
  | 'session-mismatch'
  | 'unknown-model'

export class FoldbackError extends Error {
  override readonly name = 'FoldbackError'

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options)
  }
}

/** The name is often right and the database wrong, since the default one depends on the working directory. */
export function noSuchSession(id: string): FoldbackError {
  return new FoldbackError(
    'not-found',
    `there is no session "${id}" in this database; foldback sessions lists those that it has, and --db names another`,
  )
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is FoldbackError {
  return error instanceof FoldbackError && codes.includes(error.code)
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error)
}

/** Parses a value from outside, or fails in one line that names `subject`, the field and the cause. */
export function parse<T>(schema: ZodType<T>, value: unknown, code: ErrorCode, subject: string): T {
  const result = schema.safeParse(value)
  if (result.success) return result.data
  const causes = result.error.issues
    .slice(0, 3)
    .map(({ path, message }) => (path.length > 0 ? `${z.core.toDotPath(path)}: ${message}` : message))
  throw new FoldbackError(code, `${subject}: ${causes.join('; ')}`)
}

export function sessionMismatch(id: string, how: string): FoldbackError {
  const what = `session "${id}" holds another conversation: ${how}`
  return new FoldbackError('session-mismatch', `${what}; use another session id`)
}

/** What may be logged of an error: its code or its name, and not its message, which may quote the conversation. */
export function kindOf(error: unknown): string {
  return error instanceof FoldbackError ? error.code : error instanceof Error ? error.name : typeof error
}
