import { type Context, hasCode, kindOf, LimitError, parse } from '#core'
import { classifyOverflow, refusesThinking } from '#dialects'
import { apiOf, routeOf } from './apis/routes.js'
import { bytesOf, fieldsIn, textOf } from './body.js'
import { Call, type ClientRequest, fitsAlone } from './call.js'
import { withOwedResults } from './chained.js'
import { Delivery } from './delivery.js'
import { faultOf, faultResponse } from './errors.js'
import { tenantOf } from './identity.js'
import { withDigitsOf } from './integers.js'
import { type GatewayOptions, type Options, optionsSchema } from './options.js'
import { isOutage, OutageWatch } from './outage.js'
import { Outlet } from './outlet.js'
import { Rounds } from './rounds.js'
import { runShadow } from './shadow.js'
import { responseWith, Upstream } from './upstream.js'

/** Codex waits for a response's headers without end, needs them as the upstream gave them, and takes no comment for a sign of life. */
function waitsForHeaders({ headers }: Request): boolean {
  return headers.has('thread-id')
}

/** A request's signal stops following its source once the request is collected, so a response holds on to it. */
const requests = new WeakMap<object, Request>()

function passed(request: Request, response: Response): Response {
  if (response.body) requests.set(response.body, request)
  return responseWith(response, response.body)
}

class Gateway {
  readonly #ctx: Context
  readonly #options: Options
  readonly #outage: OutageWatch

  constructor(ctx: Context, options: Options) {
    this.#ctx = ctx
    this.#options = options
    this.#outage = new OutageWatch(ctx)
  }

  async answer(request: Request): Promise<Response> {
    const { maxBodyBytes } = this.#options
    try {
      const upstream = new Upstream(request, this.#options)
      const api = routeOf(request)
      const bytes = await bytesOf(request, maxBodyBytes)
      const text = api && bytes ? await textOf(bytes, request.headers, maxBodyBytes) : ''
      const body = api && fieldsIn(text, api.endpoint.codec.historyKey)
      if (!api || !bytes || !body) return passed(request, await upstream.forward(bytes, request.signal))
      const read = { api, upstream, bytes, text, body, original: request }
      if (api.endpoint.serverSide.some((field) => body[field])) return passed(request, await this.#passChained(read))
      request.signal.throwIfAborted()
      const outlet = new Outlet(request.signal)
      const conversed = this.#converse(read, outlet)
      conversed.catch((error) => outlet.cut(error))
      return outlet.response
    } catch (error) {
      request.signal.throwIfAborted()
      this.#warn('a request was refused', error)
      return faultResponse(apiOf(request), faultOf(error))
    }
  }

  /** The provider holds this history. Only if it refuses the request do we look for results that we owe it. */
  async #passChained({ original, upstream, bytes, text, body }: ClientRequest): Promise<Response> {
    const { signal } = original
    const response = await upstream.forward(bytes, signal)
    if (response.status !== 400 || !body.previous_response_id) return response
    const scope = this.#ctx.forTenant(await tenantOf(original, upstream.url, this.#options))
    const mended = await withOwedResults(scope, body, { signal }).catch((error) =>
      this.#warn('a refused request was not looked up', error),
    )
    if (!mended) return response
    await response.body?.cancel()
    return upstream.post(withDigitsOf(text, JSON.stringify(mended)), signal)
  }

  async #converse(request: ClientRequest, outlet: Outlet): Promise<void> {
    const { shadow, keepAliveMs } = this.#options
    const delivery = new Delivery(request.api, outlet)
    // The count starts again at each answer, so that a refusal which goes straight to the client keeps its status.
    const rounds = new Rounds(delivery, outlet.signal, () => timer.refresh())
    const timer = setInterval(() => {
      // While the upstream has the word, a silence is its own, unless we have opened the stream and it has not.
      const { waitsFor } = rounds
      const isDue = outlet.isOpen ? waitsFor !== 'body' : waitsFor === 'us' && !waitsForHeaders(request.original)
      if (isDue && request.body.stream && !shadow) delivery.keepAlive().catch(() => undefined)
    }, keepAliveMs).unref()
    try {
      if (shadow) {
        const bind = () => Call.bind(this.#ctx, this.#options, request)
        await runShadow(request, outlet, bind, (error) => this.#warn('a shadow was not recorded', error))
      } else await this.#compact(request, rounds, outlet.signal)
    } catch (error) {
      // Where the upstream's response broke off, so must the client's.
      if (outlet.signal.aborted || (shadow ? outlet.isOpen : rounds.waitsFor === 'body')) throw error
      this.#warn('a call failed', error)
      await delivery.fail(faultOf(error))
    } finally {
      clearInterval(timer)
    }
  }

  /** A request that we cannot read is the upstream's to judge. So is one that fits while the database is down. */
  async #compact(request: ClientRequest, rounds: Rounds, signal: AbortSignal): Promise<void> {
    const fits = (): boolean => fitsAlone(this.#ctx, request, this.#options)
    let error = this.#outage.error
    try {
      if (!error || !fits()) {
        await rounds.run(await Call.bind(this.#ctx, this.#options, request, signal))
        return
      }
    } catch (thrown) {
      error = thrown
      if (isOutage(error)) this.#outage.note(error)
      const isUnreadable = hasCode(error, 'bad-input') && !(error instanceof LimitError)
      if (rounds.hasBegun || !(isUnreadable || (isOutage(error) && fits()))) throw error
    }
    this.#warn('a request was passed through', error)
    const round = await rounds.receive(request.upstream.forward(request.bytes, signal), request.body)
    // With the log, neither refusal would have come, so the client should try again.
    const refusal = round.refusal?.error
    if (isOutage(error) && (classifyOverflow(refusal) || refusesThinking(refusal))) throw error
    await round.end()
  }

  #warn(what: string, error: unknown): void {
    this.#ctx.logger.warn({ error: kindOf(error) }, what)
  }
}

/**
 * A `fetch` that keeps each conversation which goes through it inside its window, and answers the model's calls of
 * `retrieve_context` by itself. It speaks Anthropic's Messages and OpenAI's Chat and Responses, and passes on all else.
 */
export function gateway(ctx: Context, options: GatewayOptions = {}): typeof fetch {
  const own = new Gateway(ctx, parse(optionsSchema, options, 'bad-options', 'gateway'))
  return async (input, init) => own.answer(input instanceof Request && !init ? input : new Request(input, init))
}
