// Clients that leave a part of their history with OpenAI, and name it by its ids.
import { createOpenAI } from '@ai-sdk/openai'
import { generateText, jsonSchema, stepCountIs, streamText, tool } from 'ai'
import { gateway } from 'foldback/gateway'
import OpenAI from 'openai'
import { describe, expect, it } from 'vitest'
import { prose } from '../../packages/core/src/conformance/history.js'
import { expectEachToExtend, gatewayRig, historyOf, isSummary, READ, scripted } from '../support/gateway-rig.js'
import { LOOK_UP } from '../support/host-rig.js'

/** The SDK refers to a custom tool's call too. This is what the provider would find under its id. */
const CUSTOM = { type: 'custom_tool_call', id: 'fc_call_2_0', call_id: 'call_2_0', name: 'sql', input: 'select 1' }

const STORED = [LOOK_UP, READ].map(([name], at) => ({
  type: 'function_call',
  call_id: `call_0_${at}`,
  name,
  arguments: '{}',
}))

describe.each([true, false])("the AI SDK's item references, streamed: %s", (stream) => {
  /** A chat at the SDK's defaults. Each turn runs its tool loop to the end. */
  function chatWith({ baseURL, apiKey, fetch, defaultHeaders: headers }) {
    const openai = createOpenAI({ baseURL, apiKey, fetch, headers })
    const tools = {
      read: tool({ inputSchema: jsonSchema({ type: 'object' }), execute: async () => 'ok' }),
      sql: openai.tools.customTool({ name: 'sql', execute: async () => 'one row' }),
    }
    const messages = []
    return async (content) => {
      messages.push({ role: 'user', content })
      const settings = { model: openai('gpt-5'), messages, tools, stopWhen: stepCountIs(9), maxRetries: 0 }
      const result = await (stream ? streamText : generateText)(settings)
      messages.push(...(await result.response).messages)
      return result.text
    }
  }

  it('stand for the replies in the log, and go out as they came', async () => {
    const { server, connection, count } = await gatewayRig(
      {
        checked: (body) => ({ ...body, input: body.input.map((item) => (item.id === CUSTOM.id ? CUSTOM : item)) }),
        ...scripted(
          { thinking: 'Greet.', text: 'Hello.' },
          { thinking: 'Read.', text: 'Reading.', calls: [READ] },
          { thinking: 'Ask.', calls: [[CUSTOM.name, CUSTOM.input]] },
          { thinking: 'So.', text: 'Read it.' },
        ),
      },
      { retrieval: false },
    )
    const say = chatWith(connection)
    for (const text of ['Hi.', 'Go.', 'Thanks.']) await say(text)
    expect(server.refusals).toEqual([])
    expect(historyOf(server.requests.at(-1)).filter(({ type }) => type === 'item_reference')).toHaveLength(8)
    expect([await count('surface/revert'), await count('assistant/message')]).toEqual([0, 5])
  })

  it('keep a round of retrieval in later requests', async () => {
    const { server, connection, count } = await gatewayRig(
      scripted(
        { thinking: 'Look back.', text: 'Looking.', calls: [LOOK_UP] },
        { thinking: 'So.', text: 'Found it.' },
        { thinking: 'Again.', calls: [LOOK_UP] },
        { calls: [LOOK_UP, READ] },
      ),
    )
    const say = chatWith(connection)
    for (const text of ['Go.', 'More.', 'Thanks.']) await say(text)
    expect(server.refusals).toEqual([])
    expectEachToExtend(server.requests)
    expect(await count('surface/revert')).toBe(0)
  })

  it('count for their text, which is compacted and can be retrieved', async () => {
    const { server, connection, count } = await gatewayRig(
      {
        reply({ lastText }, turn) {
          if (isSummary({ lastText })) return 'Chapters were written.'
          if (lastText === 'Recall.') return { calls: [['retrieve_context', { pattern: 'zebr.' }]] }
          const said = [prose(400, `a${turn}`), turn === 1 ? 'the zebra sleeps' : '', prose(400, `b${turn}`)]
          return { thinking: 'Write.', text: said.join('\n') }
        },
      },
      { window: 6000 },
    )
    const say = chatWith(connection)
    for (let turn = 0; turn < 12; turn++) await say(`Chapter ${turn}.`)
    expect(await count('compaction/end')).toBeGreaterThan(0)
    expect(server.requests.find(isSummary).body).not.toHaveProperty('store')
    await say('Recall.')
    expect(server.refusals).toEqual([])
    expect(JSON.stringify(historyOf(server.requests.at(-1)).at(-1))).toContain('the zebra sleeps')
  })
})

it.each([true, false])(
  'answers our call for a client that goes on with previous_response_id, streamed: %s',
  async (stream) => {
    const { ctx, server, connection } = await gatewayRig({
      ...scripted({ calls: [LOOK_UP, READ] }, 'Read it.'),
      // The provider puts the calls of the stored response in front, and wants a result for each.
      checked: (body) => ({ ...body, input: [...(body.previous_response_id ? STORED : []), ...body.input] }),
    })
    const create = (fetch, more) => {
      const { responses } = new OpenAI({ ...connection, fetch, defaultHeaders: {} })
      const body = {
        model: 'gpt-5',
        tools: [{ type: 'function', name: 'read', parameters: { type: 'object' } }],
        ...more,
      }
      return stream ? responses.stream(body).finalResponse() : responses.create(body)
    }
    const first = await create(connection.fetch, { input: [{ role: 'user', content: 'Go.' }] })
    expect(first.output).toMatchObject([{ name: 'read' }])

    const input = [{ type: 'function_call_output', call_id: first.output[0].call_id, output: 'ok' }]
    const next = { previous_response_id: first.id, input }
    await expect(create(gateway(ctx, { tenant: 'another' }), next)).rejects.toThrow(/no output found for call call_0_0/)
    expect((await create(gateway(ctx, { tenant: 't' }), next)).output).toMatchObject([
      { content: [{ text: 'Read it.' }] },
    ])
    expect(historyOf(server.requests.at(-1))).toMatchObject([
      {
        call_id: 'call_0_0',
        output: expect.arrayContaining([expect.objectContaining({ text: expect.stringContaining('No match') })]),
      },
      ...input,
    ])
  },
)
