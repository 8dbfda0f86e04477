// Runs the manual's examples as a reader would: in a project of their own, with a database and a model at hand.
import { spawn } from 'node:child_process'
import { cpSync, mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { transform } from 'esbuild'
import { expect, it } from 'vitest'
import { COMMAND, foldback, outcomeOf, SAMPLE } from './support/cli.js'
import { blocksIn, PAGES } from './support/manual.js'
import { ModelServer } from './support/model-server.js'
import { freshDb } from './support/postgres.js'
import { project } from './support/project.js'

/** The commands of the benchmarks take long, and need other people's transcripts. */
const MANUAL = PAGES.filter((page) => !page.includes('benchmarks'))
const programsIn = (page) => blocksIn(page, 'ts').filter((code) => !/^declare /m.test(code))

async function reader(server: ModelServer) {
  const cwd = project()
  cpSync(SAMPLE, join(cwd, 'examples/sample-conversation.json'))
  mkdirSync(join(cwd, 'bin'))
  writeFileSync(join(cwd, 'bin/foldback'), `#!/bin/sh\nexec "${process.execPath}" "${COMMAND}" "$@"`, { mode: 0o755 })
  const db = await freshDb()
  const env = {
    PATH: `${join(cwd, 'bin')}:${process.env.PATH}`,
    FOLDBACK_DB: db,
    DATABASE_URL: db,
    OPENAI_BASE_URL: `${server.url}/v1`,
    OPENAI_API_KEY: 'none',
    ANTHROPIC_BASE_URL: server.url,
    ANTHROPIC_API_KEY: 'none',
  }
  return {
    cwd,
    db,
    shell: (script: string) => outcomeOf(spawn('bash', ['-ec', script], { cwd, env })),
    async run(program: string) {
      writeFileSync(join(cwd, 'main.js'), (await transform(program, { loader: 'ts' })).code)
      return outcomeOf(spawn(process.execPath, ['--liftoff-only', 'main.js'], { cwd, env }))
    },
  }
}

it.for(MANUAL.slice(1).filter((page) => programsIn(page).length > 0))('the programs of %s run', async (page) => {
  await using server = await ModelServer.start()
  for (const program of programsIn(page)) {
    const { code, stdout, stderr } = await (await reader(server)).run(program)
    expect(code, stderr).toBe(0)
    // A comment after `console.log` is the line that it prints.
    const promised = [...program.matchAll(/^console\.log\(.*\) \/\/ (.*)/gm)].map(([, line]) => line)
    expect(stdout.split('\n')).toEqual(expect.arrayContaining(promised))
  }
  expect(server.refusals).toEqual([])
})

it.for(MANUAL.filter((page) => blocksIn(page, 'sh').length > 0))('the commands of %s run', async (page) => {
  await using server = await ModelServer.start()
  const { code, stderr } = await (await reader(server)).shell(blocksIn(page, 'sh').join(''))
  expect(code, stderr).toBe(0)
})

it("the README's program runs, and the command replays what it stored", async () => {
  await using server = await ModelServer.start({ reply: () => 'A test fails.' })
  const { cwd, run } = await reader(server)
  expect(await run(programsIn('README.md')[0])).toEqual({ code: 0, stdout: 'A test fails.\n', stderr: '' })
  expect((await foldback(['replay', 'ticket-42'], { cwd })).stdout).toContain('A test fails.')
})

it("the agent of docs/library.md answers its own tool and Foldback's", async () => {
  const replies = [
    { calls: [['read', { path: 'package.json' }]] },
    { calls: [['retrieve_context', { ref: '2-00000' }]] },
    'It is a module.',
  ]
  await using server = await ModelServer.start({ reply: (_, turn) => replies[turn] })
  const { stdout } = await (await reader(server)).run(programsIn('docs/library.md')[0])
  expect(stdout).toContain('It is a module.')
  expect(server.requests.map(({ lastText }) => lastText)).toEqual([
    'Why is the build red?',
    '{ "type": "module" }',
    expect.stringContaining('2-00000'),
  ])
})
