import { definePlugin } from 'foldback'
import { describe, expect, it } from 'vitest'
import { z } from 'zod'
import { prose } from '../../packages/core/src/conformance/history.js'
import { EVERY_WAY, gatewayRig, isSummary } from '../support/gateway-rig.js'
import { piecesIn } from '../support/leaks.js'

const KEY = 'tok_9fK2xQ7mLp4Zr8VwT3bN6cY1'
const PROMPTS = { anthropic: { system: `Use ${KEY}.` }, 'openai-responses': { instructions: `Use ${KEY}.` } }
const leftIn = (value: unknown) => piecesIn(JSON.stringify(value), KEY)

describe.each(EVERY_WAY)(
  'a client of $format, streamed: $stream, that still holds a redacted text',
  ({ format, stream }) => {
    async function redacted(options = {}) {
      const leaky = { thinking: `It is ${KEY}.`, text: `Trying ${KEY.slice(0, 12)}…`, calls: [['read', { path: KEY }]] }
      const clean = { thinking: 'Go on.', calls: [['read', { path: 'a.txt' }]] }
      const reply = (request, turn) => (isSummary(request) ? 'A summary.' : turn === 0 ? leaky : clean)
      const rig = await gatewayRig({ reply }, options)
      const client = rig.agent(format, stream).say(`Log in with ${KEY}.`)
      const step = (result?: string) => client.step(result, PROMPTS[format])
      await step(`token=${encodeURIComponent(KEY)}`)
      await step()
      await rig.ctx.forTenant('t').sessions.redact(KEY, { sessions: ['a'] })
      return { ...rig, client, step, sent: () => rig.server.requests.slice(2).map(({ body }) => body) }
    }

    it('is not rewound, and the text is neither stored nor sent, also to the summarizer', async () => {
      const { server, step, sent, events, count } = await redacted({ window: 8000 })
      for (let turn = 0; turn < 8; turn++) await step(prose(900))
      expect(server.refusals).toEqual([])
      expect(server.requests.some(isSummary)).toBe(true)
      expect(JSON.stringify(sent()[0])).toContain('Log in with [redacted].')
      expect(leftIn([sent(), await events()])).toEqual([])
      expect([await count('surface/revert'), await count('session/link'), await count('request/header')]).toEqual([
        0, 0, 1,
      ])
    })

    it('does not store or send it in a new linked session', async () => {
      const { client, step, sent, events } = await redacted()
      client.history = [{ role: 'user', content: `Write a title for: ${KEY}` }]
      await step()
      const link = (await events()).find(({ type }) => type === 'session/link')
      expect(leftIn([sent(), await events(link.data.session)])).toEqual([])
    })
  },
)

it('names a session that has no id by its opening as the filters leave it', async () => {
  const { ctx, agent, calls } = await gatewayRig()
  const find = (text) => [...text.matchAll(/\d{4}/g)].map(({ index }) => [index, index + 4])
  await ctx.plugin(
    definePlugin({
      name: 'Pins',
      options: z.strictObject({}),
      start: (scope) => scope.add('filter', { name: 'pins', find }),
    }),
  )
  for (const pin of [4821, 9035]) await agent('openai-chat', false, { defaultHeaders: {} }).say(`It is ${pin}.`).step()
  expect(calls.map(({ session }) => session)).toEqual([expect.stringMatching(/^chat-/), calls[0].session])
})
