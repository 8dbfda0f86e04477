// The text that a call wrote into a file, as far as its arguments tell.
import { memoize, parseJson, type ToolCall } from '#core'
import { patchesInScript } from './code-mode.js'
import { listOf, REMOVED_KEYS, textAt } from './default-rules.js'
import { patchSections } from './patch.js'
import { resolvePath } from './paths.js'

const ADDED_KEYS = ['new_string', 'newText', 'new_text', 'new_str', 'newString', 'replace']
const CONTENT_KEYS = ['content', 'contents', 'file_text', 'text']
const HERE_DOCUMENT = /^cat [^\n]*<<-? ?['"](\w+)['"][^\n]*\n([\s\S]*?)\n\1$/m

export interface Replacement {
  readonly before: string
  readonly after: string
  /** Every occurrence was replaced, and not just one. */
  readonly everywhere?: boolean
}

const scriptedPatches = memoize(patchesInScript)

/** The bodies of the sections that a call's patches have for a file. They may name it by a relative path. */
function patchBodies(call: ToolCall, path: string): string[] {
  if (!call.arguments.includes('*** ')) return []
  const scripted = scriptedPatches(call)
  const own = textAt(parseJson(call.arguments), ['input', 'patch']) ?? call.arguments
  return (scripted.length > 0 ? scripted : [own])
    .flatMap(patchSections)
    .filter((section) => `/${path}`.endsWith(resolvePath('/', section.path)))
    .map(({ body }) => body)
}

/** One side of a hunk: its context, and the lines that have this sign. */
function sideOf(hunk: string, sign: '-' | '+'): string {
  return hunk
    .split('\n')
    .flatMap((line) => (line.startsWith(' ') || line.startsWith(sign) ? line.slice(1) : []))
    .join('\n')
}

/** What an edit of `path` replaced, in order. Empty if that cannot be told, as for `sed -i`. */
export function replacementsIn(call: ToolCall, path: string): Replacement[] {
  const input = Object(parseJson(call.arguments))
  const stated = [input, ...listOf(input.edits)].flatMap((edit) => {
    const [before, after] = [textAt(edit, REMOVED_KEYS), textAt(edit, ADDED_KEYS)]
    return before && after !== undefined ? { before, after, everywhere: Object(edit).replace_all === true } : []
  })
  if (stated.length > 0) return stated
  return patchBodies(call, path)
    .flatMap((body) => body.split(/^@@.*$/m))
    .map((hunk) => ({ before: sideOf(hunk, '-'), after: sideOf(hunk, '+') }))
    .filter(({ before, after }) => before !== after)
}

/** All the text of a file that a call wrote. Undefined if that cannot be told, as for a command's redirected output. */
export function textWritten(call: ToolCall, path: string): string | undefined {
  const input = parseJson(call.arguments)
  const command = textAt(input, ['command', 'cmd']) ?? ''
  const [opening = '', , document] = HERE_DOCUMENT.exec(command) ?? []
  const isForPath = opening.split('\n', 1).join().includes(path.replace(/.*\//, ''))
  const patched = patchBodies(call, path).map((body) => sideOf(body, '+'))
  return textAt(input, CONTENT_KEYS) ?? (isForPath ? document : patched.at(-1))
}
