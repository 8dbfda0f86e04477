// Rounds of retrieval in a turn in which Anthropic runs tools of its own.
import Anthropic from '@anthropic-ai/sdk'
import { describe, expect, it } from 'vitest'
import { event, opens, rawRig } from '../support/gateway-raw-rig.js'

const text = (text) => ({ type: 'text', text })
const RUN = { type: 'server_tool_use', id: 'srvtoolu_1', name: 'code_execution', input: {} }
const RAN = { type: 'code_execution_tool_result', tool_use_id: RUN.id, content: { type: 'code_execution_result' } }
const LOOK = { type: 'tool_use', id: 'toolu_1', name: 'retrieve_context', input: { pattern: 'a' } }
const container = { id: 'container_1', expires_at: '2030-01-01T00:00:00Z' }

describe.each([true, false])('streamed: %s', (stream) => {
  function answer(response, { content, ...end }) {
    const usage = { input_tokens: 10, output_tokens: 2 }
    const message = { id: 'msg_1', type: 'message', role: 'assistant', model: 'claude-opus-5-5', usage }
    if (!stream)
      return response.setHeader('content-type', 'application/json').end(JSON.stringify({ ...message, content, ...end }))
    opens(response)
    const blocks = content.flatMap((content_block, index) => [
      { type: 'content_block_start', index, content_block },
      { type: 'content_block_stop', index },
    ])
    const start = { type: 'message_start', message: { ...message, content: [], container: null } }
    response.end(
      [start, ...blocks, { type: 'message_delta', delta: end, usage }, { type: 'message_stop' }].map(event).join(''),
    )
  }

  async function rig(...script) {
    const { origin, send, seen } = await rawRig((response) => answer(response, script.shift()))
    const client = new Anthropic({ baseURL: origin, apiKey: 'dummy', maxRetries: 0, fetch: send })
    const messages = [{ role: 'user', content: 'Go.' }]
    async function step(more = {}) {
      const body = { model: 'claude-opus-5-5', max_tokens: 500, messages, ...more }
      const reply = await (stream ? client.messages.stream(body).finalMessage() : client.messages.create(body))
      messages.push({ role: 'assistant', content: reply.content })
      return reply
    }
    return { step, messages, bodies: () => seen.map(({ bytes }) => JSON.parse(bytes)) }
  }

  it.each([
    [undefined, container.id],
    [{ skills: [] }, { skills: [], id: container.id }],
  ])('later rounds go on in the container, and the client learns of it: %j', async (given, sent) => {
    const { step, bodies } = await rig(
      { content: [RUN, LOOK], stop_reason: 'tool_use', container },
      { content: [RAN, { ...LOOK, id: 'toolu_2' }], stop_reason: 'tool_use', container: null },
      { content: [text('Done.')], stop_reason: 'end_turn', container: null },
    )
    expect(await step({ container: given })).toMatchObject({ container, content: [RUN, RAN, text('Done.')] })
    expect(bodies().map((body) => body.container)).toEqual([given, sent, sent])
  })

  it('a turn that pauses after a round goes on from where it paused', async () => {
    const { step, messages, bodies } = await rig(
      { content: [text('Looking.'), LOOK], stop_reason: 'tool_use' },
      { content: [text('Running.'), RUN], stop_reason: 'pause_turn' },
      { content: [RAN, text('Done.')], stop_reason: 'end_turn' },
      { content: [text('Welcome.')], stop_reason: 'end_turn' },
    )
    expect((await step()).stop_reason).toBe('pause_turn')
    await step()
    messages.push({ role: 'user', content: 'Thanks.' })
    await step()
    const [, second, third, fourth] = bodies().map((body) => body.messages)
    expect(third).toEqual([...second, { role: 'assistant', content: [text('Running.'), RUN] }])
    expect(fourth).toEqual([...third, ...messages.slice(-3, -1)])
  })
})
