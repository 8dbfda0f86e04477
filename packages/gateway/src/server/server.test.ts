import { once } from 'node:events'
import { createServer, type IncomingMessage, request, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { text } from 'node:stream/consumers'
import { gzipSync } from 'node:zlib'
import { pino } from 'pino'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { createFoldback } from '#foldback'
import { gate } from '../../../../e2e/support/workers.js'
import { routeTo, routeToMaker, type ServerOptions, serveGateway } from './index.js'

const CHAT = JSON.stringify({ model: 'gpt-5', stream: true, messages: [{ role: 'user', content: 'a private matter' }] })
const OPERATOR = 'the-operators-own-token'
const SSE = { 'content-type': 'text/event-stream' }
const chunk = (content: string, finish_reason = null) =>
  `data: ${JSON.stringify({ choices: [{ index: 0, delta: { content }, finish_reason }] })}\n\n`
const LAST = `${chunk('two', 'stop')}data: [DONE]\n\n`

type Handler = (incoming: IncomingMessage, outgoing: ServerResponse) => unknown

async function served(handle: Handler = (_, outgoing) => outgoing.end('passed'), options: Partial<ServerOptions> = {}) {
  const got: IncomingMessage[] = []
  const upstream = createServer((incoming, outgoing) => {
    got.push(incoming.resume())
    handle(incoming, outgoing)
  })
  await once(upstream.listen(0, '127.0.0.1'), 'listening')
  const lines: string[] = []
  const ctx = await createFoldback({ db: 'memory', logger: pino({}, { write: (line) => lines.push(line) }) })
  const route = routeTo(`http://127.0.0.1:${(upstream.address() as AddressInfo).port}/prefix`)
  const pages = { token: OPERATOR, answer: () => new Response('the page') }
  const server = await serveGateway(ctx, { host: '127.0.0.1', port: 0, route, pages, ...options })
  onTestFinished(async () => {
    await server.close()
    upstream.close().closeAllConnections()
    await ctx.dispose()
  })
  /** Not `fetch`, which would tidy the target and the headers. */
  async function open(path: string, headers = {}, body?: string): Promise<IncomingMessage> {
    const outgoing = request(server.url, { path, headers, method: body ? 'POST' : 'GET' }).end(body)
    return (await once(outgoing, 'response'))[0]
  }
  async function ask(path: string, headers = {}, body?: string) {
    const response = await open(path, headers, body)
    return [response.statusCode, await text(response)]
  }
  return { server, got, lines, open, ask }
}

describe('the server', () => {
  it('answers for its own health, keeps /foldback/ to itself, and passes every other path', async () => {
    const { ask, got } = await served()
    expect(await ask('/health')).toEqual([200, '{"status":"ok","database":"ok"}'])
    for (const path of ['/foldback/', '/foldback/a', '/token/a/foldback/']) expect((await ask(path))[0]).toBe(401)
    expect((await ask('/foldback'))[0]).toBe(302)
    expect(await ask('/v1/models/a%2Fb?limit=1')).toEqual([200, 'passed'])
    expect(got.map(({ url }) => url)).toEqual(['/prefix/v1/models/a%2Fb?limit=1'])
  })

  it('lets no target choose the upstream, or leave its prefix', async () => {
    const other = await served()
    const { host } = new URL(other.server.url)
    const { ask, got } = await served()
    for (const path of [`//${host}/a`, `/@${host}/a`, '/../a']) await ask(path, { 'x-forwarded-host': host })
    for (const path of [`http://${host}/a`, `/\\${host}/a`, '/%2e%2e/a']) expect((await ask(path))[0]).toBe(400)
    await ask('/a', { host })
    expect(got.map(({ url }) => url)).toEqual(
      [`//${host}/a`, `/@${host}/a`, '/a', '/a'].map((path) => `/prefix${path}`),
    )
    expect(other.got).toEqual([])
  })

  it.each([
    { origin: 'https://page.example' },
    { origin: 'http://localhost:3000' },
    { origin: 'null' },
    { 'sec-fetch-site': 'cross-site' },
    { host: 'rebound.example', origin: 'http://rebound.example', 'sec-fetch-site': 'same-origin' },
    { host: '127.0.0.1.example' },
    { 'sec-fetch-site': 'none', 'sec-fetch-mode': 'navigate' },
  ])('refuses a web page, which sends %j', async (headers) => {
    const { ask, got } = await served()
    expect([(await ask('/v1/chat/completions', headers, CHAT))[0], got]).toEqual([403, []])
  })

  it("refuses a WebSocket with 426, in the API's shape, and ignores an offer of HTTP/2", async () => {
    const { ask } = await served()
    const [status, body] = await ask('/v1/responses', { connection: 'upgrade', upgrade: 'websocket' })
    expect([status, JSON.parse(body).error.code]).toEqual([426, 'no-websocket'])
    expect(await ask('/a', { connection: 'upgrade', upgrade: 'h2c' })).toEqual([200, 'passed'])
  })

  it('needs a token off loopback, takes it in a header or the path, and neither forwards nor logs it', async () => {
    await expect(served(undefined, { host: '0.0.0.0' })).rejects.toThrow(/needs an access token/)
    const { ask, got, lines } = await served(undefined, { token: 'sesame' })
    const refused = [await ask('/a'), await ask('/token/sesam/a'), await ask('/foldback/', { 'x-foldback-token': '' })]
    expect(refused.map(([status]) => status)).toEqual([401, 401, 401])
    expect((await ask('/health', { host: 'worker.example' }))[0]).toBe(200)
    await ask('/token/sesame/a?key=dummy-key', { host: 'worker.example' })
    await ask('/v1/chat/completions', { 'x-foldback-token': 'sesame', authorization: 'Bearer dummy-key' }, CHAT)
    expect(got.map(({ url }) => url)).toEqual(['/prefix/a?key=dummy-key', '/prefix/v1/chat/completions'])
    expect(JSON.stringify(got.map(({ headers }) => headers))).not.toContain('sesame')
    await expect.poll(() => lines.join()).toContain('"path":"/v1/chat/completions","status":200')
    expect(lines.join()).not.toMatch(/sesam|dummy-key|private/)
  })

  it("opens its pages to the operator's token and no other, and neither forwards nor logs it", async () => {
    const { open, ask, got, lines } = await served(undefined, { token: 'sesame' })
    const keys = { authorization: 'Bearer dummy-key', 'x-api-key': 'dummy-key', 'x-foldback-token': 'sesame' }
    const tried = ['/foldback/', '/token/sesame/foldback/', '/foldback/?token=sesame', '/foldback/?token=dummy-key']
    for (const path of tried) expect(await ask(path, keys)).toEqual([401, expect.stringContaining("operator's token")])
    expect((await ask('/v1/models', { 'x-foldback-token': OPERATOR }))[0]).toBe(401)

    // A link in a chat is a request from another site.
    const { statusCode, headers } = await open(`/foldback/?token=${OPERATOR}`, { 'sec-fetch-site': 'cross-site' })
    const [cookie, ...attributes] = headers['set-cookie'][0].split('; ')
    expect([statusCode, headers['cache-control'], headers['referrer-policy']]).toEqual([200, 'no-store', 'no-referrer'])
    expect(attributes).toEqual(['Path=/foldback/', 'HttpOnly', 'SameSite=Lax'])
    expect(await ask('/foldback/v1/chat/completions', { cookie }, CHAT)).toEqual([200, 'the page'])
    expect((await ask('/foldback/', { cookie: `${cookie}x` }))[0]).toBe(401)
    expect(got).toEqual([])
    expect(lines.join()).toContain('"path":"/foldback/","status":401')
    expect(lines.join()).not.toContain(OPERATOR)
  })

  it.each([
    ['short', /16 or more/],
    ['the-token-that-callers-have', /must differ/],
  ])("refuses %s as the operator's token", async (token, message) => {
    const options = { token: 'the-token-that-callers-have', pages: { token, answer: () => new Response() } }
    await expect(served(undefined, options)).rejects.toThrow(message)
  })

  it('unpacks what the upstream packed, and follows no redirect', async () => {
    const { ask, got } = await served(({ url }, outgoing) =>
      url.endsWith('/packed')
        ? outgoing.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync('plain'))
        : outgoing.writeHead(307, { location: '/packed' }).end(),
    )
    expect([await ask('/packed'), await ask('/moved'), got.length]).toEqual([[200, 'plain'], [307, ''], 2])
  })

  it('refuses a body past the limit while the client is still sending it', async () => {
    const { server, got } = await served(undefined, { maxBodyBytes: 1000 })
    const sending = request(`${server.url}/v1/messages`, { method: 'POST' }).on('error', () => undefined)
    sending.write('x'.repeat(2000))
    expect([(await once(sending, 'response'))[0].statusCode, got]).toEqual([413, []])
  })

  it('streams live, and lets a call under way end before it closes', async () => {
    const rest = gate()
    const { server, open, ask } = await served(async (_, outgoing) => {
      outgoing.writeHead(200, SSE).write(chunk('one'))
      await rest.opened
      outgoing.end(LAST)
    })
    const response = await open('/v1/chat/completions', {}, CHAT)
    await once(response, 'readable')
    expect(`${response.read()}`).toBe(chunk('one'))
    const drained = server.drain()
    await expect(ask('/health')).rejects.toHaveProperty('code', 'ECONNREFUSED')
    rest.open()
    expect(await text(response)).toBe(LAST)
    await drained
  })

  it.each([
    ['before the headers', '/v1/chat/completions', false],
    ['in the stream', '/v1/chat/completions', true],
    ['on a path that only passes', '/v1/other', true],
  ])('cancels the upstream call when the client hangs up %s', async (_, path, begins) => {
    const reached = gate<ServerResponse>()
    const { server } = await served((_, outgoing) => {
      if (begins) outgoing.writeHead(200, SSE).write(chunk('one'))
      reached.open(outgoing)
    })
    const client = request(server.url + path, { method: 'POST' }).on('error', () => undefined)
    const answered = new Promise((resolve) => client.end(CHAT).once('response', resolve))
    const outgoing = await reached.opened
    if (begins) await answered
    client.destroy()
    await once(outgoing, 'close')
    expect(outgoing.writableFinished).toBe(false)
  })

  it('cuts the client when the upstream is cut, and prints nothing', async () => {
    const printed = vi.spyOn(console, 'error')
    onTestFinished(() => printed.mockRestore())
    const reached = gate<ServerResponse>()
    const { open } = await served((_, outgoing) => {
      outgoing.writeHead(200, SSE).write(chunk('one'))
      reached.open(outgoing)
    })
    const response = await open('/v1/chat/completions', {}, CHAT)
    ;(await reached.opened).destroy()
    await expect(text(response)).rejects.toThrow('aborted')
    expect(printed).not.toHaveBeenCalled()
  })
})

it.each([
  ['/v1/messages', { authorization: 'Bearer x' }, 'https://api.anthropic.com/v1/messages'],
  ['/v1/models', { 'anthropic-version': '2023-06-01' }, 'https://api.anthropic.com/v1/models'],
  ['/v1/responses', {}, 'https://api.openai.com/v1/responses'],
  ['/v1/responses', { 'chatgpt-account-id': 'a' }, 'https://chatgpt.com/backend-api/codex/responses'],
])('with no upstream given, %s with %j would go to %s', (path, headers, url) => {
  expect(routeToMaker(path, new Request(`http://localhost${path}`, { method: 'POST', headers }))).toBe(url)
})
