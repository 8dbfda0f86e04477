import type { Command } from 'commander'
import { plural, verifyLog } from '#core'
import { scopeOf, withStored } from '../context.js'
import { type DbFlags, dbFlag, type JsonFlags, jsonFlag, labelFlag, prefixFlag, type SelectionFlags } from '../flags.js'
import { signal } from '../interrupt.js'
import { nameIn, selected } from '../naming.js'
import { print, printJson, progress, report, safeLine } from '../terminal.js'

export function addVerify(program: Command): void {
  program
    .command('verify')
    .summary('replay logs, and name the first broken event of each')
    .description(
      'Replays logs from their first event and checks them against the promises. It exits with 1 if one is broken.',
    )
    .argument('[session]', 'by default, every session')
    .addOption(labelFlag('only sessions with this label'))
    .addOption(prefixFlag())
    .addOption(dbFlag())
    .addOption(jsonFlag())
    .action((only: string | undefined, flags: DbFlags & JsonFlags & SelectionFlags) =>
      withStored(
        flags,
        async (ctx) => {
          const { json } = flags
          const rows = []
          for await (const info of selected(ctx, only === undefined ? [] : [only], flags)) {
            const session = nameIn(ctx, info)
            progress(`Verifying ${session}`)
            const log = await scopeOf(ctx, info).log.find(info.id, { signal })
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
        },
        { sought: only },
      ),
    )
}
