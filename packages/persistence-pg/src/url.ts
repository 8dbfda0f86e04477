// The driver sends every parameter that it does not know to the server as a setting, and the server refuses those that
// were meant for another client. This reads the parameters that hosts and ORMs put into the URLs that they hand out.
import { accessSync, constants } from 'node:fs'
import { FoldbackError } from '#core'
import { codeOf } from './faults.js'

export interface Address {
  /** What the driver is given. */
  readonly url: string
  /** Whether the URL says that a pooler stands in between. */
  readonly pooled: boolean
  readonly maxConnections: number
}

/** These tune another client's pool or sockets, or only say where the URL came from. */
const IGNORED = new Set([
  // Prisma. Its `schema` holds the application's tables, among which ours might clash.
  ...['schema', 'pool_timeout', 'socket_timeout', 'statement_cache_size', 'single_use_connections'],
  ...['max_connection_lifetime', 'max_idle_connection_lifetime'],
  // libpq, and node-postgres.
  ...['keepalives', 'keepalives_idle', 'keepalives_interval', 'keepalives_count', 'tcp_user_timeout'],
  ...['fallback_application_name', 'load_balance_hosts', 'sslcompression', 'sslsni', 'uselibpqcompat'],
  // Supabase, through Vercel.
  ...['supa', 'workaround'],
])
/** These values ask for no more than the driver does anyway. */
const DEFAULTS = ['target_session_attrs=any', 'gssencmode=disable', 'gssencmode=prefer']
/** To go on without one of these would be less safe than the URL asks. */
const UNSUPPORTED = ['gssencmode', 'sslidentity', 'sslpassword', 'sslcrl']
const FILES = ['sslrootcert', 'sslcert', 'sslkey']
const SSL_MODES = ['disable', 'allow', 'prefer', 'require', 'no-verify', 'verify-ca', 'verify-full']

function badUrl(why: string): FoldbackError {
  return new FoldbackError('bad-options', `the database URL cannot be used: ${why}`)
}

function take(query: URLSearchParams, name: string): string | undefined {
  const value = query.get(name) ?? undefined
  query.delete(name)
  return value
}

function checkFiles(query: URLSearchParams): void {
  for (const name of FILES) {
    const path = query.get(name)
    try {
      if (path && path !== 'system') accessSync(path, constants.R_OK)
    } catch (error) {
      throw badUrl(`its ${name} names ${path}, which cannot be read from ${process.cwd()} (${codeOf(error)})`)
    }
  }
}

function readTls(query: URLSearchParams): void {
  const mode = query.get('sslmode') ?? (query.get('ssl') === 'no-verify' ? take(query, 'ssl') : undefined)
  if (mode && !SSL_MODES.includes(mode)) throw badUrl(`its sslmode must be one of ${SSL_MODES.join(', ')}`)
  // The driver would verify under any mode that it does not know, and under `require` if it has a root certificate.
  if (mode === 'no-verify') query.set('sslmode', 'require')
  if (mode === 'no-verify') query.delete('sslrootcert')
  checkFiles(query)
  // A client's certificate comes with a key. Alone, as Prisma has it, this is the server's root.
  if (query.has('sslcert') && !query.has('sslkey') && !query.has('sslrootcert')) {
    query.set('sslrootcert', take(query, 'sslcert') ?? '')
  }
  if (take(query, 'sslaccept') === 'strict' && mode !== 'disable') query.set('sslmode', 'verify-full')
  const isStated =
    ['sslmode', 'ssl', ...FILES].some((name) => query.has(name)) || process.env.PGSSLMODE || process.env.PGSSL
  // As libpq does. RDS refuses a connection without TLS, and its URLs do not say so.
  if (!isStated) query.set('sslmode', 'prefer')
}

export function readUrl(given: string): Address {
  const [base = '', ...rest] = given.split('?')
  const pairs = [...new URLSearchParams(rest.join('?'))]
  const query = new URLSearchParams(
    pairs.filter(([name, value]) => !IGNORED.has(name) && !DEFAULTS.includes(`${name}=${value}`)),
  )
  const unsupported = UNSUPPORTED.find((name) => query.has(name))
  if (unsupported) throw badUrl(`its ${unsupported} is not supported`)
  readTls(query)
  const pooled = [take(query, 'pgbouncer'), take(query, 'pool')].includes('true')
  const limit = Math.floor(Number(take(query, 'connection_limit')))
  return { url: `${base}?${query}`, pooled, maxConnections: limit > 0 ? limit : Number.POSITIVE_INFINITY }
}
