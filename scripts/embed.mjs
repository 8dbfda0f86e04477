// A bundler follows imports, and copies no other file. So all that a package needs beside its code (tables, WebAssembly,
// the scripts of threads) is named in its `src/embedded.cjs`, as functions. This stores what each gives as JSON, and
// writes a module with the same functions, each of which requires its JSON when it is called.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { promisify } from 'node:util'
import { gzip } from 'node:zlib'
import embedding from './embedding.cjs'

const require = createRequire(import.meta.url)

/** A bundle in ESM has no `require` for Node's own modules. */
const UNPACK = `const { promisify } = process.getBuiltinModule('node:util')
const unpack = (text) => promisify(process.getBuiltinModule('node:zlib').gunzip)(Buffer.from(text, 'base64'), { chunkSize: 2 ** 22 })`

async function store(folder, name, give) {
  const value = await give()
  const isBytes = Buffer.isBuffer(value)
  const stored = isBytes ? (await promisify(gzip)(value)).toString('base64') : value
  writeFileSync(`${folder}/embedded/${name}.json`, JSON.stringify(stored))
  const read = `require('./embedded/${name}.json')`
  return `exports.${name} = () => ${isBytes ? `unpack(${read})` : read}`
}

export async function embed() {
  const owners = readdirSync('packages').filter((name) => existsSync(`packages/${name}/src/embedded.cjs`))
  await Promise.all(
    owners.map(async (owner) => {
      const folder = `dist/${owner}/src`
      mkdirSync(`${folder}/embedded`, { recursive: true })
      const functions = Object.entries(require(`../packages/${owner}/src/embedded.cjs`))
      const lines = await Promise.all(functions.map(([name, give]) => store(folder, name, give)))
      writeFileSync(`${folder}/embedded.cjs`, `${[UNPACK, ...lines].join('\n')}\n`)
    }),
  )
}

/** The licences of all that has been embedded or bundled, since those packages are not installed beside it. */
export function writeLicences() {
  const sections = [...embedding.packages].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'))
    const files = readdirSync(folder).filter((file) => /^(?:un)?licen[cs]e|^notice/i.test(file))
    return [`${name} ${version} (${license})`, ...files.map((file) => readFileSync(`${folder}/${file}`, 'utf8'))].join(
      '\n\n',
    )
  })
  writeFileSync('dist/THIRD-PARTY-LICENSES.txt', sections.join(`\n\n${'-'.repeat(80)}\n\n`))
}
