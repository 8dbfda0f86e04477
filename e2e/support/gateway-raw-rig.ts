import { once } from 'node:events'
import { createServer } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { createFoldback } from 'foldback'
import { gateway } from 'foldback/gateway'
import { onTestFinished } from 'vitest'
import { hi } from './host-rig.js'
import { APIS } from './model-server-apis.js'

const usage = { input: 10, cached: 0, output: 2, reasoning: 0 }
export const SAID = { id: '1', model: 'm', text: 'Hello there.', calls: [], cutOff: false, usage }
export const event = (chunk) => `${chunk.type ? `event: ${chunk.type}\n` : ''}data: ${JSON.stringify(chunk)}\n\n`
export const eventsOf = (format) => APIS[format].chunks(SAID, {}).map(event)
export const bodyFor = (format, history = hi, more = {}) => ({
  model: 'gpt-5',
  ...(format === 'anthropic' && { model: 'claude-opus-5-5', max_tokens: 500 }),
  [APIS[format].history]: history,
  ...more,
})

/** An upstream that the test drives byte by byte, behind a gateway. */
export async function rawRig(handle, options = {}) {
  const seen = []
  const server = createServer(async (request, response) => {
    seen.push({
      url: request.url,
      method: request.method,
      headers: request.headers,
      bytes: await buffer(request),
      response,
    })
    handle(response, seen.at(-1))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const origin = `http://127.0.0.1:${server.address().port}`
  const ctx = await createFoldback({ db: 'memory' })
  onTestFinished(() => {
    server.close().closeAllConnections()
    return ctx.dispose()
  })
  const send = gateway(ctx, { upstream: origin, ...options })
  const post = (path, body, init = {}) =>
    send(origin + path, {
      method: 'POST',
      body: ArrayBuffer.isView(body) || typeof body === 'string' ? body : JSON.stringify(body),
      ...init,
    })
  return { ctx, seen, server, origin, send, post }
}

export const answers = (format) => (response) =>
  response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(APIS[format].whole(SAID), null, 1))
export const opens = (response) =>
  response.writeHead(200, { 'content-type': 'text/event-stream', 'x-turn': 'seven' }).flushHeaders()
