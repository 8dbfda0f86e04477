import type { z } from 'zod'
import { Context, type ContextOptions, MemoryLog } from '#core'
import { BasicCompactionEngine } from '#engine-basic'
import { PostgresLog } from '#persistence-pg'
import { ToolResultPruner } from '#pruner'
import { TiktokenMeter } from '#tokens'
import { RetrieveContext } from '#tools'

type OptionsOf<Plugin extends { options: z.ZodType }> = z.input<Plugin['options']>

export interface FoldbackOptions extends ContextOptions {
  /** A Postgres URL, a folder for the embedded database (by default `.foldback`), `memory`, or all of `PostgresLog`'s options. */
  db?: string | OptionsOf<typeof PostgresLog>
  meter?: OptionsOf<typeof TiktokenMeter>
  /** False leaves it out. */
  pruner?: OptionsOf<typeof ToolResultPruner> | false
  /** False leaves it out, for an engine of your own. */
  engine?: OptionsOf<typeof BasicCompactionEngine> | false
  /** Offers the model `retrieve_context`, with which it reads back what has left its request. */
  retrieval?: boolean | OptionsOf<typeof RetrieveContext>
}

/** What a `db` string means to `PostgresLog`. Anything with a scheme is a URL, so that a typo in one makes no folder. */
export function locate(db: string): { url: string } | { folder: string } {
  return /^[a-z][\w+.-]+:\/\//i.test(db) ? { url: db } : { folder: db }
}

/** A context with the four default plugins: the log, the token meter, the pruner and the engine. */
export async function createFoldback({
  db = '.foldback',
  meter,
  pruner,
  engine,
  retrieval,
  ...options
}: FoldbackOptions = {}): Promise<Context> {
  const ctx = new Context(options)
  try {
    await ctx.plugin(TiktokenMeter, meter)
    if (pruner !== false) await ctx.plugin(ToolResultPruner, pruner)
    if (engine !== false) await ctx.plugin(BasicCompactionEngine, engine)
    if (retrieval) await ctx.plugin(RetrieveContext, retrieval === true ? undefined : retrieval)
    if (db === 'memory') await ctx.plugin(MemoryLog)
    else await ctx.plugin(PostgresLog, typeof db === 'string' ? locate(db) : db)
    return ctx
  } catch (error) {
    await ctx.dispose()
    throw error
  }
}
