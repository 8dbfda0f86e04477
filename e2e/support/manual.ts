import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { ROOT } from './cli.js'

export const read = (path: string): string => readFileSync(join(ROOT, path), 'utf8')

export const PAGES = [
  'README.md',
  ...readdirSync(join(ROOT, 'docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
]

/**
 * A page's examples in one language, which says how they are tested:
 * - `ts` is compiled, and run unless it `declare`s a part that is the reader's own.
 * - `sh` is run, all of a page's in one folder and database.
 * - `typescript` and `bash` need something that the tests lack, such as an agent. Their flags are checked, and
 *   `npm run test:newest` compiles the first.
 */
export function blocksIn(page: string, language: 'ts' | 'sh'): string[] {
  return [...read(page).matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'gms'))].map(([, code]) => code)
}
