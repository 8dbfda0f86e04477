import { execFile } from 'node:child_process'
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { expect, it } from 'vitest'
import { ROOT, SAMPLE, scratchFolder } from './support/cli.js'

const { exports: subpaths, devDependencies } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'))
const NPM_FLAGS = ['--prefer-offline', '--no-audit', '--no-fund']
// `npm test` passes its own settings down, and they would point a nested npm at this project.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(config_local_prefix|package|lifecycle)/.test(name)),
)

async function run(cwd, command, ...args) {
  return (await promisify(execFile)(command, args, { cwd, env, maxBuffer: 2 ** 26 })).stdout
}

/** The working tree as a repository of its own, with nothing built or installed. */
async function gitUrl(folder) {
  const files = await run(ROOT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard')
  const deleted = (await run(ROOT, 'git', 'ls-files', '-z', '--deleted')).split('\0')
  for (const file of files.split('\0')) if (!deleted.includes(file)) cpSync(join(ROOT, file), join(folder, file))
  await run(folder, 'git', 'init', '-q')
  await run(folder, 'git', 'add', '.')
  await run(folder, 'git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '-qm', 'test')
  return `git+file://${folder}`
}

/** Packs a copy, since packing builds, and other tests are running what is built here. */
async function tarball(folder) {
  const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'))
  for (const path of [...manifest.files.filter((entry) => !entry.startsWith('!')), 'LICENSE'])
    cpSync(join(ROOT, path), join(folder, path), { recursive: true })
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ ...manifest, scripts: {} }))
  return join(folder, (await run(folder, 'npm', 'pack', '--silent')).trim())
}

const ownSubpaths = Object.keys(subpaths).filter((path) => !/^\.\/(hosts\/|package\.json)/.test(path))
const PROGRAM = `
${ownSubpaths.map((path, index) => `export * as part${index} from 'foldback${path.slice(1)}'`).join('\n')}
import { createFoldback, userMessage } from 'foldback'
import { Context } from 'foldback/core'

const ctx = await createFoldback({ db: 'memory' })
const session = await ctx.sessions.open('a')
const [event] = await session.append(userMessage('hi'))
// @ts-expect-error The types are real ones, not \`any\`.
const wrong: string = event?.seq
console.log(ctx instanceof Context, wrong)
`

it.concurrent.for([
  ['a tarball', tarball],
  ['a git URL', gitUrl],
])(
  'installed from %s, the command and the tour run, and the subpaths have types',
  { timeout: 600_000 },
  async ([, source], { onTestFinished }) => {
    const folder = scratchFolder(onTestFinished)
    const [from, app] = ['from', 'app'].map((name) => mkdirSync(join(folder, name), { recursive: true }))
    writeFileSync(join(app, 'package.json'), '{ "type": "module" }')
    writeFileSync(join(app, 'main.ts'), PROGRAM)
    await run(app, 'npm', 'install', ...NPM_FLAGS, await source(from), `@types/node@${devDependencies['@types/node']}`)

    const request = await run(app, join(app, 'node_modules/.bin/foldback'), 'compact', SAMPLE, '--window', '4000')
    expect(request).toContain('[Checkpoint')
    const tour = await run(app, join(ROOT, 'node_modules/.bin/tsx'), 'node_modules/foldback/examples/tour/main.ts')
    expect(tour).toMatch(/Recover +committed/)
    await run(
      app,
      join(ROOT, 'node_modules/.bin/tsc'),
      '--strict',
      '--module',
      'nodenext',
      '--types',
      'node',
      '--skipLibCheck',
      'main.ts',
    )
    expect(await run(app, process.execPath, 'main.js')).toBe('true 0\n')
  },
)
