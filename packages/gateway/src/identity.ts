// Whose request it is, and which conversation. An id only narrows the search: the history picks the session.
import { createHmac } from 'node:crypto'
import { digest, type Fields, parseJson } from '#core'
import { asFields, asList, asText } from '#formats'
import type { Options } from './options.js'

const CREDENTIAL_HEADERS = ['authorization', 'x-api-key', 'api-key', 'x-goog-api-key']
/** Headers that divide what one credential may reach. */
const ACCOUNT_HEADERS = ['openai-organization', 'openai-project', 'chatgpt-account-id']

/** How clients name a conversation. The first row whose `id` a request has counts. */
const NAMING: readonly { id: string; agent?: string; parent?: string }[] = [
  { id: 'x-foldback-session' },
  { id: 'x-claude-code-session-id', agent: 'x-claude-code-agent-id' },
  // Codex gives a sub-agent its parent's `session-id`, so the thread comes first.
  { id: 'thread-id', parent: 'x-codex-parent-thread-id' },
  { id: 'x-session-id', parent: 'x-parent-session-id' },
  { id: 'x-session-affinity' },
  { id: 'session-id' },
]

/** The headers by which a request with no tools is known to be an agent's errand, such as a title, and no plain chat. */
const SIDE_REQUESTS = { 'user-agent': /^opencode\//, 'x-claude-code-request-class': /^auxiliary$/ }

const PLAIN_ID = /^[\x21-\x7e]{1,200}$/

export interface Identity {
  readonly session: string
  /** The session of the agent that started this one. */
  readonly parent?: string | undefined
  /** Set if the client says that this history goes on from a summary of its own, and how often it says so. */
  readonly resumes?: 'just now' | 'always' | undefined
}

/** A provider's keys are too long to guess, so their hashes are safe under a key that everyone knows. Passwords are not. */
const DEFAULT_SECRET = 'foldback'

/** The operator's tenant, or else a keyed hash of the upstream and all that may be a credential. */
export async function tenantOf(
  request: Request,
  upstream: URL,
  { tenant, secret = DEFAULT_SECRET }: Options,
): Promise<string> {
  if (tenant !== undefined) return typeof tenant === 'string' ? tenant : tenant(request)
  const headers = [...CREDENTIAL_HEADERS, ...ACCOUNT_HEADERS].map((name) => request.headers.get(name))
  const caller = JSON.stringify([upstream.origin, upstream.searchParams.get('key'), headers])
  return `key-${createHmac('sha256', secret).update(caller).digest('hex').slice(0, 32)}`
}

function plain(id: string): string {
  return PLAIN_ID.test(id) ? id : digest(id).slice(0, 32)
}

/** Claude Code also puts its id in the JSON of `metadata.user_id`, which outlasts a proxy that drops headers. */
function idInMetadata({ metadata }: Fields): string | undefined {
  return asText(asFields(parseJson(asText(asFields(metadata).user_id) ?? '')).session_id)
}

/** Codex counts its own compactions in every request. Claude Code marks the first request after one. */
function resumesIn(headers: Headers): Identity['resumes'] {
  if (headers.has('x-claude-code-context-compacted')) return 'just now'
  return /:[1-9]\d*$/.test(headers.get('x-codex-window-id') ?? '') ? 'always' : undefined
}

/** The id that the client gives, if it gives one, after `prefix`. */
export function namedBy(headers: Headers, body: Fields, prefix: string): Identity | undefined {
  const row = NAMING.find(({ id }) => headers.get(id))
  const [id = idInMetadata(body), agent, given] = [row?.id, row?.agent, row?.parent].map(
    (name) => (name && headers.get(name)) || undefined,
  )
  if (!id) return undefined
  const [session, parent] = agent ? [`${id}/${agent}`, id] : [id, given]
  return { session: prefix + plain(session), parent: parent && prefix + plain(parent), resumes: resumesIn(headers) }
}

/** Such a request stands alone, so there is nothing to retrieve, and it often goes to a smaller model. */
export function isSideRequest(headers: Headers, { tools }: Fields): boolean {
  const isMarked = Object.entries(SIDE_REQUESTS).some(([name, mark]) => mark.test(headers.get(name) ?? ''))
  return isMarked && asList(tools).length === 0
}
