// `create` must return the SDK's own `APIPromise` at once, since the SDK's helpers use its private methods. But a pass
// comes before the request, and an overflow makes several. So the user's client sends, and a second client of the same
// SDK makes the promise: its `post` takes options that resolve later, and its `fetch` only plays our answer back.
import type { Abortable, Fields } from '#core'

/** The public part of what `create` returns in the clients of OpenAI and Anthropic. */
export interface SdkPromise extends Promise<unknown> {
  asResponse(): Promise<Response>
  withResponse(): Promise<object>
}

export interface SdkStream extends AsyncIterable<Fields> {
  readonly controller: AbortController
}

export type SdkClass = new (options: Fields) => { post(path: string, options: Promise<Fields>): SdkPromise }

/** The request that was answered in the end. */
export interface Answered {
  readonly sent: SdkPromise
  /** What `sent` gave. Undefined if the body was left to the caller. */
  readonly data: unknown
  /** If `data` is a stream, these are to be read in its place. */
  readonly chunks?: AsyncIterator<Fields>
}

/** The client that plays back reaches no server, and leaves retries, limits, logs and traces to the user's client. */
const PLAYBACK = {
  apiKey: 'none',
  baseURL: 'https://playback.invalid',
  maxRetries: 0,
  streamIdleTimeout: null,
  logLevel: 'off',
  openTelemetry: false,
  dangerouslyAllowBrowser: true,
}

/** The SDK's plain client class: the one from which those for Azure, Bedrock and Vertex inherit their `post`. */
export function sdkClassOf(client: unknown): SdkClass | undefined {
  const prototype = client instanceof Object ? Object.getPrototypeOf(client) : null
  if (!prototype) return undefined
  const isClient = Object.hasOwn(prototype, 'post') && Object.hasOwn(prototype, 'withOptions')
  return sdkClassOf(prototype) ?? (isClient ? prototype.constructor : undefined)
}

/** The chunks as server-sent events. None is read before the caller asks, so one who stops early stops the source. */
function eventsOf(chunks: AsyncIterator<Fields>, source: AbortController): ReadableStream<Uint8Array> {
  const encoder = new TextEncoder()
  const pull = async (controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
    const { done, value } = await chunks.next()
    if (done) return controller.close()
    const name = typeof value?.type === 'string' ? `event: ${value.type}\n` : ''
    controller.enqueue(encoder.encode(`${name}data: ${JSON.stringify(value)}\n\n`))
  }
  const cancel = async (): Promise<void> => {
    source.abort()
    await chunks.return?.()
  }
  return new ReadableStream({ pull, cancel }, { highWaterMark: 0 })
}

async function playBack({ sent, data, chunks }: Answered, hangUp: AbortSignal): Promise<Response> {
  // A tracing library may have made a plain promise of the SDK's.
  const headers = new Headers((await sent.asResponse?.())?.headers)
  for (const name of ['content-length', 'content-encoding']) headers.delete(name)
  headers.set('content-type', chunks ? 'text/event-stream' : 'application/json')
  if (!chunks) return new Response(JSON.stringify(data ?? null), { headers })
  const { controller } = data as SdkStream
  if (hangUp.aborted) controller.abort()
  hangUp.addEventListener('abort', () => controller.abort(), { once: true })
  return new Response(eventsOf(chunks, controller), { headers })
}

function throughSdk(Sdk: SdkClass, answered: Promise<Answered>, { signal }: Abortable): SdkPromise {
  const fetch = async (_: unknown, init: { signal: AbortSignal }) => playBack(await answered, init.signal)
  // An error of ours rejects the options, so the SDK hands it on as it is, and its clock starts after the pass.
  const options = answered.then(({ data, chunks }) => {
    if (chunks && signal?.aborted) (data as SdkStream).controller.abort()
    return { stream: chunks !== undefined, signal }
  })
  const promise = new Sdk({ ...PLAYBACK, fetch }).post('/', options)
  // The caller may take a failure through `withResponse`, and never look at this promise.
  promise.asResponse().catch(() => undefined)
  return promise
}

/** For a stand-in that is no client of an SDK, and so has none of its helpers either. */
function plainly(answered: Promise<Answered>): Promise<unknown> {
  const promise = answered.then(({ data, chunks }) =>
    chunks ? Object.assign(Object(data), { [Symbol.asyncIterator]: () => chunks }) : data,
  )
  promise.catch(() => undefined)
  return promise
}

/**
 * The promise for a request that is sent later, and maybe more than once. `send` is told whether the caller has asked
 * for the HTTP response alone, whose body is then theirs to read.
 */
export function sdkPromise(
  Sdk: SdkClass | undefined,
  send: (isRaw: () => boolean) => Promise<Answered>,
  options: Abortable,
): SdkPromise {
  let raw = false
  const answered = send(() => raw)
  const promise = Sdk ? throughSdk(Sdk, answered, options) : plainly(answered)
  return Object.assign(promise, {
    asResponse() {
      raw = true
      return answered.then(({ sent }) => sent.asResponse())
    },
    withResponse: () => answered.then(async ({ sent }) => ({ ...(await sent.withResponse()), data: await promise })),
  })
}
