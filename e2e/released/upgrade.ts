// npm run test:upgrade -- PATH [SESSIONS]: upgrades from a built checkout of 0.1.0, whose own code writes the data,
// keeps running beside the migration, and is then shut out. It needs local Postgres binaries.
import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { loadavg, tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { z } from 'zod'
import { Context, definePlugin, userMessage, verifyLog } from '#core'
import { createFoldback } from '#foldback'
import { openaiChat } from '#formats'
import { ROOT, SAMPLE } from '../support/cli.js'
import { Cluster, query } from '../support/postgres-cluster.js'

const [released, sessions] = [resolve(process.argv[2] ?? ''), Number(process.argv[3] ?? 100_000)]
const manifest = (root) => JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))
const entry = manifest(released).exports['.']
const old = await import(pathToFileURL(join(released, entry.default ?? entry)).href)
// With the paths of our own tsconfig, tsx would resolve the imports of 0.1.0 to today's sources.
assert.notEqual(old.Context, Context)

function command(root: string, line: string, input?: string) {
  const args = [join(root, manifest(root).bin.foldback), ...line.split(' ')]
  return spawnSync(process.execPath, args, { input, encoding: 'utf8', maxBuffer: 1e9 })
}

function opensWhole(db: string): void {
  const run = (root, line) => {
    const { status, stdout, stderr } = command(root, `${line} --db ${db}`)
    assert.equal(status, 0, stderr)
    return stdout
  }
  const request = run(released, `compact ${SAMPLE} --window 4000 --session demo`)
  const log = run(released, 'log demo')
  assert.deepEqual([run(ROOT, 'replay demo'), run(ROOT, 'log demo')], [request, log])
  assert.match(run(ROOT, 'sessions') + run(ROOT, 'verify'), /demo +\d+.*demo: ok/s)
  assert.match(command(released, `replay demo --db ${db}`).stderr, /upgrade foldback/)
  run(ROOT, 'fork demo copy')
  const refusal = command(released, 'import - --session x --db memory', run(ROOT, 'log copy'))
  assert.deepEqual([refusal.status, /"format"/.test(refusal.stderr)], [2, true], refusal.stderr)
}

async function besideARunningWorker(url: string): Promise<string> {
  const [before, after] = [await old.createFoldback({ db: url }), await createFoldback({ db: url })]
  const held = await before.sessions.open('held')
  await query(
    url,
    `insert into foldback.sessions (id, format) select n::text, 1 from generate_series(1, ${sessions}) as n`,
  )
  let [isMigrating, longest, made] = [true, 0, 0]
  const writing = (async () => {
    while (isMigrating) {
      const start = performance.now()
      await held.append(old.userMessage('still here'))
      await before.sessions.open(`made${made++}`)
      longest = Math.max(longest, performance.now() - start)
    }
  })()
  const start = performance.now()
  const ours = await after.sessions.get('held').finally(() => {
    isMigrating = false
  })
  const took = performance.now() - start
  await writing
  const [{ missing }] = await query(
    url,
    'select count(*) as missing from foldback.sessions where not exists (select from foldback.catalogue where session = sessions.id)',
  )
  assert.equal(Number(missing), 0)

  await held.append(old.userMessage('reading did not shut it out'))
  await ours.setHeader({ hostOwned: true })
  for (const use of [() => held.append(old.userMessage('x')), () => held.prepare(old.openaiChat), () => held.refresh()])
    await assert.rejects(use, { code: 'session-deleted' })
  await assert.rejects(before.sessions.open('held'), { code: 'newer-format' })
  await (await before.sessions.open('made0')).append(old.userMessage('others go on'))
  assert.deepEqual([(await verifyLog(ours.log)).ok, (await ours.originals()).length], [true, made + 1])
  await Promise.all([before.dispose(), after.dispose()])
  return `${sessions} sessions in ${Math.round(took)} ms; of ${made} appends with an open, the slowest took ${Math.round(longest)} ms`
}

/** The log in memory of 0.1.0 stands for anyone's log that was written for it. */
async function onALogOfItsOwn(): Promise<void> {
  const before = await old.createFoldback({ db: 'memory' })
  const after = new Context()
  const start = (scope) => scope.provide('log', before.log)
  await after.plugin(definePlugin({ name: 'Theirs', provides: ['log'], options: z.object({}), start }))
  const [held, ours] = [await before.sessions.open('a'), await after.sessions.open('a')]
  await ours.append(userMessage('hi'))
  assert.deepEqual(await held.replay(old.openaiChat), await ours.replay(openaiChat))
  await ours.setHeader({ alternates: true })
  const later = new old.Context()
  await later.plugin({ name: 'Theirs', provides: ['log'], options: z.object({}), start })
  for (const use of [
    () => held.append(old.userMessage('x')),
    () => held.prepare(old.openaiChat),
    () => later.sessions.open('a'),
  ])
    await assert.rejects(use, { code: 'invalid-event', message: /upgrade foldback/ }, String(use))
}

const [cluster, folder] = [await Cluster.create(), mkdtempSync(join(tmpdir(), 'foldback-upgrade-'))]
try {
  await onALogOfItsOwn()
  console.log('A log with no catalogue: fenced')
  await query(cluster.url, 'create database live')
  console.log(
    `Migrated ${await besideARunningWorker(Object.assign(new URL(cluster.url), { pathname: 'live' }).href)}, at load ${loadavg()[0].toFixed(1)}`,
  )
  for (const db of [cluster.url, folder]) opensWhole(db)
  console.log('A database and a folder: opened whole, and refused by 0.1.0 afterwards, as is an export')
} finally {
  rmSync(folder, { recursive: true, force: true })
  await cluster.destroy()
}
