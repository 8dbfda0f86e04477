import { z } from 'zod'
import { type Outcome, parseJson } from '#core'

/** A command's own output, and what is said by the frame: the lines that the harness puts around it. */
export interface ShellOutput {
  readonly body: string
  readonly status?: Outcome['status'] | undefined
  /** The directory in which the shell now stands. */
  readonly cwd?: string | undefined
}

/** Each matches the frame alone. Its groups are `code`, `running`, `killed` and `cwd`. */
const FRAMES: readonly RegExp[] = [
  // Codex
  /^(?:Command: [\s\S]*?\n)?(?:Chunk ID: .*\n)?Wall time: .*\nProcess (?:exited with code (?<code>-?\d+)|(?<running>running).*)\n(?:.*\n){0,2}?Output:\n?/,
  /^Exit code: (?<code>-?\d+)\nWall time: .*\n(?:.*\n){0,2}?Output:\n?/,
  // Claude Code
  /^Exit code (?<code>\d+)(?:\n|$)/,
  /^(?=(?<running>Command running in background with ID))/,
  /(?:^|\n)Shell cwd was reset to (?<cwd>.+)$/,
  // pi
  /(?:^|\n)Command (?:exited with code (?<code>\d+)|(?<killed>timed out after \d+ seconds|aborted))$/,
  // SWE-agent
  /^OBSERVATION:\n/,
  /(?:^|\n)\(Open file: .*\)\n\(Current directory: (?<cwd>.+)\)\nbash-\$$/,
]

const TRUNCATED =
  /…\d+ (?:tokens|chars) truncated…|^Warning: truncated output|^\.\.\. \[\d+ \w+ truncated\]|^\[\.\.\. omitted \d+ of|^\[Showing (?:lines|last) \d|^<persisted-output>|<response clipped>/m

/** Codex's older frame. */
const jsonFrameSchema = z.object({ output: z.string(), metadata: z.object({ exit_code: z.number() }) })

function statusOf({ code, running, killed }: Partial<Record<string, string>>): ShellOutput['status'] {
  if (running) return 'unknown'
  if (killed) return 'failed'
  return code === undefined ? undefined : code === '0' ? 'ok' : 'failed'
}

export function shellOutput(text: string): ShellOutput {
  const json = text.startsWith('{"output"') ? jsonFrameSchema.safeParse(parseJson(text)).data : undefined
  if (json) return { body: json.output, status: statusOf({ code: String(json.metadata.exit_code) }) }
  let output: ShellOutput = { body: text }
  for (const frame of FRAMES) {
    const found = frame.exec(output.body)
    if (!found) continue
    const { groups = {} } = found
    const body = output.body.replace(frame, '')
    output = { body, status: output.status ?? statusOf(groups), cwd: output.cwd ?? groups.cwd }
  }
  return output
}

export function isTruncated(body: string): boolean {
  return TRUNCATED.test(body)
}
