// Responses as servers really send them, and clients and callbacks that misbehave.
import { once } from 'node:events'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { describe, expect, it, vi } from 'vitest'
import { answers, bodyFor, event, eventsOf, opens, rawRig, SAID } from '../support/gateway-raw-rig.js'
import { Agent, FORMATS, gatewayRig, isSummary, PATHS } from '../support/gateway-rig.js'
import { hi, long } from '../support/host-rig.js'
import { APIS } from '../support/model-server-apis.js'

const CHAT = PATHS['openai-chat']
const streaming = (format) => bodyFor(format, hi, { stream: true })
const OURS = { id: 'ours', name: 'retrieve_context', json: '{"pattern":"a"}' }

describe.each(FORMATS)('%s', (format) => {
  it('reads CRLF, a retry, bytes one by one, and a last event with no blank line', async () => {
    const said = APIS[format].chunks({ ...SAID, text: 'Grüße 🦓' }, {})
    const text = `retry: 5\n\n${said.map(event).join('')}`
    const bytes = [...Buffer.from(text.trimEnd().replaceAll('\n', '\r\n'))].map((byte) => Uint8Array.of(byte))
    const onCall = vi.fn()
    const { post } = await rawRig(opens, { onCall, fetch: async () => new Response(ReadableStream.from(bytes)) })
    expect(await (await post(PATHS[format], streaming(format))).text()).toBe(text)
    expect(onCall.mock.calls[0][0]).toHaveProperty('spared')
  })

  it.each([
    [204, {}, ''],
    [200, { 'content-type': 'text/html' }, '<p>Sign in</p>'],
  ])('passes on a %i that is no stream', async (status, headers, text) => {
    const { post } = await rawRig((response) => response.writeHead(status, headers).end(text))
    const response = await post(PATHS[format], streaming(format))
    expect([response.status, await response.text()]).toEqual([status, text])
  })

  it('ends a reply well if the connection breaks after its last event', async () => {
    const { seen, post } = await rawRig(opens, { onCall: () => seen[0].response.destroy() })
    const response = await post(PATHS[format], streaming(format))
    const text = eventsOf(format).join('') + (format === 'openai-chat' ? 'data: [DONE]\n\n' : '')
    seen[0].response.write(text)
    expect(await response.text()).toBe(text)
  })
})

describe('our call beside one of the client, in Chat', () => {
  const call = (name) => ({ type: 'function', function: { name, arguments: '{"path":"a"}' } })
  const late = (index, id, name) => [
    { index, id, type: 'function', function: { arguments: '{"path"' } },
    { index, function: { name, arguments: ':"a"}' } },
  ]
  it.each([
    [
      'with no index',
      [
        { id: 'a', ...call(OURS.name) },
        { id: 'b', ...call('read') },
      ],
    ],
    [
      'with neither index nor id',
      [
        { id: '', ...call(OURS.name) },
        { id: '', ...call('read') },
      ],
    ],
    ['with a name in a later piece', [...late(0, 'a', OURS.name), ...late(1, 'b', 'read')]],
    ['with an id in a later piece', [{ index: 0, ...call(OURS.name) }, { index: 0, id: 'a' }, ...late(1, 'b', 'read')]],
  ])("%s, after Azure's first chunk and with usage on all", async (_, pieces) => {
    const usage = { prompt_tokens: 9, completion_tokens: 1 }
    const chunk = (delta, finish_reason = null) => ({ id: 'c', usage, choices: [{ index: 0, delta, finish_reason }] })
    const deltas = [{ role: 'assistant' }, ...pieces.map((piece) => ({ tool_calls: [piece] }))]
    const chunks = [{ id: '', choices: [] }, ...deltas.map((delta) => chunk(delta)), chunk({}, 'tool_calls')]
    const { origin, send } = await rawRig((response) => response.end(chunks.map(event).join('')))
    const { raw } = await new Agent({ baseURL: origin, apiKey: 'dummy', fetch: send }, 'openai-chat', true)
      .say('Go.')
      .step()
    expect(raw.choices[0].message.tool_calls).toMatchObject([call('read')])
  })
})

it('leaves an item that only the client can answer to it, and the call of ours beside it waits', async () => {
  const whole = APIS['openai-responses'].whole({ ...SAID, calls: [OURS] })
  whole.output.push({ type: 'mcp_approval_request', id: 'm', name: 'pay', arguments: '{}', server_label: 's' })
  const { seen, post } = await rawRig((response) => response.end(JSON.stringify(whole)))
  const { output } = await (await post(PATHS['openai-responses'], bodyFor('openai-responses'))).json()
  expect([seen.length, output.map(({ type }) => type)]).toEqual([1, ['message', 'mcp_approval_request']])
})

it("keeps every digit of a long integer in the client's call, when ours is taken out", async () => {
  const whole = APIS.anthropic.whole({ ...SAID, calls: [OURS, { id: 'b', name: 'read', json: '{"row":777}' }] })
  const { post } = await rawRig((response) =>
    response.end(JSON.stringify(whole).replace('777', '12345678901234567891')),
  )
  expect(await (await post(PATHS.anthropic, bodyFor('anthropic'))).text()).toContain('{"row":12345678901234567891}')
})

it('keeps a client waiting through the pass that follows a refusal', async () => {
  let isOpen = false
  const { server, fetch } = await gatewayRig(
    {
      window: 6000,
      reply: (request) => (isSummary(request) ? vi.waitUntil(() => isOpen, 30_000).then(() => 'Notes.') : 'Done.'),
    },
    { keepAliveMs: 500 },
  )
  const body = JSON.stringify(bodyFor('anthropic', long, { stream: true }))
  const response = await fetch(server.url + PATHS.anthropic, { method: 'POST', body })
  isOpen = true
  expect(await response.text()).toMatch(/^event: ping.*message_stop/s)
  expect(server.requests[0].refusal).toBeDefined()
})

it('ends the call of a client that never reads, once it aborts', async () => {
  const said = APIS['openai-chat'].chunks({ ...SAID, text: 'word '.repeat(60_000) }, {})
  const { ctx, post } = await rawRig((response) => response.end(said.map(event).join('')), { tenant: 't' })
  const abort = new AbortController()
  const response = await post(CHAT, streaming('openai-chat'), { signal: abort.signal, headers: { 'session-id': 'a' } })
  const session = await ctx.forTenant('t').sessions.get('a')
  const { head } = await session.refresh()
  await response.body.getReader().read()
  await new Promise((resolve) => setTimeout(resolve, 200))
  abort.abort()
  // What was said before the cut is logged last of all.
  await expect.poll(async () => (await session.refresh()).head, { timeout: 3000 }).toBeGreaterThan(head)
})

it('cancels a stream that it only passes on, however long after', async () => {
  const { seen, post } = await rawRig(opens)
  const abort = new AbortController()
  const { body } = await post('/v1/other', {}, { signal: abort.signal })
  await new Promise((resolve) => setTimeout(resolve))
  setFlagsFromString('--expose-gc')
  runInNewContext('gc')()
  abort.abort()
  await once(seen[0].response, 'close')
  await expect(body.getReader().read()).rejects.toThrow()
})

it.each([
  ['cannot reach its service', () => Promise.reject(new TypeError('fetch failed', { cause: {} })), 500],
  ['gives no name', () => '', 400],
  ['gives a name with a control character', () => 'a\u001fb', 400],
])('sends nothing if the function for tenants %s', async (_, tenant, status) => {
  const { seen, post } = await rawRig(answers('openai-chat'), { tenant })
  expect([(await post(CHAT, bodyFor('openai-chat'))).status, seen]).toEqual([status, []])
})

it('outlasts an onCall that rejects', async () => {
  const { ctx, post } = await rawRig(answers('openai-chat'), { onCall: () => Promise.reject(new Error('no')) })
  const warn = vi.spyOn(ctx.logger, 'warn')
  expect((await post(CHAT, bodyFor('openai-chat'))).status).toBe(200)
  expect(warn).toHaveBeenCalledWith(expect.anything(), 'onCall failed')
})

it('finishes a reply whose context is disposed of under it', async () => {
  const { ctx, seen, post } = await rawRig(opens)
  const response = await post(PATHS.anthropic, streaming('anthropic'))
  await ctx.dispose()
  seen[0].response.end(eventsOf('anthropic').join(''))
  expect(await response.text()).toBe(eventsOf('anthropic').join(''))
})

it.each([true, false])('leaves our tool out of the tools that a response repeats, streamed: %s', async (stream) => {
  const format = 'openai-responses'
  const { post } = await rawRig((response, { bytes }) => {
    const { tools } = JSON.parse(bytes)
    const repeating = (chunk) => (chunk.response ? { ...chunk, response: { ...chunk.response, tools } } : chunk)
    const events = APIS[format].chunks(SAID, {}).map(repeating).map(event)
    response.end(stream ? events.join('') : JSON.stringify({ ...APIS[format].whole(SAID), tools }))
  })
  const tools = [{ type: 'function', name: 'read', parameters: { type: 'object' } }]
  const text = await (await post(PATHS[format], bodyFor(format, hi, { stream, tools }))).text()
  expect(text).toContain(`"tools":${JSON.stringify(tools)}`)
  expect(text).not.toContain('retrieve_context')
})
