// The clients of OpenAI and Anthropic are built alike, so one wrapper serves both.
import { z } from 'zod'
import { type Abortable, type Context, type Fields, FoldbackError, parse, type ToolCall } from '#core'
import { asFields, asList, type ProviderCodec } from '#formats'
import { clientSchema } from './llm.js'
import { adapterShape, type SessionOptions, sessionSchema } from './options.js'
import { runTool, writeResult } from './own-tools.js'
import { Relay } from './relay.js'
import { type SdkPromise, sdkPromise } from './sdk-promise.js'

/** One `create` method of a client. */
export interface Endpoint {
  /** Leads from the client to the resource that has the method. */
  readonly path: readonly string[]
  readonly codec: ProviderCodec
  /** Fields that leave the history with the provider, where nothing can compact it. */
  readonly serverSide: readonly string[]
  isPreamble(chunk: Fields): boolean
}

interface Stream extends AsyncIterable<Fields> {
  readonly controller: AbortController
}
type StreamClass = new (iterator: () => AsyncIterator<Fields>, controller: AbortController, client: object) => Stream
type Create = (body: Fields, options?: Abortable) => SdkPromise

/** The fields in which a hosted tool carries the credentials for its server. They are sent, but never logged. */
const CREDENTIALS = ['authorization', 'headers']

function clientOptionsSchema(resource: string) {
  return z.strictObject({ ...adapterShape, session: sessionSchema, client: clientSchema<object>(resource).unwrap() })
}

function withoutCredentials(tool: unknown): Fields {
  return Object.fromEntries(Object.entries(asFields(tool)).filter(([key]) => !CREDENTIALS.includes(key)))
}

/** A client whose calls go through one session. The client that it was made from is not changed. */
export class WrappedClient {
  readonly #client: object
  readonly #options: SessionOptions

  constructor(
    readonly ctx: Context,
    options: unknown,
    readonly endpoints: readonly [Endpoint, ...Endpoint[]],
  ) {
    const schema = clientOptionsSchema(endpoints[0].path[0] ?? '')
    const { client, ...rest } = parse(schema, options, 'bad-options', 'withFoldback')
    this.#client = client
    this.#options = rest
  }

  /** The client as its user sees it, with `foldback` beside its resources. */
  proxy(foldback: object, client: object = this.#client): object {
    const own: Fields = {
      foldback,
      withOptions: (options: unknown) => this.proxy(foldback, Object(client).withOptions(options)),
    }
    const proxy = new Proxy(client, {
      get(target, key) {
        const value: unknown = Reflect.get(Object.hasOwn(own, key) ? own : target, key)
        // A client's methods use private fields, which a proxy does not have.
        return typeof value === 'function' && key !== 'constructor' ? value.bind(target) : value
      },
    })
    for (const endpoint of this.endpoints) {
      const resource = endpoint.path.reduce((parent, key) => Object(parent)[key], client)
      if (!resource) continue
      const create: Create = (body, options) =>
        this.#create(endpoint, Object(resource).create.bind(resource), body, options)
      // Helpers such as `stream` and `parse` call `create` on their resource or on its `_client`, and so come here too.
      const wrapped = endpoint.path.reduce((parent: Fields, key) => {
        if (!Object.hasOwn(parent, key)) parent[key] = Object.create(Object(parent === own ? client : parent)[key])
        return parent[key] as Fields
      }, own)
      Object.assign(wrapped, { create, _client: proxy })
    }
    return proxy
  }

  /** The messages that answer a call, in a codec's format. Undefined if the tool is not Foldback's. */
  async answer(codec: ProviderCodec, call: ToolCall | undefined, options?: Abortable): Promise<unknown[] | undefined> {
    if (!call || !this.ctx.tools.has(call.name)) return undefined
    return writeResult(codec, call, await runTool(this.ctx, this.#options.session, call, options))
  }

  #create({ codec, serverSide, isPreamble }: Endpoint, create: Create, body: Fields, options?: Abortable): SdkPromise {
    return sdkPromise(Boolean(body.stream), async (wants) => {
      const field = serverSide.find((key) => body[key])
      if (field) {
        const why = `"${field}" leaves the history with the provider, where Foldback cannot compact it`
        throw new FoldbackError(
          'bad-options',
          `${why}; leave it out, and pass the whole history as "${codec.historyKey}"`,
        )
      }
      const conversation = codec.read({
        ...body,
        tools: body.tools ? asList(body.tools).map(withoutCredentials) : undefined,
      })
      const relay = new Relay(this.ctx, this.#options, { codec, conversation, signal: options?.signal ?? undefined })
      const missing = this.ctx.tools
        .list()
        .filter((own) => !conversation.header.tools?.some(({ name }) => name === own.name))
      const added = asList(asFields(codec.request({ header: { tools: missing }, messages: [] })).tools)
      const tools = added.length > 0 && { tools: [...asList(body.tools), ...added] }
      const send = async (history: unknown[] | undefined) => {
        const sent = create(history ? { ...body, ...tools, [codec.historyKey]: history } : body, options)
        return { sent, data: wants.raw ? await sent.asResponse().then(() => undefined) : await sent }
      }
      // Yield once, so that a caller who chains `asResponse()` has done so before `wants` is read.
      await Promise.resolve()
      if (!wants.stream || wants.raw) return relay.whole(send, ({ data }) => data)
      const { response, chunks } = await relay.streamed(send, { chunksOf: ({ data }) => data as Stream, isPreamble })
      const stream = response.data as Stream
      return {
        ...response,
        data: new (stream.constructor as StreamClass)(() => chunks, stream.controller, this.#client),
      }
    })
  }
}
