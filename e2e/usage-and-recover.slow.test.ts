import { spawn } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createFoldback } from 'foldback'
import { expect, it } from 'vitest'
import { assistantMessage, userMessage } from '#core'
import { plainCodec } from '../packages/core/src/conformance/plain-codec.js'
import { foldback, outcomeOf, ROOT, scratchFolder } from './support/cli.js'
import { freshDb, freshFolder } from './support/postgres.js'

it('foldback usage adds up by session, tenant and label, with the prices that it is given', async () => {
  const db = await freshDb()
  const ctx = await createFoldback({ db })
  for (const [tenant, user, input] of [
    ['acme', 'ann', 3000],
    ['other', 'ann', 1000],
  ] as const) {
    const session = await ctx.forTenant(tenant).sessions.open('chat', { model: 'gpt-5' }, { labels: { user } })
    await session.append(userMessage('hi'))
    await session.step(plainCodec, () => ({
      ...assistantMessage('Hello.'),
      usage: { input, output: 100, cacheRead: 500 },
    }))
  }
  await ctx.dispose()
  const prices = join(scratchFolder(), 'prices.json')
  writeFileSync(prices, `\ufeff${JSON.stringify({ 'gpt-5': { input: 10, output: 100, cacheRead: 1 } })}`)
  const linesOf = async (...args: string[]) =>
    (await foldback(['usage', '--db', db, ...args])).stdout.trim().replace(/ +/g, ' ').split('\n').slice(1)

  expect(await linesOf()).toEqual([
    'acme/chat agent 1 3,000 500 0 100',
    'other/chat agent 1 1,000 500 0 100',
    '(all) agent 2 4,000 1,000 0 200',
  ])
  expect(await linesOf('--by', 'label:user', '--prices', prices)).toEqual(['ann agent 2 4,000 1,000 0 200 0.0510'])
  expect(await linesOf('other/chat', '--by', 'tenant')).toEqual(['other agent 1 1,000 500 0 100'])
  expect(await foldback(['usage', '--db', db, '--tenant', 'acme', 'other/chat'])).toMatchObject({ code: 2, stdout: '' })
})

it.each([
  ['held the embedded database, whatever its name', async () => freshFolder(), { owner: 'worker-7' }],
  ['ran on this machine', freshDb, {}],
])('foldback recover takes at once the bracket of a killed process that %s', async (_, place, options) => {
  const db = await place()
  const program = `
    import { createFoldback } from 'foldback'
    const ctx = await createFoldback(${JSON.stringify({ db, leaseMs: 3_600_000, ...options })})
    const session = await ctx.sessions.open('a')
    await session.compact({ trigger: 'manual', planned: session.state }, () => process.kill(process.pid, 'SIGKILL'))`
  const killed = await outcomeOf(spawn(process.execPath, ['--input-type=module', '--eval', program], { cwd: ROOT }))
  expect(killed).toMatchObject({ code: null, stderr: '' })
  const { stdout } = await foldback(['recover', '--db', db, '--json'])
  expect(JSON.parse(stdout)).toMatchObject([{ session: 'a', outcome: 'interrupted' }])
})
