// What tells of an error in a command's output, and which later run has the last word on it.
import { digest } from '#core'

export const ERROR_WORD = /error|fail|fatal|panic|not found|denied/i

/** Parts of a command line that change only how much of the output is shown. */
const SHOWING = /\s*2>&1|\s*\|\s*(?:head|tail)(?: -[\w ]*\d)?(?=\s*(?:$|[;&|\n`]))/g

/** A command less what only trims its output, so that `tsc | head` is a run of `tsc`. */
export function bareCommand(command: string): string {
  return command.replace(SHOWING, '')
}

/** What two runs of one command have in common. It is stored, so it must not give away a credential. */
export function runKeyOf(command: string): string {
  return digest(bareCommand(command)).slice(0, 8)
}
