import type { ServerResponse } from 'node:http'

/** A body that fails cuts the connection, so that the client sees it as cut, and retries. */
function cutOnFailure(body: ReadableStream<Uint8Array>, outgoing: ServerResponse): ReadableStream<Uint8Array> {
  const reader = body.getReader()
  return new ReadableStream({
    async pull(controller) {
      // The HTTP library would print the error on the console, which under `foldback run` is the agent's screen.
      const next = await reader.read().catch(() => void outgoing.destroy())
      if (next && !next.done) controller.enqueue(next.value)
      else controller.close()
    },
    cancel: (reason) => reader.cancel(reason),
  })
}

/** Makes the client's request of the gateway's function, which drops the headers of the connection, and our token. */
export async function forward(
  call: typeof fetch,
  url: string,
  request: Request,
  outgoing: ServerResponse,
): Promise<Response> {
  const { method, headers, signal } = request
  const hasBody = headers.has('transfer-encoding') || Number(headers.get('content-length')) > 0
  const body = hasBody ? request.body : null
  const response = await call(url, { method, headers, body, signal, duplex: 'half' })
  const returned = new Headers(response.headers)
  if (returned.get('content-type')?.startsWith('text/event-stream')) {
    // The first keeps the HTTP library from waiting to learn the length, and the second keeps nginx from buffering.
    returned.set('transfer-encoding', 'chunked')
    returned.set('x-accel-buffering', 'no')
  }
  return new Response(response.body && cutOnFailure(response.body, outgoing), {
    status: response.status,
    headers: returned,
  })
}
