import { basename } from 'node:path'
import type { Command } from 'commander'
import {
  type Context,
  catalogueOf,
  checkSessionId,
  FoldbackError,
  forkedFrom,
  type ImportReport,
  plural,
  sessionKey,
} from '#core'
import { dbOf, scopeOf, withContext } from '../context.js'
import { type DbFlags, dbFlag, fromFlag, jsonFlag, type LabelFlags, labelFlag } from '../flags.js'
import { type Input, type InputFlags, readInput } from '../input.js'
import { signal } from '../interrupt.js'
import { print, printJson, progress, report } from '../terminal.js'

function sessionNamedAfter(file: string): string {
  if (file === '-') throw new FoldbackError('bad-options', 'stdin has no name to give the session; add --session')
  return basename(file).replace(/(?<=.)(\.(jsonl?|traj|gz))+$/i, '')
}

/** An exported session keeps its tenant, labels and lineage, unless a flag says otherwise. */
async function store(ctx: Context, id: string, input: Input, flags: DbFlags & LabelFlags): Promise<ImportReport> {
  const exported = 'events' in input ? input : undefined
  const tenant = flags.tenant ?? exported?.tenant
  const labels = { ...exported?.labels, ...flags.label }
  const parent = exported && (forkedFrom(exported.events) ?? exported.parent)
  // Opening through `sessions` would recover a torn bracket, and an import must leave the events as they are.
  await catalogueOf(ctx.log, 'imports').open(
    sessionKey({ id: checkSessionId(id), tenant }),
    { labels, parent },
    { signal },
  )
  progress('Importing')
  const { sessions } = scopeOf(ctx, { tenant })
  const report = await (await sessions.get(id, { signal })).import(input, { signal })
  // Only now is it known that a session which was there already holds this conversation.
  if (Object.keys(labels).length > 0) await sessions.label(id, labels, { signal })
  return report
}

export function addImport(program: Command): void {
  program
    .command('import')
    .summary('store a transcript as a session')
    .description(
      'Stores a transcript, or the output of "foldback log", and prints the session id. Importing it again adds only what is new.',
    )
    .argument('<file>', 'a transcript, or - for stdin')
    .option('--session <id>', "the session to store it in (default: the file's name)")
    .addOption(fromFlag())
    .addOption(labelFlag())
    .addOption(dbFlag())
    .addOption(jsonFlag())
    .action(async (file: string, flags: DbFlags & InputFlags & LabelFlags & { session?: string }) => {
      const id = flags.session ?? sessionNamedAfter(file)
      const input = await readInput(file, flags)
      const done = await withContext({ db: dbOf(flags) }, (ctx) => store(ctx, id, input, flags))
      if (flags.json) return printJson({ session: id, format: input.format, ...done, warnings: input.warnings })
      await print(id)
      if (done.rewound > 0)
        report(
          `The transcript has taken another turn: ${plural(done.rewound, 'message')} left the surface, and stay in the log.`,
        )
      report(`Added ${plural(done.added, 'event')} to session "${id}" (${input.format}).`)
    })
}
