import type { Command } from 'commander'
import type { Context, Recovery } from '#core'
import { scopeOf, withStored } from '../context.js'
import { type DbFlags, dbFlag, type JsonFlags, jsonFlag, labelFlag, prefixFlag, type SelectionFlags } from '../flags.js'
import { signal } from '../interrupt.js'
import { nameIn, selected, selectionOf } from '../naming.js'
import { printJson, report } from '../terminal.js'

type Flags = DbFlags & JsonFlags & SelectionFlags & { force?: boolean }

async function recoverAll(ctx: Context, name: string | undefined, flags: Flags): Promise<Recovery[]> {
  const options = { force: flags.force, wait: true, signal }
  if (name === undefined) return ctx.sessions.recover({ ...selectionOf(ctx, flags), ...options })
  for await (const info of selected(ctx, [name], flags)) {
    const found = await (await scopeOf(ctx, info).sessions.get(info.id, { signal })).recover(options)
    if (found) return [{ ...found, tenant: info.tenant }]
  }
  return []
}

function lineOf(ctx: Context, { session: id, tenant, owner, outcome, reason }: Recovery): string {
  const session = nameIn(ctx, { id, tenant })
  if (outcome === 'live') return `${session}: left alone, since ${owner} is still at work on it; wait, or add --force`
  return `${session}: ${outcome}: ${reason}`
}

export function addRecover(program: Command): void {
  program
    .command('recover')
    .summary('finish or close the compactions that a crash left half done')
    .description(
      'Commits an orphaned compaction whose summary was logged, and closes any other. It calls no model. ' +
        'Unless the owner is known to be dead, it watches the lease until that is renewed or runs out.',
    )
    .argument('[session]', 'by default, every session')
    .option('--force', 'also take compactions whose owner is still at work')
    .addOption(labelFlag('only sessions with this label'))
    .addOption(prefixFlag())
    .addOption(dbFlag())
    .addOption(jsonFlag())
    .action((name: string | undefined, flags: Flags) =>
      withStored(flags, async (ctx) => {
        const recoveries = await recoverAll(ctx, name, flags)
        if (recoveries.some(({ outcome }) => outcome === 'unreadable')) process.exitCode = 1
        if (flags.json) return printJson(recoveries)
        report(
          ...(recoveries.length > 0 ? recoveries.map((each) => lineOf(ctx, each)) : ['There is nothing to recover.']),
        )
      }),
    )
}
