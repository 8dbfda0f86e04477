import { Command, CommanderError } from 'commander'
import { type ErrorCode, hasCode, messageOf } from '#core'
import { addArchive } from './commands/archive.js'
import { addCompact } from './commands/compact.js'
import { addDelete } from './commands/delete.js'
import { addFork } from './commands/fork.js'
import { addImport } from './commands/import.js'
import { addInspect } from './commands/inspect.js'
import { addLabel } from './commands/label.js'
import { addLog } from './commands/log.js'
import { addMcp } from './commands/mcp.js'
import { addRecover } from './commands/recover.js'
import { addRedact } from './commands/redact.js'
import { addReplay } from './commands/replay.js'
import { addRetrieve } from './commands/retrieve.js'
import { addRun } from './commands/run.js'
import { addSearch } from './commands/search.js'
import { addServe } from './commands/serve.js'
import { addSessions } from './commands/sessions.js'
import { addSimulate } from './commands/simulate.js'
import { addStale } from './commands/stale.js'
import { addStats } from './commands/stats.js'
import { addUndo } from './commands/undo.js'
import { addUsage } from './commands/usage.js'
import { addVerify } from './commands/verify.js'
import embedded from './embedded.cjs'
import { addScopeFlags } from './flags.js'
import { Interrupted, listenForInterrupts, signal } from './interrupt.js'
import { report } from './terminal.js'

/** In the order of `--help`. */
const COMMANDS: readonly ((program: Command) => void)[] = [
  addRun,
  addServe,
  addCompact,
  addImport,
  addReplay,
  addLog,
  addRetrieve,
  addSearch,
  addSessions,
  addLabel,
  addUsage,
  addInspect,
  addStats,
  addSimulate,
  addStale,
  addUndo,
  addFork,
  addRecover,
  addVerify,
  addDelete,
  addRedact,
  addMcp,
  addArchive,
]

/** The caller can mend these by giving other arguments or another file. They exit with 2. */
const USAGE_ERRORS: readonly ErrorCode[] = [
  'bad-input',
  'bad-options',
  'not-found',
  'session-mismatch',
  'unknown-model',
]

const FOOTER = `
Data goes to stdout; progress and reports go to stderr.
Exit codes: 0 success, 1 failure, 2 bad usage or input.

Examples:
  foldback run -- codex
  foldback compact transcript.jsonl --window 32000 --session demo
  foldback replay demo --to openai-chat
  foldback log demo | foldback import - --session demo --db postgres://localhost/app`

export function createProgram(): Command {
  const program = new Command('foldback')
    .description('Keeps a long agent conversation inside its context window, and loses none of it.')
    .version(embedded.version())
    .addHelpText('after', FOOTER)
    .configureOutput({
      outputError: (text) =>
        report(
          text
            .trim()
            .replace(/^error:/, 'foldback:')
            .replaceAll('\n', ' '),
        ),
    })
    .exitOverride()
  for (const add of COMMANDS) add(program)
  for (const command of program.commands) addScopeFlags(command)
  return program
}

/** Runs one command line, and returns the exit code. */
export async function run(argv: readonly string[]): Promise<number> {
  listenForInterrupts()
  try {
    await createProgram().parseAsync(argv)
    return Number(process.exitCode ?? 0)
  } catch (error) {
    if (signal.reason instanceof Interrupted) return signal.reason.exitCode
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2
    report(`foldback: ${messageOf(error)}`)
    return hasCode(error, ...USAGE_ERRORS) ? 2 : 1
  }
}
