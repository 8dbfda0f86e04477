import { text } from 'node:stream/consumers'
import type { Command } from 'commander'
import { z } from 'zod'
import { abortable, checkSessionId, messageOf, parse, parseJson, plural } from '#core'
import { dbOf, scopeOf, withContext } from '../context.js'
import { type DbFlags, dbFlag, type LabelFlags, labelFlag } from '../flags.js'
import { readInput } from '../input.js'
import { signal } from '../interrupt.js'
import { archiveIdOf } from '../mcp/archive-id.js'
import { report } from '../terminal.js'

const hookInputSchema = z.object({ transcript_path: z.string().min(2) })

async function transcriptPath(): Promise<string> {
  const subject = "stdin must hold the JSON of Claude Code's PreCompact hook"
  if (process.stdin.isTTY) throw new Error(subject)
  const input = parseJson(await abortable(text(process.stdin), signal))
  if (input === undefined) throw new Error(`${subject}, and it is not JSON`)
  return parse(hookInputSchema, input, 'bad-input', subject).transcript_path
}

async function archive(flags: DbFlags & LabelFlags): Promise<void> {
  const path = await transcriptPath()
  const id = checkSessionId(archiveIdOf(path))
  const input = await readInput(path, { json: true })
  const { added } = await withContext({ db: dbOf(flags) }, async (ctx) =>
    (await scopeOf(ctx, flags).sessions.open(id, undefined, { labels: flags.label, signal })).import(input, { signal }),
  )
  report(`Archived ${plural(added, 'new event')} in session "${id}".`)
}

export function addArchive(program: Command): void {
  program
    .command('archive')
    .summary("Claude Code's PreCompact hook: store the transcript")
    .description(
      "Reads the JSON of Claude Code's PreCompact hook on stdin, and stores the transcript that it names. " +
        'It never exits with 2, which would block the compaction. It removes nothing from the context.',
    )
    .addOption(labelFlag())
    .addOption(dbFlag())
    // Usage and input errors would exit with 2, which blocks Claude Code's compaction. A plain Error exits with 1.
    .exitOverride((error) => {
      throw error.exitCode === 0 ? error : new Error('nothing was archived')
    })
    .action((flags: DbFlags & LabelFlags) =>
      archive(flags).catch((cause: unknown) => {
        throw new Error(`nothing was archived: ${messageOf(cause)}`, { cause })
      }),
    )
}
