import { type Command, InvalidArgumentError } from 'commander'
import { FoldbackError, narrows, plural } from '#core'
import { scopeOf, withStored } from '../context.js'
import { type DbFlags, dbFlag, type JsonFlags, jsonFlag, labelFlag, prefixFlag, type SelectionFlags } from '../flags.js'
import { signal } from '../interrupt.js'
import { nameIn, selected } from '../naming.js'
import { print, printJson, report } from '../terminal.js'

interface Flags extends DbFlags, JsonFlags, SelectionFlags {
  olderThan?: number
  dryRun?: boolean
}

const UNITS: Readonly<Record<string, number>> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 }

function age(text: string): number {
  const [, amount, unit = ''] = /^(\d{1,6})([smhdw])$/.exec(text) ?? []
  const ms = UNITS[unit]
  if (!ms) throw new InvalidArgumentError('Give a number with s, m, h, d or w, such as 30d.')
  return Number(amount) * ms
}

export function addDelete(program: Command): void {
  program
    .command('delete')
    .summary('erase whole sessions, by name, tenant, label, prefix or age')
    .description(
      'Erases whole sessions, and prints their ids. It erases those that meet every condition given, and cannot be undone.',
    )
    .argument('[sessions...]')
    .option('--older-than <age>', 'only sessions with no event for this long, such as 30d', age)
    .addOption(labelFlag('only sessions with this label'))
    .addOption(prefixFlag())
    .option('--dry-run', 'print what would be erased, and erase nothing')
    .addOption(dbFlag())
    .addOption(jsonFlag())
    .action(async (names: string[], flags: Flags) => {
      const { json, olderThan: idleMs, dryRun = false } = flags
      if (names.length === 0 && !narrows({ tenant: flags.tenant, labels: flags.label, prefix: flags.prefix, idleMs }))
        throw new FoldbackError(
          'bad-options',
          'name the sessions to erase, or give --tenant, --label, --prefix or --older-than',
        )
      await withStored(flags, async (ctx) => {
        const deleted = []
        for await (const info of selected(ctx, names, { ...flags, idleMs, inFull: true })) {
          // The log checks the age again as it erases, since a worker may have just come back to the session.
          if (!dryRun && !(await scopeOf(ctx, info).sessions.delete(info.id, { idleMs, signal }))) continue
          deleted.push(nameIn(ctx, info))
          if (!json) await print(nameIn(ctx, info))
        }
        if (json) return printJson({ deleted, dryRun })
        report(`${dryRun ? 'Would erase' : 'Erased'} ${plural(deleted.length, 'session')}.`)
      })
    })
}
