import { spawn } from 'node:child_process'
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createAnthropic } from '@ai-sdk/anthropic'
import { VERSION as anthropicVersion } from '@anthropic-ai/sdk/version'
import { withFoldback } from 'foldback/hosts/ai'
import { VERSION as openaiVersion } from 'openai/version'
import { expect, it } from 'vitest'
import { outcomeOf, ROOT, scratchFolder } from '../support/cli.js'
import { hostRig } from '../support/host-rig.js'
import { compile } from '../support/project.js'

const HERE = join(ROOT, 'e2e/newest')
const manifestIn = (...path) => JSON.parse(readFileSync(join(...path, 'package.json'), 'utf8'))
const versionIn = (folder, name) => manifestIn(folder, 'node_modules', name).version
const majorOf = (version) => Number.parseInt(version, 10)

it('this run has Node 24, and both the tests and the adapters load the SDKs of this package', async () => {
  expect(majorOf(process.versions.node)).toBeGreaterThanOrEqual(24)
  expect([openaiVersion, anthropicVersion]).toEqual([versionIn(HERE, 'openai'), versionIn(HERE, '@anthropic-ai/sdk')])
  expect(majorOf(openaiVersion)).toBe(7)
  const { ctx, connection } = await hostRig()
  const model = createAnthropic(connection)('claude-sonnet-5')
  expect(withFoldback(ctx, { session: 'a', model }).model.specificationVersion).toBe('v4')
})

it('each peer range runs from the oldest major that is tested to the newest', () => {
  const { peerDependencies } = manifestIn(ROOT)
  const tested = Object.keys(peerDependencies).map((name) => {
    const [major, minor] = versionIn(ROOT, name === '@anthropic-ai/sdk' ? 'anthropic-oldest' : name).split('.')
    return [name, `>=${major === '0' ? `0.${minor}` : major} <${majorOf(versionIn(HERE, name)) + 1}`]
  })
  expect(peerDependencies).toEqual(Object.fromEntries(tested))
})

/** A project with a copy of the built package, which so finds the newest SDKs. A link would lead it to the root's. */
function projectOnNewest() {
  const outer = scratchFolder()
  const [middle, app] = [join(outer, 'sdks'), join(outer, 'sdks/app')]
  mkdirSync(app, { recursive: true })
  symlinkSync(join(ROOT, 'node_modules'), join(outer, 'node_modules'))
  symlinkSync(join(HERE, 'node_modules'), join(middle, 'node_modules'))
  for (const part of ['package.json', 'dist']) {
    cpSync(join(ROOT, part), join(app, 'node_modules/foldback', part), { recursive: true })
  }
  writeFileSync(join(app, 'package.json'), '{ "type": "module" }')
  return app
}

it('programs and our declarations compile against the newest SDKs', { timeout: 300_000 }, async () => {
  const app = projectOnNewest()
  for (const name of ['adapters', 'gateway']) cpSync(join(ROOT, 'examples', name), join(app, name), { recursive: true })
  cpSync(join(ROOT, 'e2e/fixtures/released/program-0.1.0.ts'), join(app, 'released.ts'))
  cpSync(join(HERE, 'program.ts'), join(app, 'program.ts'))
  for (const page of ['frameworks', 'models']) {
    // A block that is marked `typescript` imports a package that only this run has.
    const blocks = readFileSync(join(ROOT, `docs/${page}.md`), 'utf8').matchAll(/^```(?:ts|typescript)\n(.*?)^```/gms)
    for (const [index, [, code]] of [...blocks].entries()) writeFileSync(join(app, `${page}-${index}.ts`), code)
  }
  expect(await compile(app, { noEmit: true })).toEqual({ code: 0, stdout: '', stderr: '' })

  // A name that an SDK has dropped would only become `any` above. The SDKs' own declarations are not ours to judge.
  const strictly = spawn(join(ROOT, 'node_modules/.bin/tsc'), ['--skipLibCheck', 'false', '--listFiles'], { cwd: app })
  const lines = (await outcomeOf(strictly)).stdout.split('\n')
  expect(lines).toContainEqual(expect.stringContaining('foldback/dist/hosts/src/ai/adapter.d.ts'))
  expect(lines.filter((line) => /^node_modules\/foldback\/.*error TS/.test(line))).toEqual([])
})
