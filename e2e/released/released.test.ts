import { spawn } from 'node:child_process'
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, it } from 'vitest'
import { outcomeOf, ROOT, scratchFolder } from '../support/cli.js'
import { ModelServer } from '../support/model-server.js'
import { compile, project } from '../support/project.js'
import { breaks } from './breaks.js'
import { shapesOf } from './shapes.js'

const FIXTURES = join(ROOT, 'e2e/fixtures/released')
const RELEASES = readdirSync(FIXTURES).filter((name) => name.endsWith('.json'))
const shapesIn = (release) => JSON.parse(readFileSync(join(FIXTURES, release), 'utf8'))

/** What breaks the promise of 0.1.0 in a copy of today's declarations, once each pattern has been replaced. */
function breaksAfter(edits: [RegExp, string][]): string[] {
  const root = scratchFolder()
  cpSync(join(ROOT, 'package.json'), join(root, 'package.json'))
  symlinkSync(join(ROOT, 'node_modules'), join(root, 'node_modules'))
  const unused = new Set(edits.map(([pattern]) => pattern))
  for (const file of readdirSync(join(ROOT, 'dist'), { recursive: true }).filter((name) => name.endsWith('.d.ts'))) {
    let text = readFileSync(join(ROOT, 'dist', file), 'utf8')
    for (const [pattern, replacement] of edits) {
      if (pattern.test(text)) unused.delete(pattern)
      text = text.replace(pattern, replacement)
    }
    mkdirSync(dirname(join(root, 'dist', file)), { recursive: true })
    writeFileSync(join(root, 'dist', file), text)
  }
  expect([...unused]).toEqual([])
  return breaks(shapesIn('0.1.0.json'), shapesOf(root))
}

it('the types of every release still hold', () => {
  const current = shapesOf(ROOT)
  expect(RELEASES).toContain('0.1.0.json')
  for (const release of RELEASES) expect(breaks(shapesIn(release), current), release).toEqual([])
})

it('the check of the types finds each kind of break', () => {
  const cases: [RegExp, string, string][] = [
    [/(?<=export \{[^}]*)\bbuildCarrier\b,?(?=[^}]*\} from)/, '', 'foldback/engine-basic buildCarrier is gone'],
    [/readonly endsWithReply: boolean;/, '', 'type PreparedRequest.endsWithReply is gone'],
    [/(?<=interface CompactOptions [^}]*)focus\?.*;/, '', 'type CompactOptions.focus is gone'],
    [/poolSize: .*;/, '', 'PostgresLog.options(input).poolSize is gone'],
    [/ undo\(options.*;/, '', 'type Session.undo is gone'],
    [/( refresh\()options\?: Abortable/, '$1', 'type Session.refresh(0) is gone'],
    [/( has\(name: string)/, '$1, exact: boolean', '.tools.has(1) is new and required'],
    [/ \| 'call-cap'/, '', 'type ErrorCode no longer includes "call-cap"'],
    [/interface SessionLog \{/, '$& vacuum(): void;', '.vacuum is new and required'],
    [/(?<=interface KeepRule [^}]*)firm\?/, 'firm', '.firm is now required'],
    [/(function refOf\(.*\): string)/, '$1 | undefined', 'refOf() may now be undefined'],
  ]
  const found = breaksAfter(cases.map(([pattern, replacement]) => [pattern, replacement]))
  expect(cases.map(([, , line]) => line).filter((line) => !found.some((other) => other.endsWith(line)))).toEqual([])
})

it('the check of the types lets additions pass', () => {
  const found = breaksAfter([
    [/export \{ PostgresLog \}/, 'export declare const fresh: 1; $&'],
    [/ undo\(options/, ' redo(): void; $&'],
    [/( refresh\(options\?: Abortable)/, '$1, deep?: boolean'],
    [/interface SessionLog \{/, '$& vacuum?(): void;'],
    [/interface SessionState .*\{/, '$& readonly age: number;'],
    [/interface Extensions \{/, '$& greeter: { greet(): void };'],
    [/poolSize(: .*;)/, '$& spare$1'],
    [/ \| 'call-cap'/, "$& | 'brand-new'"],
  ])
  expect(found).toEqual([])
})

it('a program written against 0.1.0 compiles and runs', async () => {
  await using server = await ModelServer.start({
    window: 4000,
    reply: (_, day) => (day < 12 ? { calls: [['weather', { day }]] } : 'All done.'),
  })
  const cwd = project()
  cpSync(join(FIXTURES, 'program-0.1.0.ts'), join(cwd, 'main.ts'))
  expect(await compile(cwd, { noEmit: false })).toEqual({ code: 0, stdout: '', stderr: '' })
  const env = { OPENAI_BASE_URL: server.url, OPENAI_API_KEY: 'none' }
  const outcome = await outcomeOf(spawn(process.execPath, ['main.js'], { cwd, env }))
  expect(outcome).toEqual({ code: 0, stdout: 'All done.\n', stderr: '' })
  expect(server.refusals).toEqual([])
})
