// The two servers that stand beside the gateway: `upstream`, and `proxy URL`, which only parses and forwards.
import { createServer, type IncomingMessage, request, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { APIS, type Completion } from '../e2e/support/model-server-apis.js'

const [role, target] = process.argv.slice(2)
const BYTES_PER_TOKEN = 4

const frame = (chunk): string => `${chunk.type ? `event: ${chunk.type}\n` : ''}data: ${JSON.stringify(chunk)}\n\n`

/** Answers with one call, whose id the header `x-step` gives. It reads nothing of the body, to add no time of its own. */
function answerAtOnce({ url = '', headers }: IncomingMessage, body: Buffer, outgoing: ServerResponse): void {
  const api = Object.values(APIS).find(({ path }) => url.endsWith(path))
  const id = `${headers['x-step']}`
  const usage = { input: Math.round(body.length / BYTES_PER_TOKEN), cached: 0, output: 10, reasoning: 0 }
  const completion: Completion = {
    id,
    model: 'm',
    text: '',
    calls: [{ id: `call_${id}`, name: 'read', json: '{}' }],
    cutOff: false,
    usage,
  }
  outgoing.end(api.chunks(completion, {}).map(frame).join('') + (api === APIS['openai-chat'] ? 'data: [DONE]\n\n' : ''))
}

/** Streams, in Chat, the names of all the callers that the request mentions: in its credential, or anywhere in its body. */
async function answerSlowly({ headers }: IncomingMessage, body: Buffer, outgoing: ServerResponse): Promise<void> {
  const content = `${[...new Set(`${headers.authorization} ${body}`.match(/caller\d+x/g))].join('+')} `
  const isSummary = body.includes('about to leave your context')
  const [count = 0, pauseMs = 0] = isSummary ? [1, 0] : `${headers['x-pace']}`.split(' ').map(Number)
  for (let sent = 0; sent < count && !outgoing.destroyed; sent++) {
    outgoing.write(frame({ choices: [{ index: 0, delta: { role: 'assistant', content } }] }))
    await sleep(pauseMs)
  }
  outgoing.end(`${frame({ choices: [{ index: 0, delta: {}, finish_reason: 'stop' }] })}data: [DONE]\n\n`)
}

function forward({ url, method, headers }: IncomingMessage, body: Buffer, outgoing: ServerResponse): void {
  const { host: _host, 'content-length': _length, ...passed } = headers
  request(`${target}${url}`, { method, headers: passed }, (response) =>
    response.pipe(outgoing.writeHead(response.statusCode, response.headers)),
  ).end(JSON.stringify(JSON.parse(body.toString())))
}

const server = createServer({ keepAliveTimeout: 600_000 }, async (incoming, outgoing) => {
  const body = Buffer.concat(await incoming.toArray())
  if (role === 'proxy') return forward(incoming, body, outgoing)
  outgoing.setHeader('content-type', 'text/event-stream')
  await (incoming.headers['x-pace'] ? answerSlowly : answerAtOnce)(incoming, body, outgoing)
})
server.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`))
