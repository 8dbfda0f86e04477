import { Agent, type Dispatcher, EnvHttpProxyAgent, fetch as undiciFetch } from 'undici'
import { apiOf } from '../apis/routes.js'
import { isLoopback } from './access.js'

/** The URL to which a request for `path` goes, less its query, or undefined if there is none. `path` starts with a slash. */
export type Route = (path: string, request: Request) => string | undefined

/** Adds the path as text, so that nothing in it can name another host. */
export function routeTo(upstream: string): Route {
  return (path) => upstream.replace(/\/+$/, '') + path
}

/** The maker of the API that the request speaks. */
export const routeToMaker: Route = (path, request) => {
  if (apiOf(request) === 'anthropic') return `https://api.anthropic.com${path}`
  // Codex sends this header with a ChatGPT login, whose token the public API does not take.
  if (request.headers.has('chatgpt-account-id'))
    return `https://chatgpt.com/backend-api/codex${path.replace(/^\/v1(?=\/)/, '')}`
  return `https://api.openai.com${path}`
}

/** Node's own `fetch` gives up after five minutes of silence. How long to wait for a model is the client's choice. */
const PATIENT = { headersTimeout: 0, bodyTimeout: 0 }

/** A `fetch` with no time-outs, which follows `HTTPS_PROXY` and its kin as the agents do. It takes a URL, and no `Request`. */
export function upstreamClient(): { fetch: typeof fetch; close(): Promise<unknown> } {
  const direct = new Agent(PATIENT)
  let proxied: Dispatcher | undefined
  function dispatcherFor(url: string): Dispatcher {
    if (isLoopback(new URL(url).hostname)) return direct
    // Made only when needed, since it fails on a variable that it cannot read.
    proxied ??= new EnvHttpProxyAgent(PATIENT)
    return proxied
  }
  // undici's classes are not the global ones, though they have the same shape.
  const send = undiciFetch as unknown as (url: string, init: object) => Promise<Response>
  return {
    fetch: (url, init) => send(`${url}`, { ...init, dispatcher: dispatcherFor(`${url}`) }),
    close: () => Promise.all([direct.destroy(), proxied?.destroy()]),
  }
}
