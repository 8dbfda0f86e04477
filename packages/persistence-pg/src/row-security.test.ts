import { randomUUID } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { describe, expect, it, onTestFinished } from 'vitest'
import { assistantMessage, type Context, userMessage, verifyLog } from '#core'
import { freshDb, noServer, skipIf } from '../../../e2e/support/postgres.js'
import { query } from '../../../e2e/support/postgres-cluster.js'
import { textsOf, workerOn } from '../../../e2e/support/postgres-log.js'
import { prose } from '../../core/src/conformance/history.js'

const manual = ['operations', 'redaction']
  .map((page) => readFileSync(new URL(`../../../docs/${page}.md`, import.meta.url), 'utf8'))
  .join('')
const script = (start: string): string => new RegExp(`\`\`\`sql\n(${start}.*?)\`\`\``, 's').exec(manual)?.[1] ?? ''
const notes = Array.from({ length: 300 }, () => ({ type: 'test/note', data: 0 }))

skipIf(noServer)

/** Roles belong to the whole server, so their names are this test's own. */
async function roleOn(url: string, name: string, rights = ''): Promise<string> {
  await query(url, `create role ${name} login password 'test' ${rights}`)
  onTestFinished(async () => void (await query(url, `drop owned by ${name} cascade; drop role ${name}`)))
  return Object.assign(new URL(url), { username: name, password: 'test' }).href
}

it("the manual's policies confine an ordinary role to its tenant, in every table", async () => {
  const [url, mine] = [await freshDb(), `t${randomUUID().slice(0, 8)}`]
  const [theirs, worker] = [`${mine}x`, `worker_${mine}`]
  const owner = await workerOn({ url })
  for (const scope of [owner, owner.forTenant(theirs)]) {
    await (await scope.sessions.open('chat', undefined, { labels: { user: 'ann' } })).append([
      userMessage('theirs'),
      ...notes,
    ])
  }
  await roleOn(url, worker)
  await query(url, script('grant usage').replaceAll('to worker', `to ${worker}`) + script('-- Confine'))
  const own = await roleOn(url, `tenant_${mine}`, `in role ${worker}`)

  const ctx = await workerOn({ url: own, notify: false })
  const { sessions } = ctx.forTenant(mine)
  await (await sessions.open('chat', undefined, { labels: { user: 'ann' } })).append([userMessage('mine'), ...notes])
  await sessions.label('chat', { user: null, plan: 'free' })
  expect(await textsOf(await sessions.fork('chat', 'fork'))).toEqual(['mine'])
  expect(await sessions.delete('chat')).toBe(true)
  expect((await ctx.sessions.page({ everyTenant: true })).sessions).toMatchObject([{ id: 'fork', tenant: mine }])
  for (const other of [ctx.sessions, ctx.forTenant(theirs).sessions]) {
    await expect(other.get('chat')).rejects.toMatchObject({ code: 'not-found' })
    await expect(other.open('chat')).rejects.toMatchObject({ code: 'database-refused' })
    expect(await other.delete('chat')).toBe(false)
  }

  const tables = await query(
    url,
    `select tablename from pg_tables where schemaname = 'foldback' and tablename <> 'foldback_migrations'`,
  )
  expect(tables.length).toBeGreaterThanOrEqual(5)
  for (const { tablename: table } of tables) {
    const key = table === 'sessions' ? 'id' : 'session'
    const tenants = async (as: string) =>
      (await query(as, `select distinct split_part(${key}, chr(31), 1) as name from foldback.${table} order by 1`)).map(
        ({ name }) => name,
      )
    expect([table, await tenants(own), await tenants(url)]).toEqual([table, [mine], ['chat', mine, theirs]])
    const planted = `insert into foldback.${table} select copy.* from foldback.${table} as own,
      jsonb_populate_record(own, jsonb_build_object('${key}', '${theirs}' || chr(31) || 'new')) as copy`
    await expect(query(own, planted), table).rejects.toThrow(/row-level security/)
  }
})

describe("under the manual's policies, on tables whose owner is no superuser", () => {
  const KEY = 'tok_9fK2xQ7mLp4Zr8Vw'
  const rules = prose(400)

  /** A session with a label, a snapshot, a row that repeats another, a fork and a sub-agent. Each holds the key. */
  async function leak({ sessions }: Context): Promise<void> {
    const session = await sessions.open('chat', { system: `${KEY} ${rules}` }, { labels: { user: 'ann', note: KEY } })
    await session.setHeader({ system: `Again: ${KEY} ${rules}` })
    await session.append([userMessage(`Use ${KEY}`), assistantMessage('Done.'), ...notes])
    await sessions.fork('chat', 'fork')
    await (await sessions.open('agent', undefined, { parent: 'chat' })).append(userMessage(KEY))
  }

  async function given() {
    const [root, mine] = [await freshDb(), `t${randomUUID().slice(0, 8)}`]
    const [theirs, owner, worker, redactor] = [`${mine}x`, `owner_${mine}`, `worker_${mine}`, `redactor_${mine}`]
    const url = await roleOn(root, owner)
    await query(root, `create schema foldback authorization ${owner}`)
    const ctx = await workerOn({ url })
    for (const tenant of [mine, theirs]) await leak(ctx.forTenant(tenant))
    for (const role of [worker, redactor]) await roleOn(root, role)
    const grants = script('grant usage').replaceAll('to worker', `to ${worker}`)
    await query(url, grants + script('grant update').replaceAll('to redactor', `to ${redactor}`) + script('-- Confine'))
    const own = await workerOn({ url: await roleOn(root, `tenant_${mine}`, `in role ${worker}`), notify: false })
    /** The tenants of the rows, in any table, whose text matches. */
    async function holding(pattern: string): Promise<string[]> {
      const tables = ['sessions', 'events', 'snapshots', 'catalogue', 'labels']
      const rows = tables.map(
        (table) => `select split_part(${table === 'sessions' ? 'id' : 'session'}, chr(31), 1) as name
          from foldback.${table} as stored where stored::text ~ '${pattern}'`,
      )
      return (await query(root, `${rows.join(' union ')} order by 1`)).map(({ name }) => name)
    }
    return { root, owner: ctx, own, mine, theirs, worker, redactor, holding }
  }

  it('a tenant redacts only with the right to, and only what is its own', async () => {
    const { root, owner, own, mine, theirs, redactor, holding } = await given()
    const { sessions } = own.forTenant(mine)
    expect(await sessions.redact(KEY, { all: true, dryRun: true })).toHaveLength(3)
    await expect(sessions.redact(KEY, { all: true })).rejects.toMatchObject({ code: 'database-refused' })
    expect(await sessions.redact(KEY, { all: true, dryRun: true })).toHaveLength(3)

    await query(root, `grant ${redactor} to tenant_${mine}`)
    await expect(own.forTenant(theirs).sessions.redact(KEY, { sessions: ['chat'] })).rejects.toMatchObject({
      code: 'not-found',
    })
    expect(await own.sessions.redact(KEY, { all: true })).toMatchObject(Array(3).fill({ tenant: mine }))
    expect(await holding(KEY)).toEqual([theirs])
    const session = await sessions.get('chat')
    await session.append(userMessage(`Still ${KEY}`))
    expect(await textsOf(session)).toEqual(['Use [redacted]', 'Done.', 'Still [redacted]'])
    expect(await verifyLog(session.log)).toMatchObject({ ok: true })

    expect(await owner.sessions.redact(KEY, { all: true })).toMatchObject(Array(3).fill({ tenant: theirs }))
    expect(await holding(KEY)).toEqual([])
  })

  it('a tenant erases only with the right to, and leaves no row of its own', async () => {
    const { root, own, mine, theirs, worker, holding } = await given()
    await query(root, `revoke delete on foldback.sessions from ${worker}`)
    await expect(own.forTenant(mine).sessions.deleteAll()).rejects.toMatchObject({ code: 'database-refused' })
    await query(root, `grant delete on foldback.sessions to ${worker}`)
    expect(await own.forTenant(theirs).sessions.deleteAll()).toBe(0)
    expect(await holding('')).toEqual([mine, theirs])
    expect(await own.sessions.deleteAll({ everyTenant: true, idleMs: 1 })).toBeGreaterThan(0)
    expect(await holding('')).toEqual([theirs])
  })
})

it('a role of 0.1.0 can use the catalogue after the upgrade, with no new grant', async () => {
  const [url, name] = [await freshDb(), `worker_${randomUUID().slice(0, 8)}`]
  await query(url, readFileSync(new URL('../../../e2e/fixtures/format-1/dump.sql', import.meta.url), 'utf8'))
  const own = await roleOn(url, name)
  await query(
    url,
    script('grant usage')
      .replace(/^.*(catalogue|labels).*$/gm, '')
      .replaceAll('to worker', `to ${name}`),
  )
  const { sessions } = await workerOn({ url: own })
  await expect(sessions.open('format-1')).rejects.toMatchObject({ code: 'database-refused' })
  await (await workerOn({ url })).sessions.page()
  await (await sessions.open('format-1', undefined, { labels: { user: 'ann' } })).append(userMessage('hi'))
  await sessions.fork('format-1', 'fork')
  expect(await sessions.deleteAll({ labels: { user: 'ann' } })).toBe(2)
})
