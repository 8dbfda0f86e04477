import { spawn } from 'node:child_process'
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { build } from 'esbuild'
import { expect, it } from 'vitest'
import { outcomeOf, ROOT, SAMPLE, scratchFolder } from '../support/cli.js'

/** A project that has Foldback and its dependencies, and no optional peer. */
function project(folder: string): string {
  const { dependencies } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'))
  for (const path of ['package.json', 'dist']) {
    cpSync(join(ROOT, path), join(folder, 'node_modules/foldback', path), { recursive: true })
  }
  for (const path of Object.keys(dependencies).map((name) => join('node_modules', name))) {
    mkdirSync(dirname(join(folder, path)), { recursive: true })
    symlinkSync(join(ROOT, path), join(folder, path))
  }
  cpSync(join(ROOT, 'e2e/bundled/program.ts'), join(folder, 'program.ts'))
  return folder
}

it.concurrent.for([
  ['cjs', '.cjs'],
  ['esm', '.mjs'],
] as const)(
  'a program and the command each run as one %s file, with nothing beside it',
  async ([format, ending], test) => {
    const folder = scratchFolder(test.onTestFinished)
    const [source, out] = [project(join(folder, 'project')), join(folder, 'out')]
    const { warnings } = await build({
      absWorkingDir: source,
      entryPoints: { program: 'program.ts', command: 'node_modules/foldback/dist/cli/bin/foldback.js' },
      outdir: out,
      outExtension: { '.js': ending },
      bundle: true,
      platform: 'node',
      format,
      logLevel: 'silent',
    })
    // `foldback run pi` hands pi a file that lies beside the command.
    expect(warnings.filter(({ location }) => !location?.lineText.includes('pi-extension'))).toEqual([])
    rmSync(source, { recursive: true })
    expect(readdirSync(out)).toEqual([`command${ending}`, `program${ending}`])
    const run = (name: string, ...args: string[]) =>
      outcomeOf(spawn(process.execPath, ['--liftoff-only', `${name}${ending}`, ...args], { cwd: out, env: {} }))

    const { stdout, stderr } = await run('program')
    expect(stderr).toBe('')
    expect(JSON.parse(stdout)).toEqual({ found: true, messages: 5, tokens: [2, 2, 2], gateway: 'function' })

    expect((await run('command', 'compact', SAMPLE, '--window', '4000')).stdout).toContain('[Checkpoint')
    await run('command', 'inspect', 'a', '--db', 'data', '--out', 'page.html')
    expect(existsSync(join(out, 'page.html'))).toBe(true)
  },
)
