import { FoldbackError, messageOf } from '#core'

/** SQLSTATEs, or their classes, after which the same statement may succeed. */
const TRANSIENT_STATES = [
  '08', // The connection failed. Poolers report their own troubles so too.
  '40', // A deadlock, or a failure to serialize.
  '53300', // Too many connections.
  '55P03', // A lock was not to be had in time.
  '57', // Cancelled, shutting down or starting up.
  '25006', // A standby, which may be about to be promoted.
]

/** Error codes of the network and of the driver after which the same statement may succeed. */
const TRANSIENT_CODES = /^(E(CONN|HOST|NET|AI_|PIPE|TIMEDOUT|NOTFOUND|NOENT|ADDRNOTAVAIL)|CONNECT|CANCEL_UNANSWERED)/

const FULL_DISK = /\b(53100|ENOSPC|EDQUOT)\b|no space left|quota exceeded/i

/** PgBouncer reports a wrong password, user or database as a failed connection. */
const POOLER_REFUSALS = /authentication failed|no such (user|database)|unsupported startup parameter/

/** The SQLSTATE that we give a crash of the embedded database. Its statement is not tried again, but the next starts it anew. */
export const CRASHED = '58000'

export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined
}

export function isTransient(error: unknown): boolean {
  const code = codeOf(error)
  if (code === undefined || POOLER_REFUSALS.test(messageOf(error))) return false
  return TRANSIENT_CODES.test(code) || TRANSIENT_STATES.some((state) => code.startsWith(state))
}

/** True if the open connections should be replaced: they have stopped answering, or lead to a read-only standby. */
export function needsNewConnections(error: unknown): boolean {
  return codeOf(error) === 'ETIMEDOUT' || codeOf(error) === '25006'
}

export function fullDisk(error: unknown, database: string): FoldbackError | undefined {
  if (!FULL_DISK.test(`${codeOf(error)} ${messageOf(error)}`)) return undefined
  const advice = 'make room and try again; nothing that was acknowledged is lost'
  return new FoldbackError('database-refused', `the disk of ${database} is full (${messageOf(error)}); ${advice}`)
}

/** The driver's error is not kept as the cause: it carries the statement's parameters, and so the conversation. */
export function typedError(error: unknown, database: string): unknown {
  const code = codeOf(error)
  if (error instanceof FoldbackError || code === undefined) return error
  const full = fullDisk(error, database)
  if (full) return full
  const message = messageOf(error)
  const cause = message.includes(code) ? message : `${message} (${code})`.trim()
  return isTransient(error)
    ? new FoldbackError('database-unavailable', `${database} is unavailable: ${cause}`)
    : new FoldbackError('database-refused', `${database} refused: ${cause}`)
}

/** Gives up on `work` without cancelling it: a commit cancelled while it waits for a standby reports success. */
export function within<T>(ms: number | undefined, work: PromiseLike<T>): PromiseLike<T> {
  if (ms === undefined) return work
  return new Promise((resolve, reject) => {
    const timeOut = (): void => reject(Object.assign(new Error(`no answer in ${ms} ms`), { code: 'ETIMEDOUT' }))
    const timer = setTimeout(timeOut, ms)
    work.then(resolve, reject).then(() => clearTimeout(timer))
  })
}
