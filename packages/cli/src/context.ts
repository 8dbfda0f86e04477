import type { Context } from '#core'
import { createFoldback, type FoldbackOptions, locate } from '#foldback'
import { endProgress, progress } from './terminal.js'

/** Runs `use` with the default plugins, and closes the database after it, whatever happens. */
export async function withContext<T>(options: FoldbackOptions, use: (ctx: Context) => Promise<T>): Promise<T> {
  if (options.db !== 'memory') progress('Opening the database')
  const ctx = await createFoldback(options)
  try {
    return await use(ctx)
  } finally {
    endProgress()
    await ctx.dispose()
  }
}

const HOLD_MS = 250

/** The database for a command that runs for long: an embedded folder is held only while it is in use. */
export function sharedDb(db: string): FoldbackOptions['db'] {
  const place = locate(db)
  return db !== 'memory' && 'folder' in place ? { ...place, holdMs: HOLD_MS } : db
}
