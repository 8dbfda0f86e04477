// Whose request it is, and which conversation. An id only narrows the search: the history picks the session.
import { createHmac } from 'node:crypto'
import { type Conversation, digest, type Fields, fingerprint, parseJson } from '#core'
import { asFields, asText } from '#formats'
import type { Options } from './options.js'

const CREDENTIAL_HEADERS = ['authorization', 'x-api-key', 'api-key', 'x-goog-api-key', 'cookie']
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

const PLAIN_ID = /^[\x21-\x7e]{1,200}$/

export interface Identity {
  readonly session: string
  /** The session of the agent that started this one. */
  readonly parent?: string | undefined
}

/** The operator's tenant, or else a keyed hash of the upstream and all that may be a credential. */
export async function tenantOf(
  request: Request,
  upstream: URL,
  { tenant, secret }: Options,
  key: () => Promise<string>,
): Promise<string> {
  if (tenant !== undefined) return typeof tenant === 'string' ? tenant : tenant(request)
  const headers = [...CREDENTIAL_HEADERS, ...ACCOUNT_HEADERS].map((name) => request.headers.get(name))
  const caller = JSON.stringify([upstream.origin, upstream.searchParams.get('key'), headers])
  return `key-${createHmac('sha256', secret ?? (await key()))
    .update(caller)
    .digest('hex')
    .slice(0, 32)}`
}

function plain(id: string): string {
  return PLAIN_ID.test(id) ? id : digest(id).slice(0, 32)
}

/** Claude Code also puts its id in the JSON of `metadata.user_id`, which outlasts a proxy that drops headers. */
function idInMetadata({ metadata }: Fields): string | undefined {
  return asText(asFields(parseJson(asText(asFields(metadata).user_id) ?? '')).session_id)
}

/** The id that the client gives, if it gives one. */
export function namedBy(headers: Headers, body: Fields): Identity | undefined {
  const row = NAMING.find(({ id }) => headers.get(id))
  const [id = idInMetadata(body), agent, parent] = [row?.id, row?.agent, row?.parent].map(
    (name) => (name && headers.get(name)) || undefined,
  )
  if (!id) return undefined
  return agent
    ? { session: plain(`${id}/${agent}`), parent: plain(id) }
    : { session: plain(id), parent: parent && plain(parent) }
}

/** With no id, conversations that open alike share one. */
export function namedByOpening({ messages }: Conversation): Identity {
  const opening = messages.find(({ source }) => source === 'human') ?? messages[0]
  return { session: `chat-${digest(opening ? fingerprint(opening) : '').slice(0, 16)}` }
}
