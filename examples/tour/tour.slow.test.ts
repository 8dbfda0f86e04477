import { spawn } from 'node:child_process'
import { createHash } from 'node:crypto'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { foldback, outcomeOf, ROOT, SAMPLE, scratchFolder } from '../../e2e/support/cli.js'

/** `npm start` without its build, since other tests are running what is built here. */
async function start() {
  const { scripts } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'))
  const temporary = scratchFolder()
  const env = { PATH: `${join(ROOT, 'node_modules/.bin')}:${process.env.PATH}`, TMPDIR: temporary }
  const outcome = await outcomeOf(spawn(scripts.start, { cwd: ROOT, env, shell: true }))
  return { ...outcome, leftBehind: readdirSync(temporary).filter((name) => name.startsWith('foldback')) }
}

it('npm start shows a compaction, its replay and a recovery on one screen, and the same each time', {
  timeout: 600_000,
}, async () => {
  const [first, second] = await Promise.all([start(), start()])
  expect(first).toMatchObject({ code: 0, stderr: '', leftBehind: [] })
  expect(second).toEqual(first)
  const lines = first.stdout.trim().split('\n')
  expect(lines.length).toBeLessThanOrEqual(24)
  expect(lines.filter((line) => line.length > 100)).toEqual([])

  const [before, after] = [...first.stdout.matchAll(/([\d,]+) tokens in/g)].map(([, n]) => Number(n.replace(',', '')))
  expect(before).toBeGreaterThan(4000)
  expect(after).toBeLessThan(4000)
  expect(first.stdout).toMatch(/Killed +by SIGKILL; the log ends with compaction\/start, compaction\/summary\n/)
  expect(first.stdout).toMatch(/Recover +committed, .* compaction\/end\n/)

  // The command compacts the same file by itself, in memory.
  const { stdout } = await foldback(['compact', SAMPLE, '--window', '4000'])
  const hash = createHash('sha256')
    .update(JSON.stringify(JSON.parse(stdout)))
    .digest('hex')
  expect(first.stdout.match(/(?<=SHA-256 )\w+/g)).toEqual(Array(3).fill(hash.slice(0, 16)))
})
