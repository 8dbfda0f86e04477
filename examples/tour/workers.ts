// The two kinds of worker in the tour. Each has an embedded Postgres in a folder; a server would take `{ url }`.
import { createReadStream } from 'node:fs'
import {
  BasicCompactionEngine,
  Context,
  PostgresLog,
  readTranscript,
  type Session,
  TiktokenMeter,
  ToolResultPruner,
} from 'foldback'

export const WINDOW = 4000

/** Has the log and nothing else. It cannot count, prune or summarize. */
export async function logOnly(folder: string): Promise<Context> {
  const ctx = new Context()
  await ctx.plugin(PostgresLog, { folder })
  return ctx
}

/** Compacts too. With no model installed, its summaries are made of quotations. */
export async function compactor(folder: string): Promise<Context> {
  const ctx = await logOnly(folder)
  await ctx.plugin(TiktokenMeter)
  await ctx.plugin(ToolResultPruner)
  await ctx.plugin(BasicCompactionEngine)
  return ctx
}

/** Opens a session that holds a coding agent's conversation, which has outgrown its window. */
export async function openSample(ctx: Context, id: string): Promise<Session> {
  const session = await ctx.sessions.open(id)
  await session.import(await readTranscript(createReadStream(new URL('../sample-conversation.json', import.meta.url))))
  await session.setHeader({ window: WINDOW })
  return session
}
