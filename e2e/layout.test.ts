import { readdirSync, readFileSync } from 'node:fs'
import { dirname, join, relative, resolve } from 'node:path'
import { expect, it } from 'vitest'
import { ROOT } from './support/cli.js'

const PACKAGES = join(ROOT, 'packages')
const COMPOSERS = ['foldback', 'cli']
const ALSO_USES = {
  gateway: ['hosts', 'formats', 'tools'],
  hosts: ['formats'],
  'engine-basic': ['effects'],
  pruner: ['effects'],
  tools: ['effects'],
}

const sources = readdirSync(PACKAGES, { recursive: true })
  .filter((file) => /^[^/]+\/src\/.*(?<!\.test)\.ts$/.test(file))
  .map((file) => ({
    file,
    owner: file.split('/')[0],
    imports: [...readFileSync(join(PACKAGES, file), 'utf8').matchAll(/(?:\bfrom |\bimport\()'([^']+)'/g)].map(
      ([, name]) => name,
    ),
  }))

function packageOf(file, specifier) {
  if (specifier.startsWith('.')) return relative(PACKAGES, resolve(PACKAGES, dirname(file), specifier)).split('/')[0]
  return specifier === 'foldback' ? specifier : /^(?:#|foldback\/)([a-z-]+)/.exec(specifier)?.[1]
}

it('packages import the core and not each other', () => {
  const crossings = sources
    .filter(({ owner }) => !COMPOSERS.includes(owner))
    .flatMap(({ file, owner, imports }) => {
      const allowed = [undefined, owner, 'core', 'dialects', ...(ALSO_USES[owner] ?? [])]
      return imports.filter((name) => !allowed.includes(packageOf(file, name))).map((name) => `${file}: ${name}`)
    })
  expect(sources.length).toBeGreaterThan(50)
  expect(crossings).toEqual([])
})

it('the dialects import nothing, so that the core can ask them', () => {
  const imports = sources.filter(({ owner }) => owner === 'dialects').flatMap(({ imports }) => imports)
  expect(imports.filter((name) => !name.startsWith('./'))).toEqual([])
})

it('the core does no I/O', () => {
  const core = sources.filter(({ owner }) => owner === 'core').flatMap(({ imports }) => imports)
  expect(core).toContain('node:crypto')
  expect(core.filter((name) => /^node:(fs|net|http|child_process|dgram|tls)|^postgres$/.test(name))).toEqual([])
})

it('every dependency is used, and every package that is used is declared', () => {
  const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'))
  // The command with its server, the scripts of threads and inlined files are bundled, so what only they use is not installed.
  const isBundled = ({ file }) => /^cli\/|^gateway\/src\/server\/|(?:-thread|\.inlined)\.ts$/.test(file)
  const packagesOf = (files) =>
    files
      .flatMap(({ imports }) => imports)
      .flatMap((name) => /^(?!node:|foldback\b)(@[^/]+\/[^/]+|\w[^/]*)/.exec(name)?.[1] ?? [])
  const used = packagesOf(sources.filter((source) => !isBundled(source)))
  const declared = { ...manifest.dependencies, ...manifest.peerDependencies }
  expect(used.filter((name) => !(name in declared))).toEqual([])
  expect(packagesOf(sources).filter((name) => !(name in declared || name in manifest.devDependencies))).toEqual([])
  expect(Object.keys(manifest.dependencies).filter((name) => !used.includes(name))).toEqual([])
})

it('an import against the order of the folders is only of a type, and these are all of them', () => {
  const upward = sources.flatMap(({ file }) =>
    [...readFileSync(join(PACKAGES, file), 'utf8').matchAll(/noRestrictedImports: .*\n(.*) from/g)].map(
      ([, what]) => `${file}: ${what}`,
    ),
  )
  expect(upward.sort()).toEqual([
    // An engine and a tool are handed the session that they work on.
    'core/src/seams/engine.ts: import type { Session }',
    'core/src/seams/tool.ts: import type { Session }',
    // A session runs the hooks, and asks the meter, that plugins installed.
    'core/src/session/pool.ts: import type { Registry }',
  ])
})

it('Biome holds the order of every folder in the core and the engine', () => {
  const { overrides } = JSON.parse(readFileSync(join(ROOT, 'biome.layers.json'), 'utf8'))
  const folders = sources.flatMap(({ file }) => /^(?:core|engine-basic)\/src\/(?!conformance)[^/]+\//.exec(file) ?? [])
  expect(overrides.map(({ includes }) => includes[0]).sort()).toEqual(
    [...new Set(folders)].map((folder) => `packages/${folder}**`).sort(),
  )
})

it('the codecs and adapters of the frameworks use nothing that an outsider cannot import', async () => {
  const published = { ...(await import('foldback')), ...(await import('foldback/kit')) }
  const used = sources
    .filter(({ file }) => /^hosts\/src\/(?:ai|langchain)\/(?!llm)/.test(file))
    .flatMap(({ file }) => [...readFileSync(join(PACKAGES, file), 'utf8').matchAll(/^import \{([^}]*)\} from '#/gm)])
    .flatMap(([, names]) => names.split(',').map((name) => name.trim()))
    .filter((name) => name && !name.startsWith('type '))
  expect(used).toContain('defineCodec')
  expect(used.filter((name) => !(name in published))).toEqual([])
})
