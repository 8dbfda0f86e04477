import { once } from 'node:events'
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { connect } from 'node:net'
import { join } from 'node:path'
import { describe, expect, it, onTestFinished } from 'vitest'
import { foldback } from '../../../e2e/support/cli.js'
import { freshFolder } from '../../../e2e/support/postgres.js'
import { follow, textsOf, until, workerOn } from '../../../e2e/support/postgres-log.js'
import { visit } from './guest.js'

// The holder is a program of its own, so the guest that starts it is the built library.
const { createFoldback, userMessage } = createRequire(import.meta.url)('../../../dist/foldback/src/public.js')

const claimsOn = (folder: string) =>
  readdirSync(join(folder, 'foldback.lock')).map((name) =>
    JSON.parse(readFileSync(join(folder, 'foldback.lock', name), 'utf8')),
  )

async function sharing(folder: string) {
  const ctx = await createFoldback({ db: { folder, shared: true } })
  onTestFinished(() => ctx.dispose())
  return ctx
}

describe('a shared folder', () => {
  const folder = freshFolder()
  const numbers = Array.from({ length: 40 }, (_, index) => String(index))

  it('has one holder for guests that start together, write at once, and outlive each other', async () => {
    const guests = await Promise.all([0, 1, 2].map(() => sharing(folder)))
    const sessions = await Promise.all(guests.map((ctx, index) => ctx.sessions.open(`s${index}`)))
    const write = async (session) => {
      for (const number of numbers) await session.append(userMessage(`${session.id} ${number}`))
    }
    await Promise.all(sessions.map(write))
    const [holder, ...others] = claimsOn(folder)
    expect([others, holder.pid === process.pid]).toEqual([[], false])
    await Promise.all(guests.slice(0, 2).map((ctx) => ctx.dispose()))
    expect(await textsOf(await guests[2].sessions.get('s0'))).toEqual(numbers.map((number) => `s0 ${number}`))
    expect(claimsOn(folder)).toEqual([holder])
  })

  it('serves a command and a follower that know nothing of sharing', async () => {
    const written = await (await sharing(folder)).sessions.open('followed')
    const followed = await (await workerOn({ folder, pollMs: 20, holdMs: 5 })).sessions.get('followed')
    const seqs = follow(followed)
    const large = 'é'.repeat(1_000_000)
    for (const [index, text] of ['one', large].entries()) {
      await written.append(userMessage(text))
      await until(() => seqs.length > index)
    }
    expect(await textsOf(followed)).toEqual(['one', large])
    expect((await foldback(['sessions', '--db', folder])).stdout).toContain('followed')
  })

  it('takes back the transaction of a guest that left in the middle, and shows it to no other', async () => {
    await (await sharing(folder)).sessions.get('s0')
    const [{ address }] = claimsOn(folder)
    const [leaving, staying] = await Promise.all([0, 1].map(() => visit(address, new AbortController().signal)))
    onTestFinished(staying.close)
    await leaving.sql.unsafe('begin; create table half (n int)')
    const seen = staying.sql`select to_regclass('half') is not null as found`.then(([row]) => row.found)
    await leaving.close()
    expect(await seen).toBe(false)
    await once(connect(address).end('Q\0\0').resume(), 'close')
    expect((await staying.sql`select ${1}::int as one`)[0]).toEqual({ one: 1 })
  })

  it('gets a new holder when that is killed, and loses nothing', async () => {
    const session = await (await sharing(folder)).sessions.open('killed')
    await session.append(userMessage('before'))
    const [{ pid }] = claimsOn(folder)
    process.kill(pid, 'SIGKILL')
    await session.append(userMessage('after'))
    expect(await textsOf(await (await workerOn({ folder })).sessions.get('killed'))).toEqual(['before', 'after'])
    expect(claimsOn(folder).map((claim) => claim.pid === pid)).toEqual([false])
  })

  it('is let go when all have left', async () => {
    await expect.poll(() => readdirSync(join(folder, 'foldback.lock')), { timeout: 60_000 }).toEqual([])
  })

  it('says why its holder could not start', async () => {
    const broken = freshFolder()
    mkdirSync(join(broken, 'foldback.data'), { recursive: true })
    writeFileSync(join(broken, 'foldback.data/PG_VERSION'), 'torn')
    await expect((await sharing(broken)).sessions.open('a')).rejects.toThrow(/could not be started/)
  })
})
