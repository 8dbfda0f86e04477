// At a release, run `npm run build && npx tsx e2e/released/record.ts`, and commit the file that it writes.
import { readFileSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { shapesOf } from './shapes.js'

const root = resolve(process.argv[2] ?? '.')
const { version } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))
const lines = Object.entries(shapesOf(root)).map(([id, parts]) => `"${id}":${JSON.stringify(parts)}`)
const file = new URL(`../fixtures/released/${version}.json`, import.meta.url)
writeFileSync(file, `{\n${lines.join(',\n')}\n}\n`, { flag: 'wx' })
