// The way to the provider: its address, the headers that pass, and the response as the client may get it.
import { kindOf } from '#core'
import { GatewayError } from './errors.js'
import type { Options } from './options.js'

/** These describe one connection. `fetch` also chooses and undoes the packing of a response by itself. */
const OF_THE_CONNECTION =
  /^(?:host|connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|expect|content-length|accept-encoding)$/
const FOR_THE_GATEWAY = /^x-foldback-/

function passing(headers: Headers, ...dropped: string[]): Headers {
  const named = (headers.get('connection') ?? '').toLowerCase().split(/\s*,\s*/)
  const passes = (name: string): boolean =>
    !OF_THE_CONNECTION.test(name) && !FOR_THE_GATEWAY.test(name) && !named.includes(name) && !dropped.includes(name)
  return new Headers([...headers].filter(([name]) => passes(name)))
}

/** The upstream's response, with `body` as it is after `fetch` has unpacked it. */
export function responseWith(
  { status, statusText, headers }: Response,
  body: ConstructorParameters<typeof Response>[0],
): Response {
  return new Response(body, { status, statusText, headers: passing(headers, 'content-encoding') })
}

/** Where one request of a client goes, and with what credential. It holds nothing of the request's body. */
export class Upstream {
  readonly url: URL
  readonly #method: string
  readonly #headers: Headers
  readonly #fetch: typeof fetch

  constructor(request: Request, { upstream, fetch = globalThis.fetch }: Pick<Options, 'upstream' | 'fetch'>) {
    const asked = new URL(request.url)
    const base = typeof upstream === 'function' ? upstream(request) : upstream
    this.url = new URL(base ?? asked)
    if (base !== undefined) {
      // Set, and not resolved against the base, so that no path can name another host.
      this.url.pathname = this.url.pathname.replace(/\/$/, '') + asked.pathname
      this.url.search = [this.url.search, asked.search].flatMap((query) => query.slice(1) || []).join('&')
    }
    this.#method = request.method
    this.#headers = passing(request.headers)
    this.#fetch = fetch
  }

  /** Sends the client's own bytes. */
  forward(body: Uint8Array | undefined, signal: AbortSignal): Promise<Response> {
    return this.#send(this.#headers, body, signal)
  }

  /** Sends another body. Under the client's idempotency key, a provider would repeat its answer to the first. */
  post(json: string, signal: AbortSignal): Promise<Response> {
    return this.#send(passing(this.#headers, 'content-encoding', 'idempotency-key'), json, signal)
  }

  async #send(headers: Headers, body: Uint8Array | string | undefined, signal: AbortSignal): Promise<Response> {
    const send = this.#fetch
    try {
      return await send(this.url.href, { method: this.#method, headers, body, signal, redirect: 'manual' })
    } catch (error) {
      signal.throwIfAborted()
      const why = Object(Object(error).cause).code ?? kindOf(error)
      const message = `the upstream at ${this.url.origin} could not be reached (${why})`
      throw new GatewayError({ status: 502, code: 'upstream-unreachable', message })
    }
  }
}
