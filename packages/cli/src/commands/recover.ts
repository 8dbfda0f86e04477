import type { Command } from 'commander'
import type { Recovery } from '#core'
import { withContext } from '../context.js'
import { type DbFlags, dbFlag, type JsonFlags, jsonFlag } from '../flags.js'
import { signal } from '../interrupt.js'
import { printJson, report } from '../terminal.js'

function lineOf({ session, owner, outcome, reason }: Recovery): string {
  if (outcome === 'live')
    return `${session}: left alone, since the lease of ${owner} is still running; wait, or add --force`
  return `${session}: ${outcome}: ${reason}`
}

export function addRecover(program: Command): void {
  program
    .command('recover')
    .summary('finish or close the compactions that a crash left half done')
    .description('Commits an orphaned compaction whose summary was logged, and closes any other. It calls no model.')
    .argument('[session]', 'by default, every session')
    .option('--force', 'also take compactions whose lease is still running')
    .addOption(dbFlag())
    .addOption(jsonFlag())
    .action((id: string | undefined, { db, json, force }: DbFlags & JsonFlags & { force?: boolean }) =>
      withContext({ db }, async ({ sessions }) => {
        const found = await (id === undefined ? sessions : await sessions.get(id, { signal })).recover({
          force,
          signal,
        })
        const recoveries = [found ?? []].flat()
        if (recoveries.some(({ outcome }) => outcome === 'unreadable')) process.exitCode = 1
        if (json) return printJson(recoveries)
        report(...(recoveries.length > 0 ? recoveries.map(lineOf) : ['There is nothing to recover.']))
      }),
    )
}
