import { hostname, userInfo } from 'node:os'
import { addAbortSignal } from 'node:stream'
import { buffer } from 'node:stream/consumers'
import type { Command } from 'commander'
import { type Context, FoldbackError, plural, type SessionName } from '#core'
import { scopeOf, withStored } from '../context.js'
import { type DbFlags, dbFlag, type JsonFlags, jsonFlag, type LabelFlags, labelFlag } from '../flags.js'
import { signal } from '../interrupt.js'
import { findNamed, nameIn } from '../naming.js'
import { print, printJson, report, safeLine } from '../terminal.js'

interface Flags extends DbFlags, JsonFlags, LabelFlags {
  all?: boolean
  dryRun?: boolean
  remember: boolean
  by?: string
}

/** The line break that `echo` or an editor adds is no part of the text. */
async function readText(): Promise<string> {
  if (process.stdin.isTTY) report('Paste the text to erase, then press Enter and Ctrl-D.')
  const bytes = await buffer(addAbortSignal(signal, process.stdin))
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes).replace(/[\r\n]+$/, '')
  } catch {
    throw new FoldbackError('bad-input', 'stdin: the text to redact is not UTF-8')
  }
}

/** A container may run as a user that has no name. */
function thisUser(): string {
  try {
    return `${userInfo().username}@${hostname()}`
  } catch {
    return hostname()
  }
}

/** An unknown name fails here, before anything is erased. The text itself is easily given as one, and is not repeated. */
async function named(ctx: Context, names: readonly string[], text: string): Promise<SessionName[]> {
  const found = []
  for (const name of new Set(names)) {
    found.push(
      await findNamed(ctx, name, { inFull: true }).catch((error) => {
        throw name.includes(text)
          ? new FoldbackError('not-found', 'give the text on stdin alone, not as a session')
          : error
      }),
    )
  }
  return found
}

export function addRedact(program: Command): void {
  program
    .command('redact')
    .summary('erase a text, read from stdin, from sessions that then go on')
    .description(
      'Erases the text on stdin, and every piece of it of 8 characters or more, from sessions and from their linked sessions and forks. It cannot be undone.',
    )
    .argument('[sessions...]')
    .option('--all', 'every session that holds the text')
    .addOption(labelFlag('only sessions with this label'))
    .option('--dry-run', 'print what would be erased, and erase nothing')
    .option('--no-remember', 'store no hash of the text; a host that sends it again then stores it again')
    .option('--by <who>', 'who redacts, for the record (default: this user and machine)')
    .addOption(dbFlag())
    .addOption(jsonFlag())
    .action(async (names: string[], flags: Flags) => {
      const { label: labels, json, dryRun = false, remember, by = thisUser() } = flags
      const hasNames = names.length > 0
      const all = Boolean(flags.all || labels || (flags.tenant !== undefined && !hasNames))
      if (all === hasNames)
        throw new FoldbackError('bad-options', 'either name sessions, or give --all, --tenant or --label')
      const text = await readText()
      await withStored(flags, async (ctx) => {
        const options = { by, remember, dryRun, signal }
        const reports = all ? await ctx.sessions.redact(text, { ...options, all, labels }) : []
        for (const name of await named(ctx, names, text))
          reports.push(...(await scopeOf(ctx, name).sessions.redact(text, { ...options, sessions: [name.id] })))
        const found = reports.filter(({ problem }) => !problem)
        if (found.length < reports.length) process.exitCode = 1
        if (json) return printJson({ redacted: reports, dryRun })
        for (const { session, tenant, places, events, problem } of reports) {
          const what = problem ? `not redacted: ${problem}` : `${plural(places, 'place')} in ${plural(events, 'event')}`
          await print(safeLine(`${nameIn(ctx, { id: session, tenant })}: ${what}`))
        }
        if (reports.length === 0) return report('The text was not found.')
        report(`${dryRun ? 'Would erase' : 'Erased'} the text from ${plural(found.length, 'session')}.`)
      })
    })
}
