import { once } from 'node:events'
import { type AddressInfo, connect, createServer } from 'node:net'
import { describe, expect, it, onTestFinished } from 'vitest'
import { logsIn, startServe } from '../support/serve.js'
import { expectStoryHeld } from './checks.js'
import { CLIENTS } from './clients.js'
import { stageFor, WINDOW } from './stage.js'
import { FACT, placeOf, promptFor, RETRIEVE } from './story.js'

const STEP_OF_KILL = 18

/** Passes connections on to the newest gateway, and keeps all that the client is sent. */
async function tap(gateway: () => Promise<{ url: string }>) {
  const seen: Buffer[] = []
  const server = createServer(async (client) => {
    client.on('error', () => undefined)
    const onward = connect(Number(new URL((await gateway()).url).port), '127.0.0.1')
    onward.on('data', (bytes) => seen.push(bytes)).on('error', () => client.destroy())
    client
      .on('close', () => onward.destroy())
      .pipe(onward)
      .pipe(client)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    seen: () => Buffer.concat(seen).toString(),
  }
}

describe('foldback serve', () => {
  it.each(CLIENTS)('takes $name through passes, a sub-agent, a kill, a resume and a retrieval', async (client) => {
    let killed = false
    const { model, db, run } = await stageFor(client, async (request) => {
      if (killed || placeOf(request).step !== STEP_OF_KILL) return
      killed = true
      const dying = await gateway
      gateway = start()
      await dying.stop('SIGKILL')
    })
    const start = () => startServe(['--upstream', model.url, '--window', `${WINDOW}`, '--db', db])
    let gateway = start()
    await gateway
    const { url, seen } = await tap(() => gateway)

    await run(client.command(promptFor('first'), false), url)
    const { stdout } = await run(client.command(promptFor('second'), true), url)

    expect([killed, stdout]).toEqual([true, expect.stringContaining(`The code is ${FACT}.`)])
    expect([seen().includes(client.read('')[0]), seen().includes(RETRIEVE)]).toEqual([true, false])
    expectStoryHeld(client, model.requests, await logsIn(db))
  })
})
