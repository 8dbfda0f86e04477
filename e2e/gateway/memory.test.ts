import { setImmediate } from 'node:timers/promises'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { expect, it } from 'vitest'
import { gatewayRig } from '../support/gateway-rig.js'

it('keeps nothing of a request, and so no credential, once its call has ended', async () => {
  setFlagsFromString('--expose-gc')
  const collect = runInNewContext('gc')
  const requests = []
  const tenant = (request) => requests.push(new WeakRef(request)) && 't'
  const { agent } = await gatewayRig({}, { tenant })
  const client = agent('openai-chat', true)
  for (const text of ['One.', 'Two.', 'Three.']) await client.say(text).step()
  async function alive() {
    await setImmediate()
    collect()
    return requests.filter((request) => request.deref()).length
  }
  expect(requests).toHaveLength(3)
  await expect.poll(alive, { timeout: 10_000 }).toBe(0)
})
