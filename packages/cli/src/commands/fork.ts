import type { Command } from 'commander'
import { plural } from '#core'
import { type DbFlags, dbFlag, type JsonFlags, jsonFlag, type LabelFlags, labelFlag, wholeNumber } from '../flags.js'
import { signal } from '../interrupt.js'
import { withNamed } from '../naming.js'
import { print, printJson, report } from '../terminal.js'

export function addFork(program: Command): void {
  program
    .command('fork')
    .summary('start a session from another')
    .description(
      "Starts a session with a copy of another's events, and prints its id. It has its parent's tenant and labels, and outlives it.",
    )
    .argument('<session>')
    .argument('<new>', 'the id of the fork')
    .option('--at <seq>', 'the last event that it inherits (default: the last)', wholeNumber(0))
    .addOption(labelFlag('give the fork this label too'))
    .addOption(dbFlag())
    .addOption(jsonFlag())
    .action((name: string, newId: string, flags: DbFlags & JsonFlags & LabelFlags & { at?: number }) =>
      withNamed(flags, name, async ({ sessions, tenant }, id) => {
        await sessions.fork(id, newId, { at: flags.at, labels: flags.label, signal })
        const at = (await sessions.info(newId, { signal }))?.parent?.at ?? -1
        if (flags.json) return printJson({ session: newId, tenant, parent: id, at })
        await print(newId)
        report(`Session "${newId}" starts from the first ${plural(at + 1, 'event')} of "${id}".`)
      }),
    )
}
