import type { Command } from 'commander'
import { type Context, noSuchSession, plural, verifyLog } from '#core'
import { withContext } from '../context.js'
import { type DbFlags, dbFlag, type JsonFlags, jsonFlag } from '../flags.js'
import { signal } from '../interrupt.js'
import { print, printJson, progress, report, safeLine } from '../terminal.js'

async function* sessionIds(ctx: Context, only: string | undefined): AsyncIterable<string> {
  if (only !== undefined) yield only
  else for await (const { id } of ctx.sessions.list({ signal })) yield id
}

export function addVerify(program: Command): void {
  program
    .command('verify')
    .summary('replay logs, and name the first broken event of each')
    .description(
      'Replays logs from their first event and checks them against the promises. It exits with 1 if one is broken.',
    )
    .argument('[session]', 'by default, every session')
    .addOption(dbFlag())
    .addOption(jsonFlag())
    .action((only: string | undefined, { db, json }: DbFlags & JsonFlags) =>
      withContext({ db }, async (ctx) => {
        const rows = []
        for await (const session of sessionIds(ctx, only)) {
          progress(`Verifying ${session}`)
          const log = await ctx.log.find(session, { signal })
          if (!log && only !== undefined) throw noSuchSession(only)
          if (!log) continue
          const result = await verifyLog(log, { signal })
          rows.push({ session, ...result })
          if (!result.ok) process.exitCode = 1
          if (json) continue
          const open = result.ok && result.openCompaction ? ', with a compaction still open' : ''
          await print(
            safeLine(
              `${session}: ${result.ok ? `ok, ${plural(result.events, 'event')}${open}` : `broken at ${result.problem}`}`,
            ),
          )
        }
        if (json) await printJson(rows)
        else if (rows.length === 0) report('There are no sessions.')
      }),
    )
}
