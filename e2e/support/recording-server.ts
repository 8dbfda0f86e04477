import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { json } from 'node:stream/consumers'
import type { Fields } from '#core'

const said = { type: 'output_text', text: 'Done.', annotations: [] }
const REPLIES: Record<string, Fields> = {
  completions: { choices: [{ index: 0, finish_reason: 'stop', message: { role: 'assistant', content: 'Done.' } }] },
  responses: { status: 'completed', output: [{ type: 'message', id: 'msg_0', role: 'assistant', content: [said] }] },
  messages: { type: 'message', role: 'assistant', stop_reason: 'end_turn', content: [{ type: 'text', text: 'Done.' }] },
}

/** A server that keeps each body and answers "Done.", for requests with types that no provider has yet. */
export async function recordingServer(refusalOf: (body: Fields) => string | undefined = () => undefined) {
  const bodies: Fields[] = []
  const server = createServer(async (request, response) => {
    const body = (await json(request)) as Fields
    bodies.push(body)
    const message = refusalOf(body)
    const reply = REPLIES[/(\w+)(?:\?.*)?$/.exec(`${request.url}`)?.[1] ?? '']
    response.writeHead(message ? 400 : 200, { 'content-type': 'application/json', connection: 'close' })
    response.end(JSON.stringify(message ? { error: { message } } : { id: 'r', model: body.model, ...reply }))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return {
    bodies,
    connection: {
      baseURL: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
      apiKey: 'test',
      maxRetries: 0,
    },
    close() {
      server.closeAllConnections()
      server.close()
    },
  }
}
