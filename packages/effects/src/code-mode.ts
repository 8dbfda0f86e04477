// Codex's `exec` tool. Its input is JavaScript that calls the other tools, and its result is what that prints.
import { z } from 'zod'
import { type Effect, type Interpretation, type Outcome, parseJson, type ToolCall, type ToolUse } from '#core'
import { type InnerCall, innerCalls, withUnknownsShown } from './inner-calls.js'
import { patchEffects } from './patch.js'
import { shellCall } from './shell.js'

const FRAME = /^Script (completed|failed|terminated|running with cell ID .*)\nWall time .*\nOutput:\n{0,2}/
const SHELL_TOOL = /^(?:exec|shell)_command$/
/** How a program that shows files says that it could not. */
const VIEWER_ERROR = /^(?:cat|sed|nl|head|tail|(?:\/\S*\/)?\w*sh)(?::\d+)?: /

/** A command's result, if the script printed it whole. It has a `session_id` instead of a code while it still runs. */
const printedSchema = z.object({ exit_code: z.number().nullish(), output: z.string().optional() })

interface Printed {
  /** What the script printed, with each command's result replaced by that command's output. */
  readonly body: string
  /** Undefined for a command that still runs. */
  readonly codes: readonly (number | undefined)[]
}

function printedIn(text: string): Printed {
  const codes: (number | undefined)[] = []
  const body = text.replace(/^\{"(?:chunk_id|wall_time_seconds|exit_code)":.*/gm, (line) => {
    const printed = printedSchema.safeParse(parseJson(line)).data
    // Codex cuts a long line in the middle, which leaves the code at its start.
    const code = printed ? printed.exit_code : /"exit_code":(-?\d+)/.exec(line)?.[1]
    codes.push(code === undefined || code === null ? undefined : Number(code))
    return printed?.output ?? line
  })
  return { body, codes }
}

function sourceOf({ arguments: text, input }: Pick<ToolUse, 'arguments' | 'input'>): string {
  return typeof input.input === 'string' ? input.input : text
}

function patchOf({ name, input }: InnerCall): string[] {
  return name === 'apply_patch' && typeof input === 'string' ? [input] : []
}

/** The patches that a script hands to `apply_patch`, with JavaScript's escapes undone. Empty for any other call. */
export function patchesInScript(call: ToolCall): string[] {
  return innerCalls(sourceOf({ ...call, input: Object(parseJson(call.arguments)) })).flatMap(patchOf)
}

function innerOutcome(call: InnerCall, use: ToolUse): Interpretation {
  const input = Object(call.input)
  if (SHELL_TOOL.test(call.name)) return shellCall(input.cmd ?? input.command, { ...use, input })
  return { effects: patchOf(call).flatMap(patchEffects) }
}

function known(effect: Effect): Effect[] {
  const place = (effect.kind === 'run' ? effect.cwd : effect.path) ?? ''
  const computed = withUnknownsShown(place) !== place
  if (effect.kind !== 'run') return computed ? [] : [effect]
  return [{ ...effect, command: withUnknownsShown(effect.command), ...(computed && { cwd: withUnknownsShown(place) }) }]
}

/** A failed patch throws, and so fails the script. A failed command does not, and scripts often print only its output. */
function statusOf(state: string, { body, codes }: Printed, calls: InnerCall[], effects: Effect[]): Outcome['status'] {
  if (state === 'failed' || state === 'terminated' || codes.some(Boolean)) return 'failed'
  if (state !== 'completed' || codes.includes(undefined)) return 'unknown'
  const onlyOtherTools = calls.length > 0 && !calls.some(({ name }) => SHELL_TOOL.test(name) || name === 'write_stdin')
  if (codes.length > 0 || onlyOtherTools) return 'ok'
  if (effects.length > 0 && effects.every(({ kind }) => kind === 'read') && VIEWER_ERROR.test(body)) return 'failed'
  return effects.some(({ kind }) => kind !== 'run') ? 'ok' : 'unknown'
}

/** Also reads the result of `wait`, which brings the rest of what a script printed. */
export function scriptCall(use: ToolUse): Interpretation {
  const calls = innerCalls(sourceOf(use))
  const [frame = '', state = ''] = FRAME.exec(use.output) ?? []
  if (calls.length === 0 && !frame) return undefined
  const printed = printedIn(use.output.slice(frame.length))
  // What several calls printed cannot be told apart, so none of them is known to have shown any lines.
  const outcomes = calls.map((call) => innerOutcome(call, { ...use, output: calls.length === 1 ? printed.body : '' }))
  const effects = outcomes.flatMap((outcome) => outcome?.effects ?? []).flatMap(known)
  const shown = calls.length === 1 ? outcomes[0]?.shown : undefined
  // A command whose exit code is not told may have failed, or may still run: its output must not stand for an older run's.
  const unproven = printed.codes.length === 0 && effects.some(({ kind }) => kind === 'run')
  return {
    effects,
    status: statusOf(state, printed, calls, effects),
    shown: shown && { ...shown, truncated: shown.truncated || unproven },
  }
}
