import { gateway } from 'foldback/gateway'
import { describe, expect, it } from 'vitest'
import { prose } from '../../packages/core/src/conformance/history.js'
import {
  Agent,
  EVERY_WAY,
  expectEachToExtend,
  gatewayRig,
  historyOf,
  isSummary,
  READ,
  scripted,
} from '../support/gateway-rig.js'
import { LOOK_UP } from '../support/host-rig.js'

describe.each(EVERY_WAY)('retrieval in $format, streamed: $stream', ({ format, stream }) => {
  it('gives the client one reply, and the model its own rounds back', async () => {
    const { server, agent, count } = await gatewayRig(
      scripted(
        { thinking: 'Look back.', text: 'Looking.', calls: [LOOK_UP] },
        { thinking: 'Once more.', calls: [LOOK_UP, LOOK_UP] },
        { thinking: 'Now read.', text: 'Found it.', calls: [READ] },
      ),
    )
    const client = agent(format, stream).say('Go.')
    const reply = await client.step()
    expect(reply.text).toMatch(/^Looking\.\s*Found it\.$/)
    expect(reply).toMatchObject({ calls: [{ name: 'read' }], stop: 'calls', input: server.requests[2].tokens })
    expect(JSON.stringify(reply.raw)).not.toContain('retrieve_context')

    await client.step()
    await client.say('Thanks.').step()
    expect(server.refusals).toEqual([])
    expect(server.requests).toHaveLength(5)
    expectEachToExtend(server.requests)
    expect(JSON.stringify(server.requests[4].body).match(/Looking\.|Look back\.|Found it\./g)).toHaveLength(3)
    expect(await count('surface/revert')).toBe(0)
    expect(await count('surface/drop-reasoning')).toBe(0)
  })

  it("answers our call beside the client's own, at another worker's next request too", async () => {
    const { ctx, server, connection, agent, count } = await gatewayRig(
      scripted({ thinking: 'Both.', calls: [LOOK_UP, READ, LOOK_UP, READ] }),
    )
    const first = agent(format, stream).say('Go.')
    const reply = await first.step('the text of a.txt')
    expect(reply.calls.map(({ id }) => id)).toEqual(['call_0_1', 'call_0_3'])

    const second = new Agent({ ...connection, fetch: gateway(ctx, { tenant: 't' }) }, format, stream)
    second.history = first.history
    await second.step()
    await first.say('Thanks.').step()
    expect(server.refusals).toEqual([])
    expectEachToExtend(server.requests)
    expect(JSON.stringify(server.requests[1].body).match(/No match|the text of a\.txt/g)).toHaveLength(4)
    expect(await count('surface/revert')).toBe(0)
  })

  it('takes the hidden rounds back with a reply that is asked for again', async () => {
    const { server, agent } = await gatewayRig(
      scripted('Hello.', { text: 'Looking.', calls: [LOOK_UP] }, 'One.', 'Two.'),
    )
    const client = agent(format, stream).say('Hi.')
    await client.step()
    const asked = [...client.say('Go.').history]
    await client.step()
    const answered = client.history
    client.history = asked
    await client.step()
    expect(historyOf(server.requests[3])).toEqual(historyOf(server.requests[1]))

    client.history = answered
    await client.say('The first was better.').step()
    expectEachToExtend([server.requests[2], server.requests[4]])
  })

  it('ends the reply of a model that never stops retrieving', async () => {
    const { server, agent } = await gatewayRig({ reply: () => ({ text: 'Hm.', calls: [LOOK_UP] }) })
    const reply = await agent(format, stream).say('Go.').step()
    expect(reply).toMatchObject({ calls: [], stop: 'end_turn' })
    expect(server.requests.map(({ body }) => /none/.test(JSON.stringify(body.tool_choice)))).toEqual([
      ...Array(8).fill(false),
      true,
    ])
  })

  it('finds a fact of the first steps after three passes, which the caller’s own model summarized', async () => {
    let asksBack = false
    const { server, agent, count, calls } = await gatewayRig(
      {
        window: 9000,
        reply(request) {
          if (isSummary(request)) return 'The agent has read many files, and goes on reading.'
          if (!asksBack) return { thinking: 'Read on.', calls: [READ] }
          const found = /zebra \w+ \w+/.exec(JSON.stringify(historyOf(request).slice(-2)))
          return found ? `It was ${found}.` : { calls: [['retrieve_context', { pattern: 'zebr.' }]] }
        },
      },
      { window: 9000 },
      { pruner: false },
    )
    const client = agent(format, stream).say('Read it all.')
    await client.step(`${prose(300)}\nthe zebra sleeps late\n${prose(300)}`)
    while ((await count('compaction/summary')) < 3) await client.step(prose(700))
    expect(JSON.stringify(server.requests.findLast((each) => !isSummary(each)).body)).not.toContain('zebra')
    asksBack = true
    expect((await client.step()).text).toBe('It was zebra sleeps late.')
    expect(server.refusals).toEqual([])
    expect(await count('surface/revert')).toBe(0)

    const at = server.requests.findIndex(isSummary)
    const [summary, before] = [server.requests[at], server.requests.slice(0, at).at(-1)]
    const shared = historyOf(summary).length - 2
    expect(historyOf(summary).slice(0, shared)).toEqual(historyOf(before).slice(0, shared))
    expect(summary.body.tools).toEqual(before.body.tools)
    expect(summary.headers.authorization ?? summary.headers['x-api-key']).toContain('dummy')
    expect(calls.filter(({ purpose }) => purpose === 'summary').length).toBeGreaterThanOrEqual(3)
  })
})

it('leaves a tool of the same name to the client that declares it', async () => {
  const { agent } = await gatewayRig(scripted({ calls: [LOOK_UP] }))
  const tools = [{ name: 'retrieve_context', input_schema: { type: 'object' } }]
  expect((await agent('anthropic', true).say('Go.').step('ok', { tools })).calls).toMatchObject([
    { name: 'retrieve_context' },
  ])
})

it('drops thinking from before the gateway once the provider refuses it beside our tool', async () => {
  const { server, agent } = await gatewayRig(scripted({ thinking: 'Read.', calls: [READ] }))
  const direct = agent('anthropic', true, { fetch }).say('Go.')
  await direct.step()
  const client = agent('anthropic', true)
  client.history = direct.history
  expect((await client.step()).text).toBe('Done.')
  await client.say('More.').step()
  expect(server.refusals).toHaveLength(1)
})
