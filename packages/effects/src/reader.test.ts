import { describe, expect, test } from 'vitest'
import { Context, type Exchange, offload, stepsOf, type ToolRule } from '#core'
import { history } from '../../core/src/conformance/history.js'
import { effectReader } from './reader.js'
import { readScript } from './script.js'
import { ToolRules } from './tool-rules.js'

function exchange(name: string, input: unknown, output?: string): Exchange {
  const built = history().calls([name, input])
  const { messages } = output === undefined ? built : built.results(output)
  return stepsOf(messages.map((message, seq) => ({ seq, origin: seq, message })))[0]?.exchanges[0] as Exchange
}

const outcome = (name: string, input: unknown, output = 'ok', rules: ToolRule[] = []) =>
  effectReader(rules)(exchange(name, input, output), '/app')
const text = (from: number, to: number, prefix = (_: number) => '') =>
  Array.from({ length: to - from + 1 }, (_, index) => `${prefix(from + index)}line ${from + index}`).join('\n')
const arrows = (from: number, to: number) => text(from, to, (line) => `${String(line).padStart(6)}→`)
const codex = (body: string, code = 0) =>
  `Chunk ID: 1\nWall time: 0.1 seconds\nProcess exited with code ${code}\nOriginal token count: 9\nOutput:\n${body}\n`
const shell = (cmd: string, body = '') => outcome('exec_command', { cmd }, codex(body)).effects
const read = (path: string, from?: number, to?: number, whole = false) => ({
  kind: 'read',
  path,
  lines: from && { from, to },
  whole,
})
const PATCH =
  '*** Begin Patch\n*** Update File: a\n@@\n-old\n+new\n*** Add File: b\n+x\n*** Delete File: c\n*** End Patch'
const PATCHED = [
  { kind: 'edit', path: '/app/a', removed: ['old'] },
  { kind: 'write', path: '/app/b' },
  { kind: 'delete', path: '/app/c' },
]

describe('a read tells the lines that its result shows', () => {
  test.each([
    ['Read', { file_path: 'a' }, arrows(1, 30), read('/app/a', 1, 30, true)],
    ['Read', { file_path: 'a' }, arrows(1, 2000), read('/app/a', 1, 2000)],
    ['Read', { file_path: 'a', limit: 30 }, arrows(1, 30), read('/app/a', 1, 30)],
    ['Read', { file_path: 'a', offset: 20, limit: 99 }, arrows(20, 30), read('/app/a', 20, 30)],
    ['Read', { file_path: 'a' }, 'File unchanged since last read.', read('/app/a')],
    ['mcp__acp__Read', { file_path: './x/../a' }, arrows(1, 3), read('/app/a', 1, 3, true)],
    ['Read', { file_path: 'c:\\x\\a' }, arrows(1, 3), read('C:/x/a', 1, 3, true)],
    ['read', { path: 'a' }, text(1, 9), read('/app/a', 1, 9, true)],
    ['read', { path: 'a' }, `${text(1, 9)}\n\n[Showing lines 1-9 of 80. Use offset=10]`, read('/app/a', 1, 9)],
    ['read', { path: 'a', offset: 5 }, `${text(5, 9)}\n\n[3 more lines in file. Use offset=10]`, read('/app/a', 5, 9)],
    ['read', { path: 'a:5-8' }, text(4, 9, (line) => `${line}xy|`), read('/app/a', 4, 9)],
    [
      'open',
      { path: 'a' },
      '[File: a (9 lines total)]\r\n1:x\r\n(8 more lines below)\n(Open file: /t/a)',
      read('/t/a', 1, 1),
    ],
    ['str_replace_editor', { command: 'view', path: '/a' }, 'OBSERVATION:\n     1\tx', read('/a', 1, 1, true)],
    ['read_file', { path: 'a' }, text(1, 9), read('/app/a')],
  ])('%s %j', (name, input, output, expected) => {
    expect(outcome(name, input, output).effects).toEqual([expected])
  })

  test('and none once the result is a placeholder', () => {
    const { call, result } = exchange('Read', { file_path: 'a' }, arrows(1, 90))
    const message = result && offload(result, { text: { head: 100, tail: 0 } })
    expect(effectReader()({ call, result: message && { seq: 5, origin: 1, message } }, undefined)).toEqual({
      effects: [{ kind: 'read', path: 'a' }],
      status: 'ok',
    })
  })
})

test.each([
  ['exec', `text((await tools.exec_command({ cmd: 'cat a' })).output)`, 'a, with later edits applied', 'ok'],
  ['exec_command', { cmd: 'cat a' }, 'a, which has changed since', 'ok'],
  ['apply_patch', { input: PATCH }, 'a, with later edits applied', 'ok'],
  ['exec_command', { cmd: 'cat a; make' }, 'a, with later edits applied', 'unknown'],
  ['bash', { command: 'make' }, 'this error', 'failed'],
])('%s %j, whose result is an excerpt of %s, has the status %s', (name, input, title, status) => {
  const { call, result } = exchange(name, input, codex(text(1, 90)))
  const message = result && offload(result, { excerpt: `[Excerpt of ${title}]\n[…]\nline 1` })
  expect(effectReader()({ call, result: message && { seq: 5, origin: 1, message } }, '/app').status).toBe(status)
})

describe('a shell command', () => {
  test.each([
    ["sed -n '5,40p' a", text(5, 20), [read('/app/a', 5, 20)]],
    ["sed -n '1,40p' a", text(1, 20), [read('/app/a', 1, 20, true)]],
    ["nl -ba 'a b' | sed -n '5,9p'", text(5, 9), [read('/app/a b', 5, 9)]],
    ['tail -n +5 a | head -3', text(5, 7), [read('/app/a', 5, 7)]],
    ['cd src && cat ../a 2>/dev/null', text(1, 4), [read('/app/a', 1, 4, true)]],
    ['head -n 2 a && sed -n 3,4p b', text(1, 4), [read('/app/a', 1, 2), read('/app/b', 3, 4)]],
    ['head -n 9 a && sed -n 3,4p b', text(1, 4), [read('/app/a'), read('/app/b')]],
    ['cat a b', text(1, 4), [read('/app/a'), read('/app/b')]],
    ['tail -5 a', text(1, 5), [read('/app/a')]],
    ['cat a', 'x\n…900 tokens truncated…\ny', [read('/app/a')]],
  ])('that only shows files is a read: %s', (command, body, expected) => {
    expect(shell(command, body)).toEqual(expected)
  })

  test.each([
    'cat a | grep x',
    'cat *.ts',
    'cat "$FILE"',
    'sed -n /x/p a',
    'for f in a; do cat a; done',
    'ls >/dev/null',
    'cd $X && cat a',
    'true || rm a',
    'perl -Mstrict -e 1 a',
    'cat "a',
  ])('of which we cannot tell more is a run: %s', (command) =>
    expect(shell(command)).toEqual([{ kind: 'run', command, cwd: '/app' }]),
  )

  test.each([
    ["cat > a <<'E'\nrm b\nE", 'write'],
    ["cat >> a <<'E'\nx\nE", 'edit'],
    ['make > a 2>&1', 'edit'],
    ["sed -i '' s/x/y/ a", 'edit'],
    ['perl -pi -e s/x/y/ a', 'edit'],
    ['rm -f a', 'delete'],
  ])('tells the file that it changes: %s', (command, kind) => {
    expect(shell(command)).toEqual([{ kind, path: '/app/a' }, expect.objectContaining({ kind: 'run' })])
  })

  test('that repeats itself without end is only a run', () => {
    for (const command of [`rm a ${'$(x '.repeat(99)}${')'.repeat(99)}`, `cat${' a'.repeat(3000)}`]) {
      expect(shell(command)).toEqual([{ kind: 'run', command, cwd: '/app' }])
    }
  })

  test('is the same run whether `cd` or an argument gives its directory', () => {
    expect(outcome('exec_command', { cmd: 'make', workdir: '/app/x/' }).effects).toEqual(shell('cd x && make'))
  })

  test('moves only a shell that outlives it', () => {
    expect(['Bash', 'bash'].map((name) => outcome(name, { command: 'cd x' }).cwd)).toEqual(['/app/x', undefined])
  })
})

test.each([
  ['apply_patch', PATCH],
  ['apply_patch', { input: PATCH }],
  ['shell', { command: ['apply_patch', PATCH] }],
  ['shell', { command: ['bash', '-lc', `apply_patch <<'E'\n${PATCH}\nE`] }],
])('a patch is read from %s in each of its forms', (name, input) => {
  expect(outcome(name, input).effects).toEqual(PATCHED)
})

test.each([
  ['exec_command', { cmd: 'make' }, codex('Exit code 0', 2), 'failed'],
  ['exec_command', { cmd: 'make' }, codex('Exit code 1'), 'ok'],
  ['exec_command', { cmd: 'make' }, 'Wall time: 1 seconds\nProcess running with session ID 4\nOutput:\n', 'unknown'],
  ['shell', { command: ['make'] }, '{"output":"","metadata":{"exit_code":1}}', 'failed'],
  ['apply_patch', PATCH, 'apply_patch verification failed', 'failed'],
  ['bash', { command: 'make' }, 'x\n\nCommand exited with code 2', 'failed'],
  ['str_replace_editor', { command: 'str_replace', path: 'a' }, 'OBSERVATION:\nNo replacement was performed', 'failed'],
])('the text of a result tells how %s ended', (name, input, output, status) => {
  expect(outcome(name, input, output).status).toBe(status)
})

test('a call without a result has an unknown outcome', () => {
  expect(effectReader()(exchange('Write', { file_path: 'a' }), '/').status).toBe('unknown')
})

test.each(['{"file_path', 'null', '[]', '{"file_path":7,"command":{},"edits":[null]}'])(
  'the arguments %s have no effects',
  (input) => {
    for (const name of ['Read', 'Edit', 'Bash', 'constructor']) expect(outcome(name, input).effects).toEqual([])
  },
)

test('an exchange is read once, even by two readers', () => {
  const once = exchange('Bash', { command: 'make' }, 'ok')
  expect(effectReader([])(once, '/')).toBe(effectReader([])(once, '/'))
})

test('a host’s rows add tools, and come before the built-in ones', async () => {
  const ctx = new Context()
  const tools = [
    { name: 'peek', does: 'read', argument: 'file' },
    { name: 'Write', does: 'edit', argument: 'file_path' },
  ] as const
  await ctx.plugin(ToolRules, { tools: [...tools] })
  expect(outcome('peek', { file: 'a' }, arrows(3, 4), ctx.all('toolRule')).effects).toEqual([read('/app/a', 3, 4)])
  expect(outcome('Write', { file_path: 'a' }, 'ok', ctx.all('toolRule')).effects).toMatchObject([{ kind: 'edit' }])
})

test.each(['mv a b dest', 'mv -vt dest a b', 'mv --target-directory=dest a b'])('"%s" leaves its target', (command) => {
  expect(readScript(command, '/w').changes).toEqual([
    { kind: 'delete', path: '/w/a' },
    { kind: 'delete', path: '/w/b' },
    { kind: 'edit', path: '/w/dest' },
  ])
})
