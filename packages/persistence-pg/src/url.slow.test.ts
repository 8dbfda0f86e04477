import { once } from 'node:events'
import { type AddressInfo, connect, createServer } from 'node:net'
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest'
import { userMessage } from '#core'
import { Cluster, noPooler, query, startPooler, withPort } from '../../../e2e/support/postgres-cluster.js'
import { textsOf, workerOn } from '../../../e2e/support/postgres-log.js'
import { readUrl } from './url.js'

let count = 0
async function roundTrip(url: string): Promise<string[]> {
  const session = await (await workerOn({ url, retryMs: 0 })).sessions.open(`s${count++}`)
  await session.append(userMessage('hi'))
  return textsOf(session)
}

it("Neon's endpoint reaches its proxy as it was written", () => {
  const { url } = readUrl('postgresql://app:secret@127.0.0.1/db?sslmode=require&options=endpoint%3Dep-calm-1')
  expect(new URL(url).searchParams.get('options')).toBe('endpoint=ep-calm-1')
})

it.each([
  ['sslrootcert=missing.pem', 'its sslrootcert names missing.pem, which cannot be read'],
  ['sslmode=requier', 'its sslmode must be one of'],
  ['sslidentity=client.p12&sslpassword=secret', 'its sslidentity is not supported'],
])('%s is refused by its name', (parameters, cause) => {
  expect(() => readUrl(`postgres://app@127.0.0.1/db?${parameters}`)).toThrow(cause)
})

describe.skipIf(noPooler)('against a server that takes only TLS', () => {
  let [cluster, certificate] = [undefined as unknown as Cluster, '']
  let pooler: Awaited<ReturnType<typeof startPooler>>
  beforeAll(async () => {
    cluster = await Cluster.create({ fsync: 'off' })
    certificate = await cluster.requireTls()
    pooler = await startPooler(cluster.url)
  })
  afterAll(async () => {
    await pooler?.destroy()
    await cluster?.destroy()
  })

  it.each([
    ['RDS', ''],
    ['RDS, with its bundle', 'sslmode=verify-full&sslrootcert=ROOT'],
    ['Neon', 'sslmode=require&channel_binding=require'],
    ['Supabase', 'sslmode=require&supa=base-pooler.x'],
    ['Prisma', 'schema=public&connection_limit=1&pool_timeout=0&connect_timeout=0&max_idle_connection_lifetime=0'],
    ['Prisma, verifying', 'sslmode=require&sslaccept=strict&sslcert=ROOT'],
    ['Prisma Postgres', 'sslmode=require&pool=true&uselibpqcompat=true'],
    ['node-postgres', 'sslmode=no-verify'],
    [
      'libpq',
      'keepalives=1&keepalives_idle=30&gssencmode=disable&target_session_attrs=any&options=-c%20work_mem%3D8MB',
    ],
  ])('the URL of %s works', async (_, parameters) => {
    expect(await roundTrip(`${cluster.url}?${parameters.replace('ROOT', certificate)}`)).toEqual(['hi'])
  })

  it.each(['sslmode=verify-full', 'sslmode=require&sslaccept=strict'])('%s still verifies', async (parameters) => {
    await expect(roundTrip(`${cluster.url}?${parameters}`)).rejects.toThrow(/self.signed certificate/)
  })

  it("works through PgBouncer with Prisma's parameters, and stays out of the application's schema", async () => {
    expect(await roundTrip(`${pooler.url}?pgbouncer=true&connection_limit=1&schema=public`)).toEqual(['hi'])
    expect(await query(cluster.url, `select from pg_tables where schemaname = 'public'`)).toEqual([])
  })

  it('sends a pooler no statement behind one that is unanswered', async () => {
    const [SYNC, READY] = ['S\0\0\0\x04', 'Z\0\0\0\x05']
    let deepest = 0
    const watcher = createServer((client) => {
      const server = connect(Number(new URL(pooler.url).port), '127.0.0.1')
      const times = (bytes: Buffer, message: string): number => bytes.toString('latin1').split(message).length - 1
      let unanswered = 0
      client.on('data', (bytes) => {
        unanswered += times(bytes, SYNC)
        deepest = Math.max(deepest, unanswered)
      })
      server.on('data', (bytes) => {
        unanswered = Math.max(0, unanswered - times(bytes, READY))
      })
      for (const side of [client, server]) side.on('error', () => undefined)
      client.pipe(server).pipe(client)
    }).listen(0, '127.0.0.1')
    onTestFinished(() => void watcher.close())
    await once(watcher, 'listening')
    const ctx = await workerOn({ url: withPort(pooler.url, (watcher.address() as AddressInfo).port), poolSize: 2 })
    const write = async (_, index) => (await ctx.sessions.open(`many${index}`)).append(userMessage('hi'))
    await Promise.all(Array.from({ length: 40 }, write))
    expect(deepest).toBe(1)
  })
})
