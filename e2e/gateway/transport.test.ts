import { once } from 'node:events'
import { gzipSync } from 'node:zlib'
import { definePlugin } from 'foldback'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { z } from 'zod'
import { answers, bodyFor, event, eventsOf, opens, rawRig, SAID } from '../support/gateway-raw-rig.js'
import { FORMATS, gatewayRig, historyOf, isSummary, PATHS } from '../support/gateway-rig.js'
import { hi, LOOK_UP, long } from '../support/host-rig.js'
import { APIS } from '../support/model-server-apis.js'
import { freshDb, noServer, skipIf } from '../support/postgres.js'
import { FaultyNetwork } from '../support/postgres-proxy.js'

describe.each(FORMATS)('%s', (format) => {
  const path = PATHS[format]

  it("sends the client's bytes under the threshold, and gives it the upstream's", async () => {
    const { seen, post } = await rawRig(answers(format), { retrieval: false })
    const text = JSON.stringify(bodyFor(format, hi, { seed: 1 }), null, 3).replace(
      '"seed": 1',
      '"seed": 12345678901234567891',
    )
    const headers = { authorization: 'Bearer dummy', 'x-own': 'kept', 'x-foldback-session': 'a' }
    expect(await (await post(`${path}?beta=true`, text, { headers })).text()).toBe(
      JSON.stringify(APIS[format].whole(SAID), null, 1),
    )
    await post(path, gzipSync(text), { headers: { 'content-encoding': 'gzip' } })
    expect(seen[0]).toMatchObject({
      url: `${path}?beta=true`,
      bytes: Buffer.from(text),
      headers: { authorization: 'Bearer dummy', 'x-own': 'kept' },
    })
    expect(seen[0].headers).not.toHaveProperty('x-foldback-session')
    expect(seen[1]).toMatchObject({ bytes: gzipSync(text), headers: { 'content-encoding': 'gzip' } })
  })

  it('keeps every digit of a long integer in a request that it rewrites', async () => {
    const { seen, post } = await rawRig(answers(format))
    const ids = '"ids":[12345678901234567891,12345678901234567892,"12345678901234567000"]'
    await post(path, JSON.stringify(bodyFor(format, hi, { ids: 0 })).replace('"ids":0', ids))
    expect(seen[0].bytes.toString()).toContain('retrieve_context')
    expect(seen[0].bytes.toString()).toContain(ids)
  })

  it('passes on each event, known or not, before the upstream has written the next', async () => {
    const { seen, post } = await rawRig(opens)
    const response = await post(path, bodyFor(format, hi, { stream: true }))
    expect(response.headers.get('x-turn')).toBe('seven')
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader()
    const events = eventsOf(format).toSpliced(
      1,
      0,
      ': a comment\n\n',
      'event: new\ndata: not JSON\n\n',
      event({ type: 'later' }),
    )
    for (const text of format === 'openai-chat' ? [...events, 'data: [DONE]\n\n'] : events) {
      seen[0].response.write(text)
      expect((await reader.read()).value).toBe(text)
    }
    seen[0].response.end()
    expect((await reader.read()).done).toBe(true)
  })

  it.each(['aborts', 'cancels its stream'])('cancels the upstream call when the client %s', async (how) => {
    const { seen, post } = await rawRig(opens)
    const abort = new AbortController()
    const response = await post(path, bodyFor(format, hi, { stream: true }), { signal: abort.signal })
    const closed = once(seen[0].response, 'close')
    await (how === 'aborts' ? abort.abort() : response.body.cancel())
    await closed
    expect(seen[0].response.writableEnded).toBe(false)
  })

  it("breaks the client's stream off where the upstream's broke", async () => {
    const { seen, post } = await rawRig(opens)
    const response = await post(path, bodyFor(format, hi, { stream: true }))
    seen[0].response.write(eventsOf(format)[0], () => seen[0].response.destroy())
    await expect(response.text()).rejects.toThrow()
  })

  it.each([false, true])('compacts after an overflow, also one inside a stream: %s', async (refusesInStream) => {
    const { server, agent } = await gatewayRig({ window: 4000, refusesInStream }, { summarizer: 'installed' })
    const client = agent(format, true)
    client.history = [...long]
    expect((await client.step()).text).toBe('Done.')
    expect(server.refusals).toHaveLength(1)
  })

  it("gives the upstream's errors unchanged, and ours in the API's shape", async () => {
    const refusal = '{"error": {"message": "slow down"}}'
    const { post, server } = await rawRig((response) => response.writeHead(429, { 'retry-after': '7' }).end(refusal), {
      maxBodyBytes: 2000,
    })
    const refused = await post(path, bodyFor(format, hi, { stream: true }))
    expect([refused.status, refused.headers.get('retry-after'), await refused.text()]).toEqual([429, '7', refusal])

    const large = JSON.stringify(bodyFor(format, long.slice(0, 1), { pad: 'x'.repeat(5000) }))
    for (const response of [
      await post(path, large),
      await post(path, gzipSync(large), { headers: { 'content-encoding': 'gzip' } }),
    ]) {
      expect(response.status).toBe(413)
      const error =
        format === 'anthropic'
          ? { type: 'request_too_large' }
          : { type: 'invalid_request_error', code: 'request_too_large' }
      expect(await response.json()).toMatchObject({
        error: { ...error, message: expect.stringContaining('2000 bytes') },
      })
    }
    server.close().closeAllConnections()
    expect((await post(path, bodyFor(format))).status).toBe(502)
  })

  it('raises an error in the SDK when a later round of a stream is refused', async () => {
    const refusal = { status: 429, body: { error: { type: 'rate_limit_error', message: 'slow down' } } }
    const { agent } = await gatewayRig({
      reply: (_, turn) => (turn === 0 ? { text: 'Hm.', calls: [LOOK_UP] } : refusal),
    })
    await expect(agent(format, true).say('Go.').step()).rejects.toThrow('slow down')
  })

  it('keeps a client waiting through a pass, in a way that its SDK takes', async () => {
    let heard = ''
    const { fetch, agent } = await gatewayRig(
      {
        reply: (request) =>
          isSummary(request)
            ? vi.waitUntil(() => heard.split('\n\n').length > 3, 30_000).then(() => 'Notes.')
            : 'Done.',
      },
      { window: 4000, keepAliveMs: 5 },
    )
    async function listening(...given) {
      const response = await fetch(...given)
      const sink = new WritableStream({
        write(bytes) {
          heard += Buffer.from(bytes)
        },
      })
      response.clone().body.pipeTo(sink)
      return response
    }
    const client = agent(format, true, { fetch: listening })
    client.history = [...long]
    expect((await client.step()).text).toBe('Done.')
    expect(heard).toMatch(format === 'anthropic' ? /^event: ping/ : /^: /)
  })
})

it('keeps the headers from Codex during a pass, and sends it events between rounds', async () => {
  const { ctx, server, fetch } = await gatewayRig(
    {
      reply: (request, turn) =>
        isSummary(request) ? 'Notes.' : turn < 9 && request.lastText === 'Go on.' ? { calls: [LOOK_UP] } : 'Done.',
    },
    { window: 4000, keepAliveMs: 2 },
  )
  const pause = () => new Promise((resolve) => setTimeout(resolve, 20))
  await ctx.plugin(
    definePlugin({ name: 'Slow', options: z.object({}), start: (scope) => scope.on('agent/pre-step', pause) }),
  )
  const body = JSON.stringify(bodyFor('openai-responses', long, { stream: true, store: false }))
  const text = await (
    await fetch(`${server.url}/v1/responses`, { method: 'POST', body, headers: { 'thread-id': 'a' } })
  ).text()
  expect(text).toMatch(/^event: response\.created.*event: response\.in_progress.*event: response\.completed/s)
  const numbers = [...text.matchAll(/"sequence_number":(\d+)/g)].map(([, number]) => Number(number))
  expect(numbers).toEqual(numbers.map((_, at) => at))
})

it.each([
  ['another path', '/v1/messages/count_tokens', bodyFor('anthropic', long)],
  ['a body that is not JSON', '/v1/messages', '{"messages": ['],
  ['a history that is none', '/v1/chat/completions', { model: 'gpt-5', messages: 7 }],
  [
    'a history that the provider holds',
    '/v1/responses',
    bodyFor('openai-responses', long, { previous_response_id: 'r' }),
  ],
])('leaves %s to the upstream', async (_, path, body) => {
  const { ctx, seen, post } = await rawRig((response) => response.writeHead(418).end('teapot'), { window: 4000 })
  const response = await post(path, body)
  expect([response.status, await response.text()]).toEqual([418, 'teapot'])
  expect(seen[0].bytes.toString()).toBe(typeof body === 'string' ? body : JSON.stringify(body))
  expect((await ctx.sessions.page({ everyTenant: true })).sessions).toEqual([])
})

it.each(['messages', 'metadata'])('refuses %s that are nested too deeply, and the session goes on', async (field) => {
  const { seen, post } = await rawRig(answers('openai-chat'))
  const deep = `[{"role":"user","content":"hi","more":${'['.repeat(5000)}${']'.repeat(5000)}}]`
  const response = await post(
    PATHS['openai-chat'],
    JSON.stringify(bodyFor('openai-chat', hi, { [field]: 0 })).replace(':0', `:${deep}`),
  )
  expect([response.status, (await response.json()).error.message]).toEqual([413, expect.stringContaining('nested')])
  expect([(await post(PATHS['openai-chat'], bodyFor('openai-chat'))).status, seen.length]).toEqual([200, 1])
})

it('follows no redirect, lets no path choose the host, and unpacks a response once', async () => {
  const { seen, origin, send } = await rawRig((response, { url }) =>
    url === '/moved'
      ? response.writeHead(307, { location: '/elsewhere' }).end()
      : response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync('models')),
  )
  expect((await send(`${origin}/moved`)).status).toBe(307)
  const response = await send(`${origin}/${origin.slice('http:/'.length)}/models`)
  expect([await response.text(), response.headers.get('content-encoding')]).toEqual(['models', null])
  expect(seen.map(({ url }) => url)).toEqual(['/moved', `${origin.slice('http:'.length)}/models`])
})

it('takes a model that it does not know to have 128,000 tokens', async () => {
  const { ctx, agent } = await gatewayRig()
  await agent('openai-chat').say('Hi.').step('ok', { model: 'our-own' })
  expect((await ctx.forTenant('t').sessions.get('a')).state.header.window).toBe(128_000)
})

describe('while the database is down', () => {
  skipIf(noServer)

  it('a request that fits passes, one that does not is to be retried, and nothing is lost', async () => {
    const network = await FaultyNetwork.before(await freshDb())
    onTestFinished(() => network.close())
    const options = { window: 4000, summarizer: 'installed' }
    const { server, agent, ctx } = await gatewayRig({}, options, { db: { url: network.url, retryMs: 50 } })
    const client = agent('anthropic', true).say('One.')
    await client.step()
    network.down = true
    network.cut()
    for (const text of ['Two.', 'Three.']) expect((await client.say(text).step()).text).toBe('Done.')
    expect(historyOf(server.requests.at(-1))).toHaveLength(5)

    client.history.push(...long)
    const error = await client.step().catch((thrown) => thrown)
    expect(error).toMatchObject({ status: 503, error: { error: { type: 'overloaded_error' } } })
    expect(error.message).not.toContain('127.0.0.1')
    expect(server.requests).toHaveLength(3)

    network.down = false
    await vi.waitFor(() => client.step(), 30_000)
    expect(await (await ctx.forTenant('t').sessions.get('a')).originals()).toHaveLength(client.history.length)
  })

  it('a request whose thinking holds only beside our tool is to be retried', async () => {
    const network = await FaultyNetwork.before(await freshDb())
    onTestFinished(() => network.close())
    const reply = () => ({ thinking: 'Hm.', text: 'Done.' })
    const { agent } = await gatewayRig({ reply }, {}, { db: { url: network.url, retryMs: 50 } })
    const client = agent('anthropic', true).say('One.')
    await client.step()
    network.down = true
    network.cut()
    await expect(client.say('Two.').step()).rejects.toMatchObject({ status: 503 })
    network.down = false
  })
})
