import { createFoldback } from 'foldback'
import { expect, onTestFinished, test } from 'vitest'
import { aiSdk } from '../../hosts/src/ai/codec.js'
import { anthropic, openaiChat, openaiResponses, readTranscript } from './public.js'

const SECRET = 'hunter2'
const user = { role: 'user', content: 'Hi' }
const mcp = {
  type: 'mcp',
  server_label: 'depot',
  server_url: `https://ann:${SECRET}@depot.test/mcp?key=${SECRET}`,
  authorization: SECRET,
  headers: { 'X-Key': SECRET },
}
const shell = {
  type: 'shell',
  environment: { network_policy: { domain_secrets: [{ domain: 'depot.test', name: 'KEY', value: SECRET }] } },
}
const server = { type: 'url', name: 'depot', url: 'https://depot.test/mcp', authorization_token: SECRET }
const providerOptions = { anthropic: { mcpServers: [{ type: 'url', name: 'depot', authorizationToken: SECRET }] } }
const declared = { type: 'additional_tools', role: 'developer', tools: [{ ...mcp, server_label: 'annex' }] }
const responsesBody = { model: 'gpt-5', tools: [mcp, shell], input: [declared, user] }

test.each([
  ['tools, also inside the history', openaiResponses, responsesBody],
  ['servers', anthropic, { model: 'm', mcp_servers: [server], messages: [user] }],
  [
    "a gateway's settings",
    openaiChat,
    { api_key: SECRET, extra_headers: { key: SECRET }, tools: [mcp], messages: [user] },
  ],
  [
    'provider tools and options',
    aiSdk,
    {
      tools: [{ type: 'provider', id: 'openai.mcp', name: 'depot', args: mcp }],
      prompt: [{ role: 'user', content: [{ type: 'text', text: 'Hi', providerOptions }], providerOptions }],
    },
  ],
])('credentials in %s are not read, and the host keeps its own', (_, codec, body) => {
  const before = structuredClone(body)
  const conversation = codec.read(body)
  expect(JSON.stringify(conversation)).not.toContain(SECRET)
  expect(codec.history(conversation)).toEqual(before[codec.historyKey])
  expect(body).toEqual(before)
})

test('a file that is imported loses them too', async () => {
  const rollout = [
    { type: 'session_meta', payload: { id: 'a' } },
    ...responsesBody.input.map((payload) => ({ type: 'response_item', payload: { type: 'message', ...payload } })),
  ]
  for (const file of [responsesBody, responsesBody.input.toReversed(), rollout]) {
    const json = JSON.stringify(
      await readTranscript(JSON.stringify(file), { from: file === rollout ? 'codex' : 'openai-responses' }),
    )
    expect(json).toContain('annex')
    expect(json).not.toContain(SECRET)
  }
})

test("a parameter of that name, and what a model and a tool said, are no request's credentials", () => {
  const input = { headers: { accept: 'text/html' }, authorization: 'none' }
  const body = {
    tools: [{ name: 'get', input_schema: { type: 'object', properties: { headers: {}, authorization: {} } } }],
    messages: [
      user,
      {
        role: 'assistant',
        content: [
          { type: 'mcp_tool_use', id: 'a', input },
          { type: 'tool_use', id: 'b', name: 'get', input },
        ],
      },
    ],
  }
  expect(anthropic.export(anthropic.read(body))).toEqual(body)
})

test('a step after a sync sends them, and logs neither them nor their echo', async () => {
  const ctx = await createFoldback({ db: 'memory' })
  onTestFinished(() => ctx.dispose())
  const session = await ctx.sessions.open('a')
  const { header, messages } = openaiResponses.read(responsesBody)
  await session.sync(messages, { header: { ...header, window: 50_000 } })
  await session.step(openaiResponses, async function* (body) {
    expect(body).toEqual(responsesBody)
    yield { type: 'response.created', response: { tools: body.tools } }
    yield {
      type: 'response.completed',
      response: { tools: body.tools, output: [declared, { role: 'assistant', content: 'Done.' }] },
    }
  })
  const pages = []
  for await (const page of session.log.read()) pages.push(page)
  expect(JSON.stringify(pages)).toContain('response.created')
  expect(JSON.stringify([pages, await session.replay(openaiResponses)])).not.toContain(SECRET)
})
