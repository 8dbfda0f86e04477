import { createFoldback } from 'foldback'
import { withFoldback } from 'foldback/hosts/openai'
import OpenAI from 'openai'
import { describe, expect, it, onTestFinished } from 'vitest'
import { user } from './support/host-rig.js'
import { ModelServer } from './support/model-server.js'
import { freshDb, noServer, skipIf } from './support/postgres.js'
import { FaultyNetwork } from './support/postgres-proxy.js'

async function rig() {
  const [network, server] = [
    await FaultyNetwork.before(await freshDb()),
    await ModelServer.start({ reply: (_, turn) => `Reply ${turn}.` }),
  ]
  const workers = await Promise.all([0, 1].map(() => createFoldback({ db: { url: network.url, notify: false } })))
  onTestFinished(async () => {
    await Promise.all(workers.map((ctx) => ctx.dispose()))
    await Promise.all([network.close(), server.close()])
  })
  async function ask(messages, worker = 0) {
    const client = withFoldback(workers[worker], {
      session: 'a',
      client: new OpenAI({ baseURL: server.url, apiKey: 'dummy' }),
    })
    messages.push(user(`Question ${messages.length}?`))
    const { content } = (await client.chat.completions.create({ model: 'gpt-5', messages })).choices[0].message
    messages.push({ role: 'assistant', content })
  }
  const stored = async () => (await (await workers[1].sessions.get('a')).originals()).length
  return { network, workers, ask, stored }
}

describe('a warm wrapped call', () => {
  skipIf(noServer)

  it('makes two round trips, also in a linked session', async () => {
    const { network, ask } = await rig()
    for (const messages of [[], [user('Another conversation.')]]) {
      for (let call = 0; call < 4; call++) await ask(messages)
      const before = network.roundTrips
      await ask(messages)
      expect(network.roundTrips - before).toBe(2)
    }
  })

  it('notices what another worker did since: a reply, a rewind, an erasure', async () => {
    const { workers, ask, stored } = await rig()
    const messages = []
    for (const worker of [0, 0, 0, 0, 1, 0, 1, 0]) await ask(messages, worker)
    expect(await stored()).toBe(messages.length)
    await ask(messages.slice(0, 4), 1)
    await ask(messages)
    expect(await stored()).toBe(messages.length)
    await workers[1].sessions.delete('a')
    await ask(messages)
    expect(await stored()).toBe(messages.length)
  })
})
