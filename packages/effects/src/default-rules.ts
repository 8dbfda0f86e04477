import type { Interpretation, ToolRule, ToolUse } from '#core'
import { scriptCall } from './code-mode.js'
import { isNumbered, numberedListing, plainListing } from './listing.js'
import { patchEffects } from './patch.js'
import { shellCall } from './shell.js'
import { shellOutput } from './shell-output.js'

const PATH_KEYS = ['file_path', 'path', 'filePath', 'notebook_path', 'filename']
export const REMOVED_KEYS = ['old_string', 'oldText', 'old_text', 'old_str', 'oldString', 'search']
/** What Claude Code and pi read at most, unless the call says otherwise. */
const DEFAULT_READ_LIMIT = 2000
/** The texts with which tools refuse a change, for formats whose results have no error flag. */
const REFUSED =
  /^(?:OBSERVATION:\n)?(?:Error\b|ERROR\b|No replacement was performed|Your proposed edit has introduced|Your edit was not applied|File already exists|The path .* does not exist|Invalid `|Parameter `)|"success":false\}$/

export function textAt(input: unknown, keys: readonly string[]): string | undefined {
  const values = keys.map((key): unknown => Object(input)[key])
  return values.find((value) => typeof value === 'string')
}

export function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : []
}

function positive(value: unknown): number | undefined {
  return typeof value === 'number' && value > 0 ? value : undefined
}

type FileTool = (path: string, use: ToolUse) => Interpretation

function onFile(tool: FileTool): ToolRule['interpret'] {
  return (use) => {
    const path = textAt(use.input, PATH_KEYS)
    return path ? tool(path, use) : undefined
  }
}

export function change(kind: 'edit' | 'write' | 'delete'): FileTool {
  return (path, { input, output }) => {
    const removed = [input, ...listOf(input.edits)].flatMap((edit) => textAt(edit, REMOVED_KEYS) ?? [])
    const effect = kind === 'edit' ? { kind, path, removed } : { kind, path }
    return { effects: [effect], status: REFUSED.test(output) ? 'failed' : 'ok' }
  }
}

/** For a tool of which we know only that it reads a file. */
export const anyRead: FileTool = (path, { output }) =>
  (isNumbered(output) ? numberedListing : plainListing)(path, output)

const numberedRead: FileTool = (path, { input, output }) =>
  numberedListing(path, output, positive(input.limit) ?? DEFAULT_READ_LIMIT)

const piRead: FileTool = (path, use) => {
  const { input, output } = use
  if (input.path === undefined) return numberedRead(path, use)
  // Some builds put the range in the path, as in `a.ts:10-20`, and a hash beside each line's number.
  const file = path.replace(/:(?:raw|\d[\d,+-]*)$/, '')
  if (/^\d+(?:[a-z]{2}\||-\d+[a-z]{0,2}\|)/.test(output))
    return numberedListing(file, output, file === path ? Infinity : 0)
  if (file !== path) return plainListing(file, output)
  return plainListing(path, output, positive(input.offset) ?? 1, positive(input.limit) ?? DEFAULT_READ_LIMIT)
}

const EDITOR_COMMANDS = new Map<unknown, FileTool>([
  ['view', (path, { input, output }) => numberedListing(path, output, input.view_range ? 0 : Infinity)],
  ['create', change('write')],
  ['str_replace', change('edit')],
  ['insert', change('edit')],
  ['undo_edit', change('edit')],
])

/** SWE-agent's windowed tools work on the open file, which only their result names in full. */
function onOpenFile(tool: FileTool): ToolRule['interpret'] {
  return (use) => {
    const path = /^\[File: /m.test(use.output) ? /^\(Open file: (.+)\)$/m.exec(use.output)?.[1] : undefined
    return path ? tool(path, use) : undefined
  }
}

function applyPatch(use: ToolUse): Interpretation {
  const { body, status } = shellOutput(use.output)
  const effects = patchEffects(textAt(use.input, ['input', 'patch']) ?? use.arguments)
  return { effects, status: status ?? (/^(?:Success|Done)/.test(body) ? 'ok' : use.shortened ? 'unknown' : 'failed') }
}

function clineReads({ input }: ToolUse): Interpretation {
  const paths = listOf(input.files).flatMap((file) => textAt(file, PATH_KEYS) ?? [])
  return { effects: paths.map((path) => ({ kind: 'read', path })) }
}

/** Of rows with one name, the first that understands a call counts. */
export const DEFAULT_RULES: readonly ToolRule[] = [
  // Claude Code
  { names: ['Read'], interpret: onFile(numberedRead) },
  { names: ['Edit', 'MultiEdit', 'NotebookEdit'], interpret: onFile(change('edit')) },
  { names: ['Write'], interpret: onFile(change('write')) },
  { names: ['Bash'], interpret: (use) => shellCall(use.input.command, use, { persistent: true }) },
  // Codex
  { names: ['exec_command'], interpret: (use) => shellCall(use.input.cmd, use, { framed: true }) },
  {
    names: ['shell', 'shell_command', 'local_shell'],
    interpret: (use) => shellCall(use.input.command, use, { framed: use.shortened }),
  },
  { names: ['apply_patch'], interpret: applyPatch },
  { names: ['exec', 'wait'], interpret: scriptCall },
  // pi
  { names: ['read'], interpret: onFile(piRead) },
  { names: ['edit'], interpret: onFile(change('edit')) },
  { names: ['write'], interpret: onFile(change('write')) },
  { names: ['bash'], interpret: (use) => shellCall(use.input.command, use) },
  // SWE-agent, and Anthropic's editor tool
  {
    names: ['str_replace_editor', 'str_replace_based_edit_tool'],
    interpret: onFile((path, use) => EDITOR_COMMANDS.get(use.input.command)?.(path, use)),
  },
  {
    names: ['open', 'goto', 'scroll_up', 'scroll_down'],
    interpret: onOpenFile((path, { output }) => numberedListing(path, output, Infinity)),
  },
  { names: ['create', 'edit', 'insert'], interpret: onOpenFile(change('edit')) },
  // Cline, and the MCP filesystem server
  { names: ['read_file', 'read_text_file'], interpret: onFile(anyRead) },
  { names: ['read_files'], interpret: clineReads },
  { names: ['editor', 'replace_in_file', 'edit_file'], interpret: onFile(change('edit')) },
  { names: ['write_to_file', 'write_file'], interpret: onFile(change('write')) },
  { names: ['execute_command', 'execute_bash'], interpret: (use) => shellCall(use.input.command, use) },
  { names: ['run_commands'], interpret: (use) => shellCall(listOf(use.input.commands).join('\n'), use) },
]
