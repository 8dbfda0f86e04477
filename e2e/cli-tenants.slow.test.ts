import { readdirSync } from 'node:fs'
import { describe, expect, it } from 'vitest'
import { userMessage } from '#core'
import { createFoldback, locate } from '#foldback'
import { createProgram } from '../packages/cli/src/program.js'
import { foldback, scratchFolder } from './support/cli.js'
import { freshDb } from './support/postgres.js'

/** A database in whose schema `app` two tenants have a session `chat`, and one of them another. */
async function database() {
  const db = await freshDb()
  const ctx = await createFoldback({ db: { ...locate(db), schema: 'app' } })
  for (const [tenant, id, user] of [
    ['acme', 'chat', 'ann'],
    ['ac/me', 'chat', 'ann'],
    ['acme', 'notes', 'bob'],
  ]) {
    const session = await ctx.forTenant(tenant).sessions.open(id, undefined, { labels: { user } })
    await session.append(userMessage(`${id} of ${tenant}`))
  }
  await ctx.dispose()
  const run = (line, input?) => foldback(line.split(' '), { env: { FOLDBACK_DB: db, FOLDBACK_SCHEMA: 'app' }, input })
  const json = async (line) => JSON.parse((await run(`${line} --json`)).stdout)
  const names = async (line = 'sessions') => (await json(line)).map(({ name }) => name)
  return { run, json, names }
}

it('every command that takes a database takes a schema and a tenant', () => {
  const flags = createProgram().commands.map(({ options }) => options.map(({ long }) => long))
  const withDb = flags.filter((some) => some.includes('--db'))
  expect(withDb.length).toBeGreaterThan(14)
  for (const some of withDb) expect(some).toEqual(expect.arrayContaining(['--schema', '--tenant']))
})

it.each(['sessions', 'verify', 'recover', 'delete --older-than 1d', 'replay a'])(
  '%s says so if there are no tables, and makes none',
  async (line) => {
    const cwd = scratchFolder()
    const { code, stderr } = await foldback([...line.split(' '), '--schema', 'typo'], { cwd })
    expect([code, readdirSync(cwd)]).toEqual([2, []])
    expect(stderr).toContain('has no tables in schema "typo"')
  },
)

describe('an operator', () => {
  it("sees every tenant's sessions, and names one by its id alone unless that is ambiguous", async () => {
    const { run, names } = await database()
    expect(await names()).toEqual(['acme/notes', 'ac/me/chat', 'acme/chat'])
    expect((await run('replay notes')).stdout).toContain('notes of acme')
    expect((await run('log ac/me/chat')).stdout).toContain('chat of ac/me')
    expect(await run('replay chat')).toMatchObject({ code: 2, stderr: expect.stringContaining('"ac/me", "acme"') })
    expect((await run('verify --label user=ann')).stdout).toBe('ac/me/chat: ok, 1 event\nacme/chat: ok, 1 event\n')
  })

  it("stays within --tenant, and erases a tenant's session only by its full name", async () => {
    const { run, json, names } = await database()
    expect((await run('replay acme/notes --tenant ac/me')).code).toBe(2)
    expect((await run('delete notes')).stderr).toContain('write TENANT/ID')
    expect((await json('delete --tenant acme --label user=ann')).deleted).toEqual(['chat'])
    expect((await json('delete --tenant ac/me')).deleted).toEqual(['chat'])
    expect(await names()).toEqual(['acme/notes'])
  })

  it('changes labels, and pages through a listing', async () => {
    const { run, json, names } = await database()
    expect(await json('label notes --label plan=a=b --remove user')).toEqual({ plan: 'a=b' })
    const [, cursor] = /--cursor (\S+)/.exec((await run('sessions --limit 2')).stderr)
    expect(await names(`sessions --limit 2 --cursor ${cursor}`)).toEqual(['acme/chat'])
    expect((await run('sessions --label user')).stderr).toContain('KEY=VALUE')
  })
})
