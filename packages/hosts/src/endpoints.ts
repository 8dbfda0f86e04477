// The providers' three APIs at the level of their JSON, with nothing of an SDK or a transport in them.
import { isDeepStrictEqual } from 'node:util'
import { type Conversation, type Fields, FoldbackError, type ToolSpec, type WithLlm } from '#core'
import { anthropic, asFields, asList, openaiChat, openaiResponses, type ProviderCodec } from '#formats'
import type { SessionOptions } from './options.js'
import { readAgain } from './recent-arrays.js'
import { type HostCall, Relay, type RelayContext } from './relay.js'

export interface Endpoint {
  readonly codec: ProviderCodec
  /** Whose model an alias is taken for. Chat and Responses have none, since so many others serve them. */
  readonly provider?: string
  /** Fields that leave the history with the provider, where nothing can compact it. */
  readonly serverSide: readonly string[]
  isPreamble(chunk: Fields): boolean
}

export const CHAT: Endpoint = {
  codec: openaiChat,
  serverSide: [],
  isPreamble: ({ choices }) =>
    asList(choices).every((choice) => {
      const { role: _, ...said } = asFields(asFields(choice).delta)
      return !asFields(choice).finish_reason && !Object.values(said).some(Boolean)
    }),
}

export const RESPONSES: Endpoint = {
  codec: openaiResponses,
  serverSide: ['previous_response_id', 'conversation'],
  isPreamble: ({ type }) => /^response\.(?:created|queued|in_progress)$/.test(String(type)),
}

export const MESSAGES: Endpoint = {
  codec: anthropic,
  provider: 'anthropic',
  serverSide: ['thread'],
  isPreamble: ({ type }) => type === 'message_start' || type === 'ping',
}

export interface EndpointCall extends WithLlm {
  readonly endpoint: Endpoint
  readonly body: Fields
  /** Whether the plugins' tools are declared after the host's own. */
  readonly addsTools: boolean
}

export interface RelayedBody {
  readonly relay: Relay
  /** The request, as the codec reads it. */
  readonly conversation: Conversation
  /** The plugins' tools that are declared after the host's own. */
  readonly added: readonly ToolSpec[]
  /** The body to send for a history that the relay gives. It is the host's very body if nothing differs. */
  bodyWith(history: unknown[] | undefined): Fields
}

export function relayBody(
  ctx: RelayContext,
  options: SessionOptions,
  { endpoint: { codec, provider, serverSide }, body, addsTools, signal, llm }: EndpointCall,
): RelayedBody {
  const field = serverSide.find((key) => body[key])
  if (field) {
    const why = `"${field}" leaves the history with the provider, where Foldback cannot compact it`
    throw new FoldbackError('bad-options', `${why}; leave it out, and pass the whole history as "${codec.historyKey}"`)
  }
  const given = body[codec.historyKey]
  const array = Array.isArray(given) ? readAgain(ctx.sessions, options.session, codec, body, given) : undefined
  const conversation = array?.conversation ?? codec.read(body)
  const ours = addsTools ? ctx.tools.list() : []
  const added = ours.filter((own) => !conversation.header.tools?.some(({ name }) => name === own.name))
  const written = asList(asFields(codec.request({ header: { tools: added }, messages: [] })).tools)
  // A history that the host gave as a text, or not at all, stays so unless it has changed.
  const own = array?.items ?? codec.history(conversation)
  const isOwn = (history: unknown[]): boolean =>
    history.length === own.length && history.every((item, at) => item === own[at] || isDeepStrictEqual(item, own[at]))
  let erased: Fields | undefined
  // The credentials that a request passes on are never stored, and must reach the provider.
  const onErasing: NonNullable<HostCall['onErasing']> = async (erase) => {
    const { [codec.historyKey]: _, ...rest } = body
    const clean = codec.redact?.(rest) ?? rest
    const left = await erase(clean)
    erased = left === clean ? undefined : asFields(codec.authorize?.(left, conversation.header) ?? left)
  }
  return {
    relay: new Relay(ctx, options, {
      codec,
      conversation,
      header: { provider },
      addsTools,
      signal,
      llm,
      onErasing,
    }),
    conversation,
    added,
    bodyWith(history) {
      const changes = history && !isOwn(history) && { [codec.historyKey]: history }
      const tools = added.length > 0 && { tools: [...asList((erased ?? body).tools), ...written] }
      return history && (erased || tools || changes) ? { ...body, ...erased, ...tools, ...changes } : body
    },
  }
}
