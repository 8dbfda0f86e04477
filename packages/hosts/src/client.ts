// The clients of OpenAI and Anthropic are built alike, so one wrapper serves both.
import { z } from 'zod'
import { type Abortable, type Context, type Fields, parse, type ToolCall } from '#core'
import { asFields, type ProviderCodec } from '#formats'
import { type Endpoint, relayBody } from './endpoints.js'
import { clientSchema } from './llm.js'
import { adapterShape, type SessionOptions, sessionSchema } from './options.js'
import { runTool, writeResult } from './own-tools.js'
import { type Answered, type SdkPromise, type SdkStream, sdkClassOf, sdkPromise } from './sdk-promise.js'

/** A part of a client that has a `create` method. */
export interface Resource {
  /** Leads to it from the client. */
  readonly path: readonly string[]
  readonly endpoint: Endpoint
  /** Its method, if any, that runs a tool loop. That loop can answer only the tools that it was given. */
  readonly loop?: string
}

export type ClientOptions<Client> = SessionOptions & {
  client: Client
  /** False for a loop that cannot hand calls to `foldback.answer`. Only the request's own tools are then declared. */
  declareTools?: boolean | undefined
}

type RequestOptions = Abortable & { readonly headers?: unknown }
type Create = (body: Fields, options?: RequestOptions) => SdkPromise

/** The user agents of frameworks that take a client, and run only the tools that they were given. */
const CLOSED_LOOPS = [
  // The OpenAI Agents SDK ends the run at a call of any other tool.
  /^Agents\/JavaScript\b/,
]

function isFromClosedLoop({ headers }: RequestOptions): boolean {
  const entries = headers instanceof Headers ? [...headers] : Object.entries(asFields(headers))
  const agent = entries.find(([name]) => name.toLowerCase() === 'user-agent')?.[1]
  return CLOSED_LOOPS.some((pattern) => pattern.test(String(agent)))
}

function clientOptionsSchema(resource: string) {
  const client = clientSchema<object>(resource).unwrap()
  return z.strictObject({ ...adapterShape, session: sessionSchema, client, declareTools: z.boolean().default(true) })
}

function at(root: object, path: readonly string[]): Fields | undefined {
  return path.reduce<Fields | undefined>((parent, key) => parent?.[key] as Fields | undefined, root as Fields)
}

/** A resource like `original` that belongs to `client`, so that its helpers, such as `stream`, call that client. */
function resourceOn(client: object, original: Fields): Fields {
  const Class = Object.getPrototypeOf(original)?.constructor
  return Class?.prototype.create ? new Class(client) : Object.create(original)
}

/** A client whose calls go through one session. The client that it was made from is not changed. */
export class WrappedClient {
  readonly #client: object
  readonly #declaresTools: boolean
  readonly #options: SessionOptions

  constructor(
    readonly ctx: Context,
    options: unknown,
    readonly resources: readonly [Resource, ...Resource[]],
  ) {
    const schema = clientOptionsSchema(resources[0].path[0] ?? '')
    const { client, declareTools, ...rest } = parse(schema, options, 'bad-options', 'withFoldback')
    this.#client = client
    this.#declaresTools = declareTools
    this.#options = rest
  }

  /** The client as its user sees it, with `foldback` beside its resources. */
  proxy(foldback: object, client: object = this.#client, addsTools = this.#declaresTools): object {
    const own: Fields = {
      foldback,
      withOptions: (options: unknown) => this.proxy(foldback, Object(client).withOptions(options), addsTools),
    }
    const proxy = new Proxy(client, {
      get(target, key) {
        const value: unknown = Reflect.get(Object.hasOwn(own, key) ? own : target, key)
        // A client's methods use private fields, which a proxy does not have.
        return typeof value === 'function' && key !== 'constructor' ? value.bind(target) : value
      },
    })
    for (const { path, endpoint, loop } of this.resources) {
      const original = at(client, path)
      if (!original) continue
      const wrapped = Object.assign(resourceOn(proxy, original), {
        create: this.#create(client, original, endpoint, addsTools),
      })
      if (addsTools && loop && loop in wrapped) {
        wrapped[loop] = (...given: unknown[]) => Object(at(this.proxy(foldback, client, false), path))[loop](...given)
      }
      const parent = path.slice(0, -1).reduce((holder: Fields, key, depth) => {
        if (!Object.hasOwn(holder, key)) holder[key] = Object.create(at(client, path.slice(0, depth + 1)) ?? null)
        return holder[key] as Fields
      }, own)
      parent[String(path.at(-1))] = wrapped
    }
    return proxy
  }

  /** The messages that answer a call, in a codec's format. Undefined if the tool is not Foldback's. */
  async answer(codec: ProviderCodec, call: ToolCall | undefined, options?: Abortable): Promise<unknown[] | undefined> {
    if (!call || !this.ctx.tools.has(call.name)) return undefined
    return writeResult(codec, call, await runTool(this.ctx, this.#options.session, call, options))
  }

  /** Every request is sent by the original's own `create`, so its signing, retries, `fetch` and tracing all apply. */
  #create(client: object, original: Fields, endpoint: Endpoint, addsTools: boolean): Create {
    // A tracing library may give a plain copy of a client. The resources of that copy still hold the real one.
    const Sdk = [client, ...Object.values(original)].map(sdkClassOf).find(Boolean)
    return (body, options) => {
      const signal = options?.signal ?? undefined
      const answer = async (isRaw: () => boolean): Promise<Answered> => {
        const call = { endpoint, body, signal, addsTools: addsTools && !isFromClosedLoop(options ?? {}) }
        const { relay, bodyWith } = relayBody(this.ctx, this.#options, call)
        const send = async (history: unknown[] | undefined): Promise<Answered> => {
          const sent = (original as { create: Create }).create(bodyWith(history), options)
          return { sent, data: isRaw() ? await sent.asResponse().then(() => undefined) : await sent }
        }
        // Yield once, so that a caller who chains `asResponse()` has done so before `isRaw` is asked.
        await Promise.resolve()
        if (!body.stream || isRaw()) return relay.whole(send, ({ data }) => data)
        const chunksOf = ({ data }: Answered) => data as SdkStream
        const { response, chunks } = await relay.streamed(send, { chunksOf, isPreamble: endpoint.isPreamble })
        return { ...response, chunks }
      }
      return sdkPromise(Sdk, answer, { signal })
    }
  }
}
