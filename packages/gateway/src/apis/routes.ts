import type { Api } from './api.js'
import { chat } from './chat.js'
import { messages } from './messages.js'
import { responses } from './responses.js'

const APIS = [messages, chat, responses]

/** The API of a request that asks a model for a reply. Any other request has none, and passes unchanged. */
export function routeOf({ method, url }: Request): Api | undefined {
  const path = new URL(url).pathname.replace(/\/+$/, '')
  return method === 'POST' ? APIS.find((api) => api.path.test(path)) : undefined
}

/** Whose API a request speaks, whatever its path. */
export function apiOf(request: Request): Api['maker'] {
  const { headers } = request
  return (
    routeOf(request)?.maker ?? (headers.has('anthropic-version') || headers.has('x-api-key') ? 'anthropic' : 'openai')
  )
}
