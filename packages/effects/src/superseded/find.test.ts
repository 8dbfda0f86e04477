import { describe, expect, test } from 'vitest'
import { messageEvent, type NewEvent, stamp, toolResult } from '#core'
import { type History, history } from '../../../core/src/conformance/history.js'
import { findSuperseded } from './find.js'

const FILE = Array.from({ length: 500 }, (_, index) => `const v${index + 1} = ${index + 1}`)
const EDITED = FILE.with(4, 'const v5 = 0')
const plain = (from: number, to: number, file = FILE) => file.slice(from - 1, to).join('\n')
const numbered = (from: number, to: number, file = FILE, mark = '→') =>
  file
    .slice(from - 1, to)
    .map((line, index) => `${String(from + index).padStart(6)}${mark}${line}`)
    .join('\n')
const codex = (body: string, code = 0) => `Wall time: 0.1 seconds\nProcess exited with code ${code}\nOutput:\n${body}\n`

/** A tool's name, its arguments, its result, and whether that is flagged as an error. */
type Turn = readonly [string, unknown, string, 'fails'?]

const headerAt = (cwd: string): NewEvent => ({ type: 'request/header', data: { cwd } })

/** A string among the turns is a header with that working directory. */
function eventsOf(turns: readonly (Turn | string)[]) {
  const built: History = history()
  const events = turns.flatMap((turn) => {
    if (typeof turn === 'string') return [headerAt(turn)]
    const [name, input, output, fails] = turn
    built.calls([name, input])[fails ?? 'results'](output)
    return built.messages.slice(-2).map((message) => messageEvent(message))
  })
  return stamp([headerAt('/app'), ...events], -1, 0)
}

/** Findings such as `1>3 re-read safe`, where the numbers count calls. */
function verdicts(...turns: (Turn | string)[]): string[] {
  return findSuperseded(eventsOf(turns)).map(({ staleCallId, freshCallId, reason, safeToDrop }) =>
    `${staleCallId}>${freshCallId} ${reason}${safeToDrop ? ' safe' : ''}`.replaceAll('call_', ''),
  )
}

const read = (from: number, to: number, file = FILE): Turn => [
  'Read',
  { file_path: '/app/a.ts', offset: from, limit: to - from + 1 },
  numbered(from, to, file),
]
const edit: Turn = ['Edit', { file_path: '/app/a.ts', old_string: 'v5 = 5', new_string: 'v5 = 0' }, 'Updated.']
const write: Turn = ['Write', { file_path: '/app/a.ts', content: 'new' }, 'Written.']
const bash = (command: string, output = 'done'): Turn => ['Bash', { command }, output]
const failing = ([name, input]: Turn, output = 'no'): Turn => [name, input, output, 'fails']

const HARNESSES: Record<string, { read(file: string[]): Turn; edit: Turn; run(output: string): Turn }> = {
  'Claude Code': { read: (file) => read(1, 20, file), edit, run: (output) => bash('npm test', output) },
  Codex: {
    read: (file) =>
      file === FILE
        ? ['exec_command', { cmd: "sed -n '1,20p' a.ts" }, codex(plain(1, 20))]
        : ['exec_command', { cmd: 'nl -ba ../a.ts | head -30', workdir: '/app/x' }, codex(numbered(1, 30, file, '\t'))],
    edit: ['apply_patch', '*** Update File: a.ts\n@@\n-const v5 = 5\n+const v5 = 0\n', 'Success.'],
    run: (output) => ['exec_command', { cmd: 'npm test' }, codex(output)],
  },
  pi: {
    read: (file) => [
      'read',
      { path: './a.ts', limit: 20 },
      `${plain(1, 20, file)}\n\n[480 more lines in file. Use offset=21]`,
    ],
    edit: ['edit', { path: '/app/a.ts', edits: [{ oldText: '= 5\nconst v6', newText: '= 0\nconst v6' }] }, 'Replaced.'],
    run: (output) => ['bash', { command: 'npm test' }, output],
  },
  'SWE-agent': {
    read: (file) => [
      'str_replace_editor',
      { command: 'view', path: '/app/a.ts' },
      `OBSERVATION:\n${numbered(1, 20, file, '\t')}`,
    ],
    edit: ['str_replace_editor', { command: 'str_replace', path: '/app/a.ts', old_str: 'const v5 = 5' }, 'Edited.'],
    run: (output) => [
      'bash',
      { command: 'npm test' },
      `${output}\n(Open file: n/a)\n(Current directory: /app)\nbash-$`,
    ],
  },
  'an MCP server': {
    read: (file) => ['mcp__files__read_file', { path: 'a.ts' }, plain(1, 20, file)],
    edit: ['mcp__files__edit_file', { path: 'a.ts', edits: [{ oldText: 'v5 = 5' }] }, 'ok'],
    run: (output) => ['mcp__box__bash', { command: 'npm test' }, output],
  },
}

describe.each(Object.entries(HARNESSES))('with the tools of %s', (_, { read, edit, run }) => {
  test('a second read makes the first safe to drop', () => {
    expect(verdicts(read(FILE), read(FILE))).toEqual(['1>2 re-read safe'])
  })

  test('a small edit outdates a read, which is still needed until the file is read again', () => {
    expect(verdicts(read(FILE), edit)).toEqual(['1>2 edited'])
    expect(verdicts(read(FILE), edit, read(EDITED))).toEqual(['1>3 re-read safe'])
  })

  test('a second run replaces the first', () => {
    expect(verdicts(run('1 failed'), run('all passed'))).toEqual(['1>2 re-run safe'])
  })

  test('a read or an edit that failed supersedes nothing', () => {
    expect(verdicts(read(FILE), failing(read(FILE)), failing(edit))).toEqual([])
  })
})

describe('a read', () => {
  test('stays when a default read shows other lines, or only some of its own', () => {
    const byDefault: Turn = ['Read', { file_path: '/app/a.ts' }, numbered(1, 300)]
    expect(verdicts(read(350, 450), byDefault)).toEqual([])
    expect(verdicts(read(250, 450), byDefault)).toEqual([])
  })

  test('may be covered by several later ones together', () => {
    expect(verdicts(read(50, 150), read(1, 100), read(101, 200))).toEqual(['1>3 re-read safe'])
    expect(verdicts(read(50, 150), read(1, 100), read(102, 200))).toEqual([])
  })

  test('is not safe to drop when an edit has pushed some of its lines out of the same range', () => {
    expect(verdicts(read(1, 20), edit, read(1, 20, ['// new', ...EDITED]))).toEqual(['1>2 edited'])
  })

  test('is not safe to drop when the file changed in a way that no call explains', () => {
    expect(verdicts(read(1, 20), read(1, 20, EDITED))).toEqual(['1>2 re-read'])
  })

  test('is safe to drop once the file is rewritten, but not once it is deleted', () => {
    expect(verdicts(read(1, 20), write)).toEqual(['1>2 edited safe'])
    expect(verdicts(read(1, 20), bash('rm a.ts'))).toEqual(['1>2 edited'])
  })

  test('of two files is not safe to drop until both are superseded', () => {
    const both = bash('cat a.ts b.ts', 'one\ntwo')
    expect(verdicts(both, write)).toEqual(['1>2 edited'])
    expect(verdicts(both, bash('cat a.ts', 'one'), bash('cat b.ts', 'two'))).toEqual(['1>3 re-read safe'])
  })

  test('is not safe to drop while it alone holds a reminder from the harness', () => {
    const [name, input, output] = read(1, 20)
    expect(verdicts([name, input, `${output}\n<system-reminder>Use tabs.`], read(1, 20))).toEqual(['1>2 re-read'])
  })

  test('stays when the harness answers the second with a stub, or cuts it', () => {
    expect(verdicts(read(1, 20), ['Read', { file_path: '/app/a.ts' }, 'File unchanged since last read.'])).toEqual([])
    expect(
      verdicts(read(1, 20), bash('cat a.ts', `${plain(1, 9)}\n... [400 lines truncated] ...\n${plain(480, 500)}`)),
    ).toEqual([])
  })

  test('of a picture is superseded only by the same picture', () => {
    const shots = (...pictures: string[]) => {
      const built = history()
      for (const [index, data] of pictures.entries()) {
        built.calls(['Read', { file_path: 'a.png' }])
        built.add(toolResult(`call_${index + 1}`, [{ type: 'media', mediaType: 'image/png', data }]))
      }
      return findSuperseded(
        stamp(
          built.messages.map((message) => messageEvent(message)),
          -1,
          0,
        ),
      )
    }
    expect(shots('AAAA', 'AAAA')).toMatchObject([{ safeToDrop: true }])
    expect(shots('AAAA', 'BBBB')).toEqual([])
  })

  test('is never dropped in favour of one that may be dropped too', () => {
    expect(verdicts(read(1, 20), read(1, 20), read(1, 20))).toEqual(['1>3 re-read safe', '2>3 re-read safe'])
  })
})

describe('a run', () => {
  test('stays when the second was refused, or is still going', () => {
    expect(verdicts(bash('make'), failing(bash('make'), 'The user declined.'))).toEqual([])
    expect(verdicts(bash('make'), bash('make', 'Command running in background with ID: 1'))).toEqual([])
  })

  test('that failed is safe to drop once it passes, or fails in the same words', () => {
    const [a, b] = [failing(bash('make'), 'error A'), failing(bash('make'), 'error B')]
    expect(verdicts(a, b)).toEqual(['1>2 re-run'])
    expect(verdicts(a, a)).toEqual(['1>2 re-run safe'])
    expect(verdicts(a, b, bash('make'))).toEqual(['1>3 re-run safe', '2>3 re-run safe'])
  })

  test('is not replaced by one whose output was cut, or that shows other lines of a file', () => {
    expect(verdicts(bash('make', 'a'), bash('make', '... [9 lines truncated] ...'))).toEqual(['1>2 re-run'])
    expect(verdicts(bash('ls && head a.ts', 'a'), bash('ls && head a.ts', 'b'))).toEqual(['1>2 re-run'])
  })

  test('in another directory is another run', () => {
    expect(verdicts(bash('ls'), '/other', bash('ls'))).toEqual([])
    expect(verdicts(bash('ls'), bash('cd src'), bash('ls'))).toEqual([])
    expect(verdicts(bash('cd /app/src && ls'), bash('ls'))).toEqual(['1>2 re-run safe'])
  })
})

test('a relative path is read against the directory of its own time', () => {
  const relative: Turn = ['read', { path: 'a.ts' }, plain(1, 9)]
  expect(verdicts(relative, '/other', relative)).toEqual([])
  expect(verdicts(relative, '/other', read(1, 20))).toEqual(['1>2 re-read safe'])
})

test('a result that the host took back supersedes nothing', () => {
  const events = eventsOf([read(1, 20), read(1, 20)])
  const rewind = stamp([{ type: 'surface/revert', data: { to: 2, later: 'drop', reason: '', surface: [1, 2] } }], 4, 0)
  expect(findSuperseded([...events, ...rewind])).toEqual([])
})
