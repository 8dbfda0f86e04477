import { spawn } from 'node:child_process'
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, it } from 'vitest'
import { foldback, outcomeOf, ROOT } from './support/cli.js'
import { ModelServer } from './support/model-server.js'
import { freshDb } from './support/postgres.js'
import { compile, project } from './support/project.js'

const read = (page) => readFileSync(join(ROOT, page), 'utf8')
const PAGES = [
  'README.md',
  ...readdirSync(join(ROOT, 'docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
]
const codeIn = (page) => [...read(page).matchAll(/^```ts\n(.*?)^```/gms)].map(([, code]) => code)

it('the code in the docs and the examples compiles against the built package', async () => {
  const cwd = project()
  for (const page of PAGES) {
    for (const [index, code] of codeIn(page).entries())
      writeFileSync(join(cwd, `${page.replace('/', '-')}-${index + 1}.ts`), code)
  }
  // The gateway's examples import packages that only `npm run test:newest` has, so that compiles them.
  const filter = (path: string): boolean => path !== join(ROOT, 'examples/gateway')
  cpSync(join(ROOT, 'examples'), join(cwd, 'examples'), { recursive: true, filter })
  expect(readdirSync(cwd).length).toBeGreaterThan(PAGES.length)
  expect(await compile(cwd, { noEmit: true })).toEqual({
    code: 0,
    stdout: '',
    stderr: '',
  })
})

it("the README's example runs, and the command replays what it stored", async () => {
  await using server = await ModelServer.start({ reply: () => 'A test fails.' })
  const cwd = project()
  writeFileSync(join(cwd, 'main.js'), codeIn('README.md')[0])
  const env = { ...process.env, OPENAI_BASE_URL: server.url, OPENAI_API_KEY: 'none', FOLDBACK_DB: await freshDb() }
  expect(await outcomeOf(spawn(process.execPath, ['main.js'], { cwd, env }))).toEqual({
    code: 0,
    stdout: 'A test fails.\n',
    stderr: '',
  })
  expect((await foldback(['replay', 'ticket-42', '--db', env.FOLDBACK_DB])).stdout).toContain('A test fails.')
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
