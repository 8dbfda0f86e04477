import { readdirSync, readFileSync } from 'node:fs'
import { dirname, join, relative, resolve } from 'node:path'
import { expect, it } from 'vitest'
import { ROOT } from './support/cli.js'

const PACKAGES = join(ROOT, 'packages')
const COMPOSERS = ['foldback', 'cli']
const ALSO_USES = { hosts: ['formats'], 'engine-basic': ['effects'], pruner: ['effects'], tools: ['effects'] }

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

it('the core does no I/O', () => {
  const core = sources.filter(({ owner }) => owner === 'core').flatMap(({ imports }) => imports)
  expect(core).toContain('node:crypto')
  expect(core.filter((name) => /^node:(fs|net|http|child_process|dgram|tls)|^postgres$/.test(name))).toEqual([])
})

it('every dependency is used, and every package that is used is declared', () => {
  const { dependencies, peerDependencies = {} } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'))
  const used = sources
    .flatMap(({ imports }) => imports)
    .flatMap((name) => /^(?!node:|foldback\b)(@[^/]+\/[^/]+|\w[^/]*)/.exec(name)?.[1] ?? [])
  const declared = { ...dependencies, ...peerDependencies }
  expect(used.filter((name) => !(name in declared))).toEqual([])
  const all = sources.map(({ file }) => readFileSync(join(PACKAGES, file), 'utf8')).join()
  expect(Object.keys(dependencies).filter((name) => !all.includes(`'${name}`))).toEqual([])
})
