import { createHash } from 'node:crypto'
import { AnthropicBedrock } from '@anthropic-ai/bedrock-sdk'
import { AnthropicVertex } from '@anthropic-ai/vertex-sdk'
import { ChatAnthropic } from '@langchain/anthropic'
import { withFoldback } from 'foldback/hosts/anthropic'
import { foldbackMiddleware } from 'foldback/hosts/langchain'
import { createAgent } from 'langchain'
import { expect, it } from 'vitest'
import { hostRig, LOOK_UP, long } from '../support/host-rig.js'

const model = 'claude-sonnet-5'
const PLATFORMS = {
  Bedrock: (settings) =>
    new AnthropicBedrock({
      ...settings,
      awsRegion: 'us-east-1',
      awsAccessKey: 'test',
      awsSecretKey: 'test',
      apiKey: null,
    }),
  Vertex: (settings) => {
    const authClient = { getRequestHeaders: async () => new Headers({ authorization: 'Bearer test' }) }
    return new AnthropicVertex({ ...settings, region: 'us-east5', projectId: 'p', authClient })
  },
}

/** Sends a request that is too long. A `fetch` notes each as the platform would get it, and hands it to our server. */
async function overflowOn(platform, stream) {
  const { ctx, server, stored } = await hostRig({ window: 4000 })
  const sent = []
  const platformFetch = (url, { body, headers, signal }) => {
    sent.push({ path: new URL(url).pathname, headers: new Headers(headers), body })
    const { anthropic_version: _, ...fields } = JSON.parse(body)
    return fetch(`${server.url}/messages`, {
      method: 'POST',
      body: JSON.stringify({ ...fields, model, stream }),
      signal,
    })
  }
  const bare = PLATFORMS[platform]({ baseURL: server.url, maxRetries: 0, fetch: platformFetch })
  const { messages } = withFoldback(ctx, { session: 'a', client: bare })
  const body = { model, max_tokens: 200, messages: long }
  const reply = await (stream ? messages.stream(body).finalMessage() : messages.create(body))
  expect([reply.content[0].text, (await stored()).at(-1)]).toEqual(['Done.', 'Done.'])
  expect(server.requests.map(({ refusal }) => refusal !== undefined)).toEqual([true, false])
  return sent
}

it.each([false, true])('Bedrock signs the compacted request (streaming: %s)', async (stream) => {
  for (const { path, headers, body } of await overflowOn('Bedrock', stream)) {
    expect(path).toBe(`/model/${model}/${stream ? 'invoke-with-response-stream' : 'invoke'}`)
    expect(headers.get('x-amz-content-sha256')).toBe(createHash('sha256').update(body).digest('hex'))
  }
})

it.each([false, true])('Vertex gets it at its own address (streaming: %s)', async (stream) => {
  for (const { path, headers } of await overflowOn('Vertex', stream)) {
    expect(path).toContain(`/models/${model}:${stream ? 'streamRawPredict' : 'rawPredict'}`)
    expect(headers.get('authorization')).toBe('Bearer test')
  }
})

it("LangChain's ChatAnthropic retrieves after a pass, with thinking", async () => {
  const call = { thinking: 'Look it up.', calls: [LOOK_UP] }
  const { ctx, server } = await hostRig({ window: 8000, reply: (_, turn) => (turn ? 'Done.' : call) })
  const claude = new ChatAnthropic({
    model,
    apiKey: 'test',
    anthropicApiUrl: server.url,
    maxTokens: 200,
    maxRetries: 0,
  })
  const agent = createAgent({ model: claude, middleware: [foldbackMiddleware(ctx, { session: 'a', window: 8000 })] })
  expect((await agent.invoke({ messages: long })).messages.at(-1).text).toBe('Done.')
  expect(server.refusals).toEqual([])
  expect(JSON.stringify(server.requests[1].body.messages.at(-1))).toContain('reads each file')
})
