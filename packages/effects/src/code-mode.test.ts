import { expect, test } from 'vitest'
import { type Exchange, stepsOf } from '#core'
import { history } from '../../core/src/conformance/history.js'
import { patchesInScript } from './code-mode.js'
import { effectReader } from './reader.js'

function exchange(source: string, output: string, name = 'exec'): Exchange {
  const { messages } = history().calls([name, source]).results(output)
  return stepsOf(messages.map((message, seq) => ({ seq, origin: seq, message })))[0]?.exchanges[0] as Exchange
}

const framed = (printed: string, state = 'completed') => `Script ${state}\nWall time 0.1 seconds\nOutput:\n\n${printed}`
const outcome = (source: string, printed = '', state?: string) =>
  effectReader()(exchange(source, framed(printed, state)), '/app')
const shell = (cmd: string) => `const r = await tools.exec_command({cmd: ${JSON.stringify(cmd)}}); text(r)`
const result = (fields: object) => JSON.stringify({ chunk_id: 'a1', wall_time_seconds: 1, ...fields })
const PATCH = '*** Begin Patch\n*** Update File: a.ts\n@@\n-say("old")\n+say("new")\n*** End Patch'

test.each([
  ['a constant', `const patch = ${JSON.stringify(PATCH)};\ntext(await tools.apply_patch(patch))`],
  ['a template', `const file = 'a.ts'; await tools.apply_patch(\`${PATCH.replace('a.ts', `$\{file}`)}\`)`],
  ['a raw template', `await tools['apply_patch'](String.raw\`${PATCH}\`)`],
  ['joined lines', `await tools.apply_patch(${JSON.stringify(PATCH.split('\n'))}.join('\\n'))`],
  ['pieces', `let p = '***'; p += ' ' + ${JSON.stringify(PATCH.slice(4))}; await tools.apply_patch(p)`],
])('a patch is found in %s', (_, source) => {
  expect(patchesInScript(exchange(source, '').call)).toEqual([PATCH])
  const effects = [{ kind: 'edit', path: '/app/a.ts', removed: ['say("old")'] }]
  expect(outcome(source, '{}')).toMatchObject({ status: 'ok', effects })
})

test.each([
  ['its output', 'one\ntwo\n'],
  ['its whole result', result({ exit_code: 0, output: 'one\ntwo\n' })],
])('a read tells its lines when the script prints %s', (_, printed) => {
  expect(outcome(shell("sed -n '1,90p' a.ts"), printed)).toMatchObject({
    status: 'ok',
    effects: [{ kind: 'read', path: '/app/a.ts', lines: { from: 1, to: 2 }, whole: true }],
    shown: { lines: ['one', 'two'] },
  })
})

test.each([
  ['npm test', result({ exit_code: 0, output: '{"exit_code":1}' }), 'completed', 'ok'],
  ['npm test', result({ exit_code: 1, output: 'no' }), 'completed', 'failed'],
  ['npm test', result({ exit_code: 2, output: 'cut short' }).slice(0, -5), 'completed', 'failed'],
  ['npm test', result({ session_id: 7, output: '' }), 'completed', 'unknown'],
  ['npm test', 'only its output', 'completed', 'unknown'],
  ['npm test', '', 'running with cell ID 4', 'unknown'],
  ['npm test', 'Script error:\nboom', 'failed', 'failed'],
  ['cat a', 'cat: a: No such file or directory', 'completed', 'failed'],
])('%s, printing %j in a script that is %s, is %s', (command, printed, state, status) => {
  expect(outcome(shell(command), printed, state).status).toBe(status)
})

test('a failure that arrives through wait is seen', () => {
  const waited = exchange('{"cell_id":"4"}', framed(result({ exit_code: 101, output: '' })), 'wait')
  expect(effectReader()(waited, '/app').status).toBe('failed')
})

test('each of several calls has its effects, and none claims lines or a path that the script computed', () => {
  const source = `await Promise.all([tools.exec_command({cmd: 'cat a', workdir: '/lib'}),
    ...names.map((name) => tools.exec_command({cmd: 'rm ' + name}))]) // tools.exec_command({cmd: 'rm b'})`
  expect(outcome(source, 'x\ny').effects).toEqual([
    { kind: 'read', path: '/lib/a', lines: undefined, whole: false },
    { kind: 'run', command: 'rm …', cwd: '/app' },
  ])
})

test('a script that is broken, nested without end or doubles a text has no effects', () => {
  const doubling = `let a = 'x'; ${'a += a;'.repeat(60)} tools.apply_patch(a)`
  for (const source of ['tools.exec_command({', `tools.a(${'['.repeat(50_000)}`, doubling])
    expect(outcome(source).effects).toEqual([])
})
