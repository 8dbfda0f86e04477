import { randomUUID } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { expect, it, onTestFinished } from 'vitest'
import { userMessage } from '#core'
import { freshDb, noServer, skipIf } from '../../../e2e/support/postgres.js'
import { query } from '../../../e2e/support/postgres-cluster.js'
import { textsOf, workerOn } from '../../../e2e/support/postgres-log.js'

const manual = readFileSync(new URL('../../../docs/operations.md', import.meta.url), 'utf8')
const script = (start: string): string => new RegExp(`\`\`\`sql\n(${start}.*?)\`\`\``, 's').exec(manual)?.[1] ?? ''
const notes = Array.from({ length: 300 }, () => ({ type: 'test/note', data: 0 }))

skipIf(noServer)

/** Roles belong to the whole server, so their names are this test's own. */
async function roleOn(url: string, name: string, rights = ''): Promise<string> {
  await query(url, `create role ${name} login password 'test' ${rights}`)
  onTestFinished(async () => void (await query(url, `drop owned by ${name}; drop role ${name}`)))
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
