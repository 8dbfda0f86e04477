// The providers' three APIs at the level of their JSON, with nothing of an SDK or a transport in them.
import { isDeepStrictEqual } from 'node:util'
import { type Context, type Fields, FoldbackError, type WithLlm } from '#core'
import { anthropic, asFields, asList, openaiChat, openaiResponses, type ProviderCodec } from '#formats'
import type { SessionOptions } from './options.js'
import { Relay } from './relay.js'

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

/** The relay for one request, and the body to send for each history that the relay gives. */
export function relayBody(
  ctx: Context,
  options: SessionOptions,
  { endpoint: { codec, provider, serverSide }, body, addsTools, signal, llm }: EndpointCall,
): { relay: Relay; bodyWith(history: unknown[] | undefined): Fields } {
  const field = serverSide.find((key) => body[key])
  if (field) {
    const why = `"${field}" leaves the history with the provider, where Foldback cannot compact it`
    throw new FoldbackError('bad-options', `${why}; leave it out, and pass the whole history as "${codec.historyKey}"`)
  }
  const conversation = codec.read(body)
  const ours = addsTools ? ctx.tools.list() : []
  const missing = ours.filter((own) => !conversation.header.tools?.some(({ name }) => name === own.name))
  const added = asList(asFields(codec.request({ header: { tools: missing }, messages: [] })).tools)
  const tools = added.length > 0 && { tools: [...asList(body.tools), ...added] }
  // A history that the host gave as a text, or not at all, stays so unless it has changed.
  const changes = (history: unknown[]): Fields =>
    !Array.isArray(body[codec.historyKey]) && isDeepStrictEqual(history, codec.history(conversation))
      ? {}
      : { [codec.historyKey]: history }
  return {
    relay: new Relay(ctx, options, { codec, conversation, header: { provider }, addsTools, signal, llm }),
    bodyWith: (history) => (history ? { ...body, ...tools, ...changes(history) } : body),
  }
}
