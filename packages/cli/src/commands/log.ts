import type { Command } from 'commander'
import { concatMap, lastValueFrom, startWith } from 'rxjs'
import { abortable, type Event, exporting, hasCode, noSuchSession, type SessionLog } from '#core'
import { dbOf, sharedDb } from '../context.js'
import { type DbFlags, dbFlag, jsonFlag } from '../flags.js'
import { signal } from '../interrupt.js'
import { withNamed } from '../naming.js'
import { print } from '../terminal.js'

/** Returns a function that prints the events that it has not printed yet. */
function printer(log: SessionLog, lineOf: (event: Event) => string): () => Promise<void> {
  let from = 0
  return async () => {
    for await (const page of log.read({ from, signal })) {
      await print(page.map(lineOf).join('\n'))
      from += page.length
    }
  }
}

/** Prints events as they arrive. An outage is ignored: `changes$` emits again, and printing resumes where it stopped. */
async function follow(log: SessionLog, printNew: () => Promise<void>): Promise<void> {
  const attempt = (): Promise<void> =>
    printNew().catch((error) => {
      if (!hasCode(error, 'database-unavailable', 'database-locked')) throw error
    })
  // The log's own timers do not hold the process open.
  const alive = setInterval(() => undefined, 60_000)
  await abortable(lastValueFrom(log.changes$.pipe(startWith(undefined), concatMap(attempt))), signal).finally(() =>
    clearInterval(alive),
  )
}

export function addLog(program: Command): void {
  program
    .command('log')
    .summary("print a session's events as JSON Lines")
    .description(
      'Prints the events as JSON Lines, which "foldback import" reads back unchanged, with the tenant and labels.',
    )
    .argument('<session>')
    .option('--follow', 'go on printing events as any process appends them')
    .addOption(dbFlag())
    .addOption(jsonFlag().hideHelp())
    .action((name: string, flags: DbFlags & { follow?: boolean }) =>
      withNamed(
        flags,
        name,
        async (ctx, id) => {
          // Nothing is folded, so that even a broken log can be looked at.
          const log = await ctx.log.find(id, { signal })
          if (!log) throw noSuchSession(id)
          const printNew = printer(log, exporting((await ctx.sessions.info(id, { signal })) ?? {}))
          await (flags.follow ? follow(log, printNew) : printNew())
        },
        { db: flags.follow ? sharedDb(flags) : dbOf(flags) },
      ),
    )
}
