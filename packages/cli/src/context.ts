import { type Context, FoldbackError } from '#core'
import { createFoldback, type FoldbackOptions, locate } from '#foldback'
import { PostgresEventLog, type PostgresLogOptions } from '#persistence-pg'
import type { DbFlags } from './flags.js'
import { signal } from './interrupt.js'
import { endProgress, progress } from './terminal.js'

/** `db` is not any string here, so that no command can forget `--schema`: it comes from `dbOf` or `sharedDb`. */
type Options = Omit<FoldbackOptions, 'db'> & { db: 'memory' | PostgresLogOptions }

/** Runs `use` with the default plugins, and closes the database after it, whatever happens. It knows no `--tenant`. */
export async function withContext<T>(options: Options, use: (ctx: Context) => Promise<T>): Promise<T> {
  if (options.db !== 'memory') progress('Opening the database')
  const ctx = await createFoldback(options)
  try {
    return await use(ctx)
  } finally {
    endProgress()
    await ctx.dispose()
  }
}

export function dbOf({ db, schema }: DbFlags): Options['db'] {
  return db === 'memory' ? db : { ...locate(db), schema: schema || undefined }
}

const HOLD_MS = 250

/** The database for a command that runs for long: an embedded folder is held only while it is in use. */
export function sharedDb(flags: DbFlags): Options['db'] {
  const db = dbOf(flags)
  return db !== 'memory' && db.folder !== undefined ? { ...db, holdMs: HOLD_MS } : db
}

/** The scope of a tenant, or the context itself for none. */
export function scopeOf(ctx: Context, { tenant }: { readonly tenant?: string | undefined }): Context {
  return tenant === undefined ? ctx : ctx.forTenant(tenant)
}

/**
 * For a command that works on what is stored: runs `use` in the scope of `--tenant`. It fails if there are no tables,
 * since "nothing to erase" or "all is well" would then be said of the wrong database. `sought` names the session
 * that the command is about.
 */
export function withStored<T>(
  flags: DbFlags,
  use: (scope: Context, whole: Context) => Promise<T>,
  { sought, ...options }: Partial<Options> & { sought?: string } = {},
): Promise<T> {
  return withContext({ db: dbOf(flags), ...options }, async (ctx) => {
    const missing = ctx.log instanceof PostgresEventLog && (await ctx.log.missingTables({ signal }))
    if (!missing) return use(scopeOf(ctx, flags), ctx)
    if (sought === undefined) throw new FoldbackError('not-found', `${missing}; check --db and --schema`)
    const advice = 'foldback sessions lists those of a database, and --db and --schema name another'
    throw new FoldbackError('not-found', `there is no session "${sought}": ${missing}; ${advice}`)
  })
}
