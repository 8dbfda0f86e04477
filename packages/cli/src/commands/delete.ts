import { type Command, InvalidArgumentError } from 'commander'
import { type Context, FoldbackError, plural } from '#core'
import { withContext } from '../context.js'
import { type DbFlags, dbFlag, type JsonFlags, jsonFlag } from '../flags.js'
import { signal } from '../interrupt.js'
import { print, printJson, report } from '../terminal.js'

interface Flags extends DbFlags, JsonFlags {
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

/** The sessions to erase. An unknown name fails here, before anything has been erased. */
async function chosen(ctx: Context, names: readonly string[], olderThan: number | undefined): Promise<string[]> {
  for (const name of names) {
    if (!(await ctx.log.find(name, { signal })))
      throw new FoldbackError('not-found', `there is no session "${name}"; nothing was erased`)
  }
  if (olderThan === undefined) return [...new Set(names)]
  const ids = []
  for await (const { id, updatedAt } of ctx.sessions.list({ signal })) {
    if (Date.now() - updatedAt >= olderThan && (names.length === 0 || names.includes(id))) ids.push(id)
  }
  return ids
}

export function addDelete(program: Command): void {
  program
    .command('delete')
    .summary('erase whole sessions, by name or by age')
    .description(
      'Erases whole sessions, and prints their ids. This is the only way in which events leave the log, and it cannot be undone.',
    )
    .argument('[sessions...]')
    .option('--older-than <age>', 'only sessions with no event for this long, such as 30d', age)
    .option('--dry-run', 'print what would be erased, and erase nothing')
    .addOption(dbFlag())
    .addOption(jsonFlag())
    .action(async (names: string[], { db, json, olderThan, dryRun = false }: Flags) => {
      if (names.length === 0 && olderThan === undefined)
        throw new FoldbackError('bad-options', 'name the sessions to erase, or give --older-than')
      await withContext({ db }, async (ctx) => {
        const deleted = []
        for (const id of await chosen(ctx, names, olderThan)) {
          // The log checks the age again as it erases, since a worker may have just come back to the session.
          if (dryRun || (await ctx.sessions.delete(id, { idleMs: olderThan, signal }))) deleted.push(id)
        }
        if (json) return printJson({ deleted, dryRun })
        for (const id of deleted) await print(id)
        report(`${dryRun ? 'Would erase' : 'Erased'} ${plural(deleted.length, 'session')}.`)
      })
    })
}
