import {
  digest,
  type Effect,
  type EffectReader,
  EXCERPT,
  type Interpretation,
  isOffloaded,
  isTextBlock,
  type Message,
  type Outcome,
  parseJson,
  type ToolCall,
  type ToolRule,
  type ToolUse,
  textOf,
} from '#core'
import { DEFAULT_RULES } from './default-rules.js'
import { resolvePath } from './paths.js'

/** `mcp__files__read_file` is `read_file`, and so are `files.read_file`, `files/read_file` and `files:read_file`. */
export function bareToolName(name: string): string {
  return name.replace(/^.*(?:__|[./:])/, '')
}

function interpret(rules: readonly ToolRule[], { name }: ToolCall, use: ToolUse): Interpretation {
  const bare = bareToolName(name)
  for (const rule of [...rules, ...DEFAULT_RULES]) {
    const found = (rule.names.includes(name) || rule.names.includes(bare)) && rule.interpret(use)
    if (found) return found
  }
  return undefined
}

/** A read keeps its lines only if its result is `intact`: successful, and not shortened. */
function withResolvedPath(effect: Effect, cwd: string | undefined, intact: boolean): Effect {
  if (effect.kind === 'run') return { ...effect, cwd: resolveDirectory(cwd, effect.cwd) }
  const path = resolvePath(cwd, effect.path)
  return effect.kind === 'read' && !intact ? { kind: 'read', path } : { ...effect, path }
}

function resolveDirectory(cwd: string | undefined, directory: string | undefined): string | undefined {
  return (directory ?? cwd) === undefined ? undefined : resolvePath(cwd, directory ?? '.')
}

const FILE_EXCERPT = new RegExp(`^(?:${EXCERPT.ofFile.pattern}|${EXCERPT.ofChangedFile.pattern})\n`)
const ERROR_EXCERPT = `${EXCERPT.ofOutput.write({ kind: 'error' })}\n`

/** An excerpt takes the place of a whole result, with the lines that told its status. Its title still tells some. */
function statusOfExcerpt(output: string, effects: readonly Effect[] = []): Outcome['status'] | undefined {
  if (output.startsWith(ERROR_EXCERPT)) return 'failed'
  // A command that also touched the file may still have been running.
  return FILE_EXCERPT.test(output) && effects.every(({ kind }) => kind !== 'run') ? 'ok' : undefined
}

function outcomeOf({ rules, result, cwd }: CallContext, call: ToolCall): Outcome {
  const real = result?.role === 'tool' && result.source !== 'engine' ? result : undefined
  const shortened = real?.blocks.some(isOffloaded) ?? false
  const use = { arguments: call.arguments, input: Object(parseJson(call.arguments)), output: real ? textOf(real) : '' }
  const found = interpret(rules, call, { ...use, shortened })
  const told = (shortened && statusOfExcerpt(use.output, found?.effects)) || found?.status
  const status = !real ? 'unknown' : real.isError ? 'failed' : (told ?? 'ok')
  const shown = real && !shortened ? found?.shown : undefined
  const others = real && shown ? real.blocks.filter((block) => !isTextBlock(block)).map(digest) : []
  // If the arguments were shortened in the middle of a path, that path holds a placeholder and names no file.
  const ref = call.metadata?.offloaded.ref
  const effects = (found?.effects ?? []).filter((effect) => !(ref && 'path' in effect && effect.path.includes(ref)))
  return {
    effects: effects.map((effect) => withResolvedPath(effect, cwd, status === 'ok' && !shortened)),
    ...(found?.purpose && { purpose: found.purpose }),
    status,
    shown: shown && { ...shown, notes: [...(shown.notes ?? []), ...others] },
    cwd: found?.cwd && resolvePath(cwd, found.cwd),
  }
}

/** All that a call's outcome depends on, besides the call. */
interface CallContext {
  readonly rules: readonly ToolRule[]
  readonly result: Message | undefined
  readonly cwd: string | undefined
}

function isSame(a: CallContext, b: CallContext): boolean {
  const sameRules = a.rules.length === b.rules.length && a.rules.every((rule, index) => rule === b.rules[index])
  return sameRules && a.result === b.result && a.cwd === b.cwd
}

/** A cache for all readers, since each pass makes its own. It holds two contexts for a call; more are seldom needed. */
const outcomes = new WeakMap<ToolCall, (CallContext & { outcome: Outcome })[]>()

/** Tells what calls did, by `rules` first and then by the built-in table. */
export function effectReader(rules: readonly ToolRule[] = []): EffectReader {
  return ({ call, result }, cwd) => {
    const context = { rules, result: result?.message, cwd }
    const earlier = outcomes.get(call) ?? []
    const known = earlier.find((cached) => isSame(cached, context))
    if (known) return known.outcome
    const outcome = outcomeOf(context, call)
    outcomes.set(call, [{ ...context, outcome }, ...earlier.slice(0, 1)])
    return outcome
  }
}
