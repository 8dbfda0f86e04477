import { spawn, spawnSync } from 'node:child_process'
import { expect, it } from 'vitest'
import { outcomeOf, ROOT, scratchFolder } from './support/cli.js'

/** The small disk exists only for the processes in a namespace of the test's own. */
const noNamespaces = spawnSync('unshare', ['-rm', 'true']).status !== 0
const FULL = expect.stringMatching(/^database-refused: the disk of the embedded database in .* is full/)

it.skipIf(noNamespaces).concurrent.for([
  ['a table cannot grow', 'own', 3e6],
  ['the WAL cannot grow, which crashes Postgres', 'own', 14e6],
  ['the WAL of a shared folder cannot grow', 'shared', 14e6],
] as const)('when %s, each call names the disk, and nothing acknowledged is lost', async ([, mode, spare], test) => {
  const script = 'mount -t tmpfs -o size=120m tmpfs "$1" && exec "$0" --liftoff-only e2e/support/full-disk.mjs "$@"'
  const args = ['-rm', 'sh', '-c', script, process.execPath, scratchFolder(test.onTestFinished), mode, String(spare)]
  const { stdout, stderr } = await outcomeOf(spawn('unshare', args, { cwd: ROOT }))
  expect(stderr).toBe('')
  const { acknowledged, ...outcome } = JSON.parse(stdout)
  expect(acknowledged).toBeGreaterThan(0)
  expect(outcome).toEqual({ append: FULL, again: FULL, start: FULL, lost: 0, last: 'There is room.' })
})
