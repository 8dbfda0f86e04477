import { spawn } from 'node:child_process'
import { expect, it } from 'vitest'
import { outcomeOf, ROOT } from './support/cli.js'

const HOOK = `import { writeSync } from 'node:fs'
export function load(url, context, next) { writeSync(1, url + '\\n'); return next(url, context) }`

/** The npm packages that a program loads from the built package. */
async function packagesLoadedBy(program: string) {
  const hook = JSON.stringify(`data:text/javascript,${encodeURIComponent(HOOK)}`)
  const script = `import { register } from 'node:module'; register(${hook}); ${program}`
  const { stdout, stderr } = await outcomeOf(
    spawn(process.execPath, ['--input-type=module', '-e', script], { cwd: ROOT }),
  )
  expect(stderr).toBe('')
  return [...new Set(stdout.match(/(?<=node_modules\/)(?:@[^/]+\/)?[^/]+/g))]
}

it('importing foldback and compacting an array loads no SDK and no database driver', async () => {
  const loaded = await packagesLoadedBy(`const { compactMessages } = await import('foldback')
    await compactMessages([{ role: 'user', content: 'hi' }], { window: 1000 })`)
  expect(loaded).toContain('zod')
  expect(loaded.filter((name) => /^(?:ai|openai|postgres)$|pglite|langchain|sdk/.test(name))).toEqual([])
})
