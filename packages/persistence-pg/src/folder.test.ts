import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest'
import { Context, userMessage } from '#core'
import { startAgent } from '../../../e2e/crash/agent.js'
import { audit } from '../../../e2e/crash/audit.js'
import { bundleWorker } from '../../../e2e/crash/bundle.js'
import { WorkerProcess } from '../../../e2e/crash/worker-process.js'
import { freshFolder } from '../../../e2e/support/postgres.js'
import { follow, textsOf, until, workerOn } from '../../../e2e/support/postgres-log.js'
import { lockFolder } from './folder-lock.js'
import { thisProcess } from './process-identity.js'
import { PostgresLog } from './public.js'

describe('a folder', () => {
  it('is not created by looking', async () => {
    const folder = freshFolder()
    const { log } = await workerOn({ folder })
    for (const items of [log.list(), log.locked()]) for await (const item of items) expect.unreachable(String(item))
    expect([await log.find('a'), await log.delete('a'), existsSync(folder)]).toEqual([undefined, false, false])
  })

  it('is refused, and left as it was, if it holds other files or is a file', async () => {
    const folder = freshFolder()
    mkdirSync(folder)
    writeFileSync(join(folder, 'notes.txt'), '')
    await expect((await workerOn({ folder })).sessions.open('a')).rejects.toThrow(/other files, such as notes.txt/)
    await expect((await workerOn({ folder })).sessions.get('a')).rejects.toHaveProperty('code', 'bad-options')
    const file = await workerOn({ folder: join(folder, 'notes.txt') })
    await expect(file.sessions.open('a')).rejects.toThrow(/it is not a folder/)
    expect(readdirSync(folder)).toEqual(['notes.txt'])
  })

  it.each([
    [{ folder: 'a', url: 'postgres://127.0.0.1/a' }, /either url or folder/],
    [{ folder: 'mysql://user:secret@127.0.0.1/a' }, /^(?!.*secret).*names a server/],
    [{ folder: '' }, /empty/],
    [{ schema: 'a"; drop' }, /schema/],
  ])('is not opened with %j', async (options, message) => {
    await expect(workerOn(options)).rejects.toThrow(message)
  })
})

describe('the lock on a folder', () => {
  const signal = new AbortController().signal

  function claimedBy(claim: object | string) {
    const claims = freshFolder()
    mkdirSync(claims)
    const text = typeof claim === 'string' ? claim : JSON.stringify({ ...thisProcess(), since: 'then', ...claim })
    writeFileSync(join(claims, 'old.json'), text)
    return claims
  }

  it('goes to one at a time of those who wait', async () => {
    const claims = claimedBy('')
    const holders: number[] = []
    const hold = async () => {
      const unlock = await lockFolder(claims, 60_000, new AbortController().signal)
      await new Promise(setImmediate)
      holders.push(readdirSync(claims).length)
      unlock()
    }
    await Promise.all(Array.from({ length: 8 }, hold))
    expect([holders, readdirSync(claims)]).toEqual([Array(8).fill(1), []])
  })

  it.runIf(process.platform === 'linux').each([
    ['whose pid has gone to another process', { started: '1' }],
    ['from before the machine restarted', { boot: 'earlier' }],
  ])('is taken from a holder %s', async (_, claim) => {
    const claims = claimedBy(claim)
    await lockFolder(claims, 0, signal)
    expect(readdirSync(claims)).not.toContain('old.json')
  })

  it('is not taken from a holder on another machine, whose fate cannot be known', async () => {
    const claims = claimedBy({ host: 'elsewhere', boot: 'other' })
    await expect(lockFolder(claims, 0, signal)).rejects.toThrow(/on elsewhere.*remove .*old.json/)
    await expect(lockFolder(claims, 60_000, AbortSignal.timeout(10))).rejects.toHaveProperty('name', 'TimeoutError')
  })
})

describe('the embedded database', () => {
  // It starts as a first start that was killed half way.
  const template = freshFolder()
  const ctx = new Context()
  beforeAll(async () => {
    mkdirSync(join(template, 'foldback.data'), { recursive: true })
    writeFileSync(join(template, 'foldback.data/PG_VERSION'), 'torn')
    writeFileSync(join(template, 'foldback.unfinished'), '')
    await ctx.plugin(PostgresLog, { folder: template })
    await (await ctx.sessions.open('a')).append(userMessage('one'))
    await ctx.dispose()
  })
  afterAll(() => ctx.dispose())

  function existing() {
    const folder = freshFolder()
    cpSync(template, folder, { recursive: true })
    return folder
  }

  it('keeps itself out of git', () => {
    expect(readFileSync(join(template, '.gitignore'), 'utf8')).toBe('*\n')
  })

  it('names the process that holds it, even a stopped one, and loses nothing when that is killed', async () => {
    const folder = existing()
    const bundle = await bundleWorker()
    onTestFinished(bundle.remove)
    const worker = new WorkerProcess(bundle, { log: { folder }, sessions: ['a'], seed: 1 })
    onTestFinished(async () => void (await worker.kill()))
    await worker.until(() => worker.all('acknowledged').length > 30)
    worker.signal('SIGSTOP')
    const next = await startAgent({ folder, waitMs: 50 })
    onTestFinished(() => next.dispose())
    await expect(next.sessions.open('a')).rejects.toMatchObject({
      code: 'database-locked',
      message: expect.stringContaining(`held by process ${worker.pid} on`),
    })

    expect(await worker.kill()).toBe('SIGKILL')
    await until(async () => !(await (await next.log.open('a')).lease())?.live)
    expect(await audit(next, 'a', worker.all('acknowledged'))).toEqual([])
  })

  it('is shared by a writer and a follower that each hold it only while they use it', async () => {
    const options = { folder: existing(), holdMs: 50, pollMs: 20, waitMs: 60_000 }
    const followed = await (await workerOn(options)).sessions.get('a')
    const seqs = follow(followed)
    const written = await (await workerOn(options)).sessions.get('a')
    await written.append(userMessage('two'))
    await until(() => seqs.length > 0)
    expect([seqs, await textsOf(followed)]).toEqual([[1], ['one', 'two']])
    await until(() => readdirSync(join(options.folder, 'foldback.lock')).length === 0)
  })
})
