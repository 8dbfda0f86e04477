import { describe, expect, it } from 'vitest'
import { assistantMessage, type Llm, type LlmRequest, userMessage } from '#core'
import { openaiChat } from '#formats'
import { prose } from '../packages/core/src/conformance/history.js'
import { CHAT, relayBody } from '../packages/hosts/src/endpoints.js'
import { hostRig } from './support/host-rig.js'

const completion = { choices: [{ message: { role: 'assistant', content: 'Done.' }, finish_reason: 'stop' }] }

function recording(): Llm & { requests: LlmRequest[] } {
  const requests: LlmRequest[] = []
  const complete = async (request: LlmRequest) => {
    requests.push(request)
    return assistantMessage('What the step’s own model wrote.')
  }
  return { requests, complete }
}

/** A history whose items have a field that the log does not compare, with a value for each call. */
const turns = (count: number, trace: string) =>
  Array.from({ length: count }, (_, turn) => [
    { role: 'user', content: `Part ${turn}?`, cache_control: { type: trace } },
    { role: 'assistant', content: prose(400) },
  ]).flat()

describe('a step with a model of its own', () => {
  it('summarizes with it, and leaves the next step to the context', async () => {
    const { ctx } = await hostRig()
    const llm = recording()
    const bodies: string[] = []
    for (const [id, options] of [
      ['a', { llm }],
      ['b', {}],
    ] as const) {
      const session = await ctx.sessions.open(id, { model: 'gpt-4o', window: 4000 })
      await session.append([...openaiChat.read({ messages: turns(12, 'x') }).messages, userMessage('Go on.')])
      bodies.push(JSON.stringify((await session.prepare(openaiChat, options)).body))
    }
    expect(bodies.map((body) => body.includes('own model wrote'))).toEqual([true, false])
  })

  it('is asked with the very items that the host sent', async () => {
    const { ctx } = await hostRig()
    const llm = recording()
    const call = async (messages: object[]) => {
      const body = { model: 'gpt-4o', messages: [{ role: 'system', content: 'Be brief.' }, ...messages] }
      const { relay } = relayBody(ctx, { session: 'a', window: 4000 }, { endpoint: CHAT, body, addsTools: false, llm })
      await relay.whole(
        async () => completion,
        (response) => response,
      )
      return body.messages
    }
    await call(turns(2, 'first').slice(0, -1))
    const sent = await call([...turns(12, 'second'), { role: 'user', content: 'Go on.' }])
    const asked = openaiChat.history(llm.requests[0] as LlmRequest).slice(0, -1)
    expect(asked.length).toBeGreaterThan(4)
    expect(asked).toEqual(sent.slice(0, asked.length))
  })
})
