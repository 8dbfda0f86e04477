// One request of a client to a model, with all that is known of it before anything is sent.
import {
  type Context,
  type Fields,
  type Header,
  kindOf,
  type NewEvent,
  RETRIEVE_TOOL,
  type Session,
  statedBy,
  type ToolCall,
  type ToolResult,
  Tools,
  withCaller,
} from '#core'
import { asText } from '#formats'
import { type Attempt, type RelayContext, type RelayedBody, relayBody } from '#hosts'
import { retrieveTool } from '#tools'
import type { Api } from './apis/api.js'
import { owing } from './chained.js'
import { compare, fitsAsItIs, windowOf } from './figures.js'
import { type Identity, isSideRequest, namedBy, tenantOf } from './identity.js'
import { withDigitsOf } from './integers.js'
import type { Options } from './options.js'
import { RESUMES, reachingBack } from './reach-back.js'
import { CALL_EVENT, type CallFigures } from './savings.js'
import { callersModel } from './summaries.js'
import { unnamedSession } from './unnamed.js'
import type { Upstream } from './upstream.js'

/** For a model that the meter does not know. A provider with less says so in its refusal, and is then believed. */
export const ASSUMED_WINDOW = 128_000

export interface ClientRequest {
  readonly original: Request
  readonly api: Api
  readonly upstream: Upstream
  /** The body as it came, unpacked, and parsed. */
  readonly bytes: Uint8Array
  readonly text: string
  readonly body: Fields
}

function windowFor(ctx: Context, { api, body }: ClientRequest, { window }: Options): number | undefined {
  const header = { model: asText(body.model), provider: api.endpoint.provider }
  return window ?? (windowOf(ctx.tokenMeter, header) ? undefined : ASSUMED_WINDOW)
}

/** Whether a request may go as it is, when there is no log to compact it with. */
export function fitsAlone(ctx: Context, request: ClientRequest, options: Options): boolean {
  const { codec, provider } = request.api.endpoint
  const { header, messages } = codec.read(request.body)
  const stated = statedBy(header)
  const limits: Header = {
    window: windowFor(ctx, request, options),
    outputReserve: options.outputReserve ?? stated.outputReserve,
  }
  return fitsAsItIs(ctx.tokenMeter, { header: { ...stated, ...limits, provider }, messages })
}

/** The tools of the context's plugins, and `retrieve_context` if it is not among them. */
function toolsOf(ctx: Context, who: Identity): Tools {
  const installed = ctx.all('tool')
  const own = installed.find(({ name }) => name === RETRIEVE_TOOL) ?? retrieveTool(ctx)
  const all = [...installed.filter((tool) => tool !== own), reachingBack(own, ctx, who)]
  return new Tools({ all: () => all }, ctx.tenant)
}

/** A client's request, bound to its tenant's sessions. */
export class Call {
  readonly relayed: RelayedBody
  readonly #scope: RelayContext
  readonly #ctx: Context
  /** Taken at the start, so that a reply still ends well if the context is disposed of under it. */
  readonly #meter: Context['tokenMeter']
  readonly #options: Options
  readonly #who: Identity & { readonly tenant: string }

  static async bind(ctx: Context, options: Options, request: ClientRequest, signal?: AbortSignal): Promise<Call> {
    const { original, upstream, body } = request
    const tenant = await tenantOf(original, upstream.url, options)
    const scope = ctx.forTenant(tenant)
    // A shadow's checkpoints are none that a model has seen, so its sessions stand apart from the live ones.
    const prefix = options.shadow ? 'shadow:' : ''
    const named = namedBy(original.headers, body, prefix)
    const who = named ?? { session: await unnamedSession(scope.sessions, request, prefix, { signal }) }
    return new Call(scope, options, request, { ...who, tenant }, signal)
  }

  private constructor(
    ctx: Context,
    options: Options,
    readonly request: ClientRequest,
    who: Identity & { readonly tenant: string },
    signal?: AbortSignal,
  ) {
    const { api, body, original } = request
    const { outputReserve, retrieval, shadow, summarizer } = options
    this.#ctx = ctx
    this.#meter = ctx.tokenMeter
    this.#options = options
    this.#who = who
    this.#scope = { sessions: ctx.sessions, tools: toolsOf(ctx, who), logger: ctx.logger }
    const asksUpstream = summarizer === 'upstream' && !shadow
    const llm = callersModel(
      api,
      (written, aborted) => this.send(written, aborted),
      (history) => this.relayed.bodyWith(history),
      ({ usage }) => this.report({ purpose: 'summary', usage }, 200),
    )
    this.relayed = relayBody(
      this.#scope,
      {
        session: who.session,
        parent: who.parent,
        labels: options.labels,
        window: windowFor(ctx, request, options),
        outputReserve,
      },
      {
        endpoint: api.endpoint,
        body,
        addsTools: retrieval && api.canGoOn(body) && !isSideRequest(original.headers, body),
        signal,
        llm: asksUpstream ? llm : undefined,
      },
    )
  }

  /** Answers one of our calls on the branch that made it, and logs the result there. */
  runTool(call: ToolCall, session: string, signal: AbortSignal): Promise<ToolResult> {
    const { sessions, tools } = this.#scope
    async function answer(caller: Session): Promise<ToolResult> {
      const result = await tools.run(caller, call, { signal })
      await caller.append(result, { signal })
      return result
    }
    return withCaller(sessions, session, call, answer, { signal })
  }

  /** Sends a body, as the client's own bytes if it is the client's. */
  send(body: Fields, signal: AbortSignal): Promise<Response> {
    const { upstream, bytes, text } = this.request
    if (body === this.request.body) return upstream.forward(bytes, signal)
    return upstream.post(withDigitsOf(text, JSON.stringify(body)), signal)
  }

  /** Keeps what the client says only once of the session that its history turned out to be in. */
  async enter({ session }: Attempt, signal: AbortSignal): Promise<void> {
    if (this.#who.resumes === 'just now') await this.#ctx.sessions.label(session.id, RESUMES, { signal })
  }

  /** Notes that a response which ends the client's reply holds calls of ours, whose results the provider has not got. */
  async owe({ session }: Attempt, { id }: Fields, signal: AbortSignal): Promise<void> {
    const { api, body } = this.request
    if (api.isStored?.(body)) await this.#ctx.sessions.label(session.id, owing(id), { signal })
  }

  /** Reports a reply, and gives the event that keeps its figures in the log. */
  answered(attempt: Attempt, figures: CallFigures): NewEvent {
    const data = { ...figures, ...compare(this.#meter, this.relayed, attempt) }
    this.report(data, 200, attempt.session.id)
    return { type: CALL_EVENT, data }
  }

  report(figures: CallFigures, status: number, session: string = this.#who.session): void {
    const { api, body } = this.request
    const { tenant } = this.#who
    const told = { ...figures, tenant, session, api: api.endpoint.codec.name, model: asText(body.model), status }
    const tell = async (): Promise<void> => this.#options.onCall?.(told)
    tell().catch((error) => this.#ctx.logger.warn({ error: kindOf(error) }, 'onCall failed'))
  }
}
