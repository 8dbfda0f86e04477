import { inspect } from 'node:util'
import { pino } from 'pino'
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest'
import { userMessage } from '#core'
import { freshDb, noServer, skipIf } from '../../../e2e/support/postgres.js'
import { Cluster, noCluster, noPooler, query, startPooler } from '../../../e2e/support/postgres-cluster.js'
import { follow, textsOf, until, workerOn } from '../../../e2e/support/postgres-log.js'
import { FaultyNetwork } from '../../../e2e/support/postgres-proxy.js'

// Installing the plugin connects to nothing.
it.each([
  'postgres://user:hunter2/hunter2@127.0.0.1/db',
  'postgres://user:123?hunter2@127.0.0.1/db',
  'postgres://user:hunter2#hunter2@127.0.0.1/db',
  'postgres://user:hunter2',
  'mysql://user:hunter2@127.0.0.1/db',
])('the URL %s is refused without being quoted', async (url) => {
  const error = await workerOn({ url }).catch((error) => error)
  expect(error).toMatchObject({ code: 'bad-options' })
  expect(inspect(error)).not.toContain('hunter2')
})

it.each(['postgresql:///db', 'postgres://u:p@ss@[::1]:5432,127.0.0.1/db?sslmode=require', 'postgres://%2Ftmp/db'])(
  'the URL %s is taken',
  (url) => expect(workerOn({ url })).resolves.toHaveProperty('log'),
)

describe('on a faulty network', () => {
  skipIf(noServer)
  let direct: string
  beforeAll(async () => {
    direct = await freshDb()
  })

  async function behindNetwork(options = {}) {
    const network = await FaultyNetwork.before(direct)
    onTestFinished(() => network.close())
    const ctx = await workerOn({ url: network.url, ...options })
    const session = await ctx.sessions.open(expect.getState().currentTestName ?? '')
    await session.append(userMessage('one'))
    return { network, ctx, session }
  }

  it('an append whose acknowledgement is lost is stored once', async () => {
    const { network, session } = await behindNetwork()
    network.loseAnAcknowledgement()
    await session.append(userMessage('two'))
    expect([network.answersLost, await textsOf(session)]).toEqual([1, ['one', 'two']])
  })

  it('a deletion whose acknowledgement is lost still says that it erased the session', async () => {
    const { network, ctx, session } = await behindNetwork()
    network.loseAnAcknowledgement()
    expect([await ctx.sessions.delete(session.id), network.answersLost]).toEqual([true, 1])
  })

  it('a connection that goes silent is replaced', async () => {
    const { network, session } = await behindNetwork({ timeoutMs: 500 })
    network.silence()
    await session.append(userMessage('two'))
    expect(await textsOf(session)).toEqual(['one', 'two'])
  })

  it('an outage that outlasts the retries gives a typed error, and memory stays with the log', async () => {
    const { network, session } = await behindNetwork({ retryMs: 100, timeoutMs: 1000 })
    network.down = true
    network.cut()
    await expect(session.append(userMessage('lost'))).rejects.toMatchObject({ code: 'database-unavailable' })
    expect(session.state.head).toBe(0)
    network.down = false
    await until(() => session.refresh().catch(() => false))
    await session.append(userMessage('two'))
    expect(await textsOf(session)).toEqual(['one', 'two'])
  })

  it('a signal or a disposal ends the wait for a server that does not answer', async () => {
    const { network, ctx, session } = await behindNetwork({ timeoutMs: 1e9 })
    network.silence()
    await expect(session.log.get([0], { signal: AbortSignal.timeout(20) })).rejects.toHaveProperty(
      'name',
      'TimeoutError',
    )
    const waiting = expect(session.log.get([0])).rejects.toMatchObject({ code: 'database-unavailable' })
    await ctx.dispose()
    await waiting
  })

  it.each([
    ['that listens', { pollMs: 1e9 }],
    ['that only polls', { pollMs: 20, notify: false }],
  ])('a follower %s misses nothing that was written while it was cut off', async (_, options) => {
    const { network, session } = await behindNetwork(options)
    const writer = await (await workerOn({ url: direct })).sessions.open(session.id)
    const seqs = follow(session)
    await writer.append(userMessage('two'))
    await until(() => seqs.length === 1)
    network.down = true
    network.cut()
    await writer.append([userMessage('three'), userMessage('four')])
    network.down = false
    await until(() => seqs.length === 3)
    await writer.append(userMessage('five'))
    await until(() => seqs.length === 4)
    expect(seqs).toEqual([1, 2, 3, 4])
  })
})

describe('on a cluster of its own', () => {
  skipIf(noCluster)
  let cluster: Cluster
  beforeAll(async () => {
    if (noCluster) return
    cluster = await Cluster.create()
    return () => cluster.destroy()
  })

  it('an append outlasts a restart of the server', async () => {
    const session = await (await workerOn({ url: cluster.url, retryMs: 60_000 })).sessions.open('restart')
    await session.append(userMessage('before'))
    await cluster.stop()
    await Promise.all([session.append(userMessage('during')), cluster.start()])
    expect(await textsOf(session)).toEqual(['before', 'during'])
  })

  it('no error or log line holds a password or a message', async ({ skip }) => {
    skip(noPooler !== undefined, noPooler)
    const pooler = await startPooler(cluster.url)
    onTestFinished(pooler.destroy)
    const network = await FaultyNetwork.before(cluster.url)
    const { url: closed } = network
    await network.close()
    const lines: string[] = []
    const logger = pino({ level: 'trace' }, { write: (line) => lines.push(line) })
    const withPassword = (url: string, password: string) => url.replace(/:[^:]*@/, `:${password}@`)
    const failureAt = async (url: string, schema?: string) => {
      const session = await (await workerOn({ url, schema, retryMs: 50 }, { logger })).sessions.open('secrets')
      await session.append(userMessage('hunter2'))
    }
    await (await workerOn({ url: cluster.url, schema: 'full_up' })).sessions.open('secrets')
    await query(cluster.url, 'alter table full_up.events add check (false)')

    for (const [url, code, schema] of [
      [withPassword(cluster.url, 'hunter2'), 'database-refused'],
      [withPassword(cluster.url, 'p@hunter2%40%'), 'database-refused'],
      [withPassword(pooler.url, 'hunter2'), 'database-refused'],
      [`${cluster.url}?password=hunter2`, 'database-refused'],
      [`${cluster.url}_missing`, 'database-refused'],
      [withPassword(closed, 'hunter2'), 'database-unavailable'],
      [cluster.url, 'database-refused', 'full_up'],
    ] as const) {
      const error = await failureAt(url, schema).catch((error) => error)
      expect(error, url).toMatchObject({ code })
      lines.push(inspect(error, { showHidden: true, depth: null }))
    }
    expect(lines.join()).toContain('will be tried again')
    expect(lines.join()).not.toContain('hunter2')
    expect(lines.join()).not.toContain(new URL(cluster.url).password)
  })

  it('an append is not acknowledged before a synchronous standby has it, and writers go on once that is promoted', async () => {
    const standby = await cluster.synchronousStandby()
    onTestFinished(() => standby.destroy())
    const both = cluster.url.replace(/\/postgres$/, `,${new URL(standby.url).host}$&`)
    const options = { url: both, retryMs: 60_000, pollMs: 20 }
    const session = await (await workerOn(options)).sessions.open('failover')
    const seqs = follow(await (await workerOn(options)).sessions.open('failover'))

    // A commit whose wait is cut short stands on the primary alone, and its retry must wait again.
    await standby.stop()
    let acknowledged = false
    const first = session.append(userMessage('0')).then(() => (acknowledged = true))
    const waiting = `from pg_stat_activity where wait_event = 'SyncRep'`
    await until(async () => (await query(cluster.url, `select pg_terminate_backend(pid) ${waiting}`)).length > 0)
    await until(async () => acknowledged || (await query(cluster.url, `select ${waiting} and query ~ 'stored'`)).length)
    expect(acknowledged).toBe(false)
    await standby.start()
    await first

    const texts = Array.from({ length: 40 }, (_, index) => String(index))
    const appends = texts.slice(1).map((text) => session.append(userMessage(text)))
    await appends[10]
    await cluster.kill()
    await query(standby.url, 'select pg_promote()')
    await Promise.all(appends)
    await until(() => seqs.length >= texts.length)
    expect(await textsOf(await (await workerOn({ url: standby.url })).sessions.get('failover'))).toEqual(texts)
    expect(seqs).toEqual(texts.map(Number))
  })
})
