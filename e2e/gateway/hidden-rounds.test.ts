// Rounds of retrieval, where they meet the rest of what clients do.
import { createAnthropic } from '@ai-sdk/anthropic'
import { createOpenAI } from '@ai-sdk/openai'
import { ChatOpenAI } from '@langchain/openai'
import { streamText } from 'ai'
import { savingsOf } from 'foldback/gateway'
import { describe, expect, it } from 'vitest'
import {
  EVERY_WAY,
  expectEachToExtend,
  FORMATS,
  gatewayRig,
  historyOf,
  READ,
  scripted,
} from '../support/gateway-rig.js'
import { declaredIn, LOOK_UP, long } from '../support/host-rig.js'

const LOOKING = { thinking: 'Look back.', text: 'Looking.', calls: [LOOK_UP] }
const schema = { type: 'object' }
const STRUCTURED = {
  anthropic: { output_config: { format: { type: 'json_schema', schema } } },
  'openai-chat': { response_format: { type: 'json_schema', json_schema: { name: 'a', schema } } },
  'openai-responses': { text: { format: { type: 'json_schema', name: 'a', schema } } },
}

describe.each(FORMATS)('%s', (format) => {
  it.each([1, 2])('keeps the rounds when a side request comes during request %i', async (during) => {
    const script = ['Hello.', LOOKING, { thinking: 'So.', text: 'Found it.', calls: [READ] }]
    const main = []
    const { server, agent } = await gatewayRig({
      async reply(request) {
        if (request.lastText === 'By the way?') return 'Aside.'
        const turn = main.push(request) - 1
        if (turn === during)
          await Object.assign(agent(format), { history: client.history.slice(0, -1) })
            .say('By the way?')
            .step()
        return script[turn] ?? 'Done.'
      },
    })
    const client = agent(format, true)
    for (const text of ['Hi.', 'Go.', 'Go on.']) await client.say(text).step()
    expect(server.refusals).toEqual([])
    expectEachToExtend(main)
  })

  it('gives a client that demands a call one of its own tools in the end', async () => {
    const { agent } = await gatewayRig({
      reply: (request) => ({ calls: [declaredIn(request).includes('retrieve_context') ? LOOK_UP : READ] }),
    })
    const tool_choice = format === 'anthropic' ? { type: 'any' } : 'required'
    expect((await agent(format).say('Go.').step('ok', { tool_choice })).calls).toMatchObject([{ name: 'read' }])
  })

  it('gives only the last round as structured output', async () => {
    const { server, agent, count } = await gatewayRig(
      scripted({ text: '{"a":"wait"}', calls: [LOOK_UP] }, { text: '{"a":1}', calls: [LOOK_UP, READ] }),
    )
    const client = agent(format).say('Go.')
    expect((await client.step('ok', STRUCTURED[format])).text).toBe('{"a":1}')
    await client.step('ok', STRUCTURED[format])
    expectEachToExtend(server.requests)
    expect(await count('surface/revert')).toBe(0)
  })

  it('streams structured output with our tool only where each round has a message of its own', async () => {
    const { server, agent } = await gatewayRig(scripted('{"a":1}'))
    await agent(format, true).say('Go.').step('ok', STRUCTURED[format])
    expect(declaredIn(server.requests[0]).includes('retrieve_context')).toBe(format === 'openai-responses')
  })

  it('names our tool in a checkpoint only while the request offers it', async () => {
    const { server, agent } = await gatewayRig({ reply: () => '{"a":1}' }, { window: 4000, summarizer: 'installed' })
    const client = Object.assign(agent(format, true), { history: [...long] })
    for (const more of [{}, STRUCTURED[format], {}]) await client.say('Go.').step('ok', more)
    const names = (part) => JSON.stringify(part).includes('retrieve_context')
    const offers = [true, format === 'openai-responses', true]
    expect(server.requests.map((request) => names(declaredIn(request)))).toEqual(offers)
    expect(server.requests.map((request) => names(historyOf(request)))).toEqual(offers)
  })
})

it.each(EVERY_WAY)('$format ends with the id of the last round, streamed: $stream', async ({ format, stream }) => {
  const { agent } = await gatewayRig(scripted(LOOKING))
  const { raw } = await agent(format, stream).say('Go.').step()
  // Only in Responses can a client go on from an id. The other streams have but one.
  expect(raw.id.at(-1)).toBe(stream && format !== 'openai-responses' ? '0' : '1')
})

it("keeps the client's cache mark on a reply whose blocks are not the log's", async () => {
  const { server, agent } = await gatewayRig(scripted(LOOKING, { thinking: 'So.', calls: [LOOK_UP, READ, LOOK_UP] }))
  const client = agent('anthropic').say('Go.')
  await client.step()
  const marked = () =>
    historyOf(server.requests.at(-1)).flatMap(({ content }) => [content].flat().filter((block) => block.cache_control))
  const call = client.history[1].content.at(-1)
  call.cache_control = { type: 'ephemeral' }
  await client.step()
  expect(marked()).toMatchObject([{ type: 'tool_use' }])
  delete call.cache_control
  await client.say('More.').step()
  expect([marked(), server.refusals]).toEqual([[], []])
})

it('counts the answer, and not our call, as what the client would have got anyway', async () => {
  const { agent, calls } = await gatewayRig(scripted(LOOKING, 'A long answer. '.repeat(200)))
  await agent('openai-chat').say('Go.').step()
  const [first, last] = calls
  const input = savingsOf([{ ...first, usage: { ...first.usage, output: 0 } }]).cost.without
  expect(savingsOf(calls).cost.without).toBe(input + 5 * last.usage.output)
})

describe("other libraries' parsers take the rounds as one stream", () => {
  const settings = ({ baseURL, apiKey, fetch }) => ({ baseURL, apiKey, fetch })
  const ofAiSdk = (model) => async (connection) => {
    const providerOptions = { openai: { store: false } }
    const result = streamText({
      model: model(settings(connection)),
      prompt: 'Go.',
      providerOptions,
      maxOutputTokens: 500,
    })
    return [await result.text, await result.toolCalls]
  }
  const ofLangChain = (useResponsesApi) => async (connection) => {
    const model = new ChatOpenAI({
      model: 'gpt-5',
      apiKey: 'dummy',
      useResponsesApi,
      configuration: settings(connection),
    })
    const chunks = []
    for await (const chunk of await model.stream('Go.')) chunks.push(chunk)
    const whole = chunks.reduce((all, chunk) => all.concat(chunk))
    return [whole.text, whole.tool_calls]
  }
  it.each([
    ['the AI SDK, Messages', ofAiSdk((given) => createAnthropic(given)('claude-opus-5-5'))],
    ['the AI SDK, Chat', ofAiSdk((given) => createOpenAI(given).chat('gpt-5'))],
    ['the AI SDK, Responses', ofAiSdk((given) => createOpenAI(given).responses('gpt-5'))],
    ['LangChain, Chat', ofLangChain(false)],
    ['LangChain, Responses', ofLangChain(true)],
  ])('%s', async (_, ask) => {
    const { connection } = await gatewayRig(scripted(LOOKING, { thinking: 'So.', text: 'Found it.' }))
    expect(await ask(connection)).toEqual([expect.stringMatching(/^Looking\.\s*Found it\.$/), []])
  })
})
