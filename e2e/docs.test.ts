import { cpSync, existsSync, readdirSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, it } from 'vitest'
import { optionsSchema, SIZES } from '../packages/engine-basic/src/deciding/options.js'
import { policyFor } from '../packages/engine-basic/src/deciding/policy.js'
import { ROOT } from './support/cli.js'
import { blocksIn, PAGES, read } from './support/manual.js'
import { compile, project } from './support/project.js'

/** The parts of docs/api.txt, which e2e/api.test.ts holds to the code, by their titles. */
const API = new Map(
  read('docs/api.txt')
    .split('\n\n')
    .map((part) => part.trim().split(/\n */))
    .map(([title, ...entries]) => [title, entries.map((entry) => entry.split(' ')[0])]),
)
const FLAGS = new Map(
  [...API].filter(([title]) => title.startsWith('$ ')).map(([title, flags]) => [title.split(' ')[2], flags]),
)

it('the code in the docs and the examples compiles against the built package', async () => {
  const cwd = project()
  for (const page of PAGES) {
    for (const [index, code] of blocksIn(page, 'ts').entries())
      writeFileSync(join(cwd, `${page.replace('/', '-')}-${index + 1}.ts`), code)
  }
  // The gateway's examples import packages that only `npm run test:newest` has, so that compiles them.
  const filter = (path: string): boolean => path !== join(ROOT, 'examples/gateway')
  cpSync(join(ROOT, 'examples'), join(cwd, 'examples'), { recursive: true, filter })
  expect(readdirSync(cwd).filter((name) => name.endsWith('.ts')).length).toBeGreaterThan(20)
  expect(await compile(cwd, { noEmit: true })).toEqual({
    code: 0,
    stdout: '',
    stderr: '',
  })
})

it('every command line in the docs names a command, and only flags that it has', () => {
  const lines = PAGES.flatMap((page) =>
    [...read(page).matchAll(/(?<=^|`|\| |npx )foldback ([a-z]+)([^`|#\n]*)/gm)].map(([, command, rest]) => ({
      page,
      command,
      flags: rest.split(' -- ')[0].match(/--[a-z-]+/g) ?? [],
    })),
  )
  expect(lines.length).toBeGreaterThan(50)
  expect(lines.filter(({ command, flags }) => !FLAGS.get(command) || flags.some(isNoFlagOf(command)))).toEqual([])
})

const isNoFlagOf = (command) => (flag) => flag !== '--help' && !FLAGS.get(command).includes(flag)

it('the manual names every command, flag, option of a plugin, and error code', () => {
  const words = new Set(PAGES.flatMap((page) => read(page).match(/[\w-]+/g)))
  const named = [...API].flatMap(([title, entries]) => (/^(options of|error codes|\$ )/.test(title) ? entries : []))
  expect(named).toEqual(expect.arrayContaining(['poolSize', 'does-not-fit', '--window']))
  expect(named.filter((name) => !words.has(name))).toEqual([])
  expect([...FLAGS.keys()].filter((name) => !new RegExp(`\`${name}[ \`]`).test(read('docs/command.md')))).toEqual([])
})

it("the table of the engine's sizes holds its defaults", () => {
  const policies = [32_000, 128_000].map((window) => policyFor(optionsSchema.parse({}), {}, { window, budget: window }))
  for (const size of SIZES) {
    const row = new RegExp(`^\\| \`${size}Ratio.*`, 'm').exec(read('docs/options.md'))[0]
    expect(row).toContain(`| ${policies.map((policy) => policy[size].toLocaleString('en')).join(' | ')} |`)
  }
})

it("the docs name this release's tarball", () => {
  const tarballs = PAGES.flatMap((page) => read(page).match(/foldback-[\d.]+\.tgz/g) ?? [])
  expect(new Set(tarballs)).toEqual(new Set([`foldback-${JSON.parse(read('package.json')).version}.tgz`]))
})

it('every link in the docs leads to a file and a heading, and the README lists every page', () => {
  const anchorsOf = (page) =>
    [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    )
  const broken = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page
      return existsSync(join(ROOT, target)) && (!anchor || anchorsOf(target).includes(anchor))
        ? []
        : [`${page}: ${link}`]
    }),
  )
  expect(broken).toEqual([])
  expect(PAGES.slice(1).filter((page) => !read('README.md').includes(`(${page})`))).toEqual([])
})
