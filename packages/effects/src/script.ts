import { type Command, parse, type Statement, type Word } from 'unbash'
import type { Effect, FileEffect } from '#core'
import { madeBy, operands, valuesOf } from './makers.js'
import { patchEffects } from './patch.js'
import { isWithin, resolvePath } from './paths.js'
import { type View, viewsOf } from './viewers.js'

/** What a shell script does, as far as its text tells. */
export interface Script {
  readonly views: View[]
  readonly changes: FileEffect[]
  /** What it makes, changes or works in, and does not delete afterwards. */
  present: string[]
  /** Set if it does more than show and patch files. A leading `cd` is left out of its command, and sets its `cwd`. */
  run?: Extract<Effect, { kind: 'run' }>
  /** The directory in which it ends. */
  cwd: string | undefined
}

interface Pipeline {
  /** Its offset in the script. */
  readonly start: number
  readonly commands: readonly Command[]
}

/** A model that is stuck in a loop writes scripts beyond these limits, which would take minutes to follow. */
const MAX_DEPTH = 16
const MAX_WORDS = 2000
const LITERAL_PARTS = new Set(['Literal', 'SingleQuoted', 'AnsiCQuoted'])
/** Stands for a word that only the running shell knows, such as `$HOME` or `*.ts`. */
const UNKNOWN = '\0'

function isLiteral(parts: Word['parts'] = []): boolean {
  return parts.every((part) => (part.type === 'DoubleQuoted' ? isLiteral(part.parts) : LITERAL_PARTS.has(part.type)))
}

function literal(word: Word | undefined): string {
  return word && isLiteral(word.parts) ? word.value : UNKNOWN
}

function wordsOf({ name, suffix }: Command): string[] {
  return [name, ...suffix.filter((item) => item.type === 'Word')].map(literal)
}

function hereDocOf({ suffix }: Command): string | undefined {
  return suffix.find((item) => item.type === 'HereDoc')?.body?.text
}

function each(kind: 'edit' | 'delete', paths: readonly string[]): FileEffect[] {
  return paths.map((path) => ({ kind, path }))
}

function editedInPlace(words: readonly string[]): FileEffect[] {
  const inPlace = words.some((word) => /^-[Elnprsw0]*i|^--in-place/.test(word))
  const files = operands(words, /^-e$/)
  return inPlace ? each('edit', words.includes('-e') ? files : files.slice(1)) : []
}

/** The operands of `mv` or `cp`, with the target last, where `-t` may have put it first. */
function sourcesThenTarget(words: readonly string[]): string[] {
  const option = /^-[a-zA-Z]*t$|^--target-directory$/
  const joined = words.flatMap((word) => /^--target-directory=(.+)/.exec(word)?.[1] ?? [])
  return [...operands(words, option), ...valuesOf(words, option), ...joined]
}

function moved(paths: readonly string[]): FileEffect[] {
  return [...each('delete', paths.slice(0, -1)), ...each('edit', paths.slice(-1))]
}

/** Programs that change the files which they are given. */
const CHANGERS = new Map<string, (words: readonly string[], input: string | undefined) => FileEffect[]>([
  ['apply_patch', ([patch = ''], input) => patchEffects(input ?? patch)],
  ['rm', (words) => each('delete', operands(words))],
  ['mv', (words) => moved(sourcesThenTarget(words))],
  ['cp', (words) => each('edit', sourcesThenTarget(words).slice(-1))],
  ['tee', (words) => each('edit', operands(words))],
  ['sed', editedInPlace],
  ['perl', editedInPlace],
])

/** Where standard output goes, if not to the result. */
function redirectOf({ suffix }: Command): { path: string; appends: boolean } | undefined {
  const redirect = suffix
    .filter((item) => item.type === 'Redirect')
    .findLast(({ operator, descriptor }) => {
      const standard = !descriptor || (descriptor.type === 'FileDescriptor' && descriptor.value === 1)
      return standard && /^&?>[>|]?$/.test(operator)
    })
  return redirect && { path: literal(redirect.target), appends: redirect.operator.endsWith('>>') }
}

function changesOf(command: Command): FileEffect[] {
  const [program = '', ...words] = wordsOf(command)
  const input = hereDocOf(command)
  const changes = CHANGERS.get(program)?.(words, input) ?? []
  const redirect = redirectOf(command)
  if (!redirect || redirect.path.startsWith('/dev/')) return changes
  const showsWholeFile = program === 'cat' && words.length === 0 && input !== undefined && !redirect.appends
  return [...changes, { kind: showsWholeFile ? 'write' : 'edit', path: redirect.path }]
}

/** The pipelines that surely ran if the script succeeded. A part that we cannot analyse gives a pipeline with no commands. */
function pipelinesOf(node: Statement['command']): Pipeline[] {
  if (node.type === 'AndOr') {
    const sure = node.operators.includes('||') ? node.operators.indexOf('||') + 1 : Infinity
    return node.commands.flatMap((part, index) =>
      index < sure ? pipelinesOf(part) : { start: part.pos, commands: [] },
    )
  }
  const parts = node.type === 'Pipeline' ? node.commands : [node]
  const commands = parts.filter((part) => part.type === 'Command')
  return [{ start: node.pos, commands: commands.length === parts.length ? commands : [] }]
}

function isTooDeep(source: string): boolean {
  let depth = 0
  for (const [mark] of source.matchAll(/[$<>]\(|\$\{|[)}]/g)) {
    depth = Math.max(0, depth + (mark.length === 2 ? 1 : -1))
    if (depth > MAX_DEPTH) return true
  }
  return false
}

/** Undefined for a script that is broken, or beyond the limits. */
function parsePipelines(source: string): Pipeline[] | undefined {
  if (isTooDeep(source)) return undefined
  const { commands: statements, errors = [] } = parse(source)
  const pipelines = statements.flatMap(({ command }) => pipelinesOf(command))
  const words = pipelines.flatMap(({ commands }) => commands).reduce((sum, { suffix }) => sum + 1 + suffix.length, 0)
  return errors.length === 0 && words <= MAX_WORDS ? pipelines : undefined
}

export function readScript(source: string, cwd: string | undefined): Script {
  const script: Script = { views: [], changes: [], present: [], cwd }
  const pipelines = parsePipelines(source)
  if (!pipelines) return { ...script, run: { kind: 'run', command: source.trim(), cwd } }
  const resolved = <Item extends { path: string }>(items: readonly Item[]): Item[] =>
    items.flatMap((item) => {
      const path = resolvePath(script.cwd, item.path)
      return path.includes(UNKNOWN) ? [] : [{ ...item, path }]
    })
  let wholeRun: Script['run']
  for (const { start, commands } of pipelines) {
    const pipeline = commands.map(wordsOf)
    const [program, directory = '~'] = pipeline[0] ?? []
    if (program === 'cd' && directory !== UNKNOWN && directory !== '-') {
      script.cwd = resolvePath(script.cwd, directory)
      continue
    }
    wholeRun ??= { kind: 'run', command: source.slice(start).trim(), cwd: script.cwd }
    if (program === 'cd') script.cwd = UNKNOWN
    const views = commands.some(redirectOf) ? [] : (viewsOf(pipeline) ?? [])
    const known = resolved(views)
    script.views.push(...known)
    const changes = resolved(commands.flatMap(changesOf))
    script.changes.push(...changes)
    const made = resolved(['.', ...pipeline.flatMap(madeBy)].map((path) => ({ kind: 'made', path })))
    for (const { kind, path } of [...made, ...changes]) {
      if (kind === 'delete') script.present = script.present.filter((known) => !isWithin(known, path))
      else script.present.push(path)
    }
    const onlyViews = known.length > 0 && known.length === views.length
    if (!onlyViews && program !== 'apply_patch') script.run = wholeRun
  }
  if (script.cwd?.includes(UNKNOWN)) script.cwd = undefined
  return script
}
