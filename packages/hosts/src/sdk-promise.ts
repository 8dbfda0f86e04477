/** What `create` returns in the clients of OpenAI and Anthropic. */
export interface SdkPromise extends Promise<unknown> {
  asResponse(): Promise<unknown>
  withResponse(): Promise<object>
  /** The clients' own helpers derive one such promise from another with it. */
  _thenUnwrap(transform: (data: unknown) => unknown): SdkPromise
  /** Anthropic's tool runner waits for the response with it, and reads a streamed body itself. */
  _responseProps(): Promise<unknown>
}

/** The request that was answered in the end, and what the caller gets of it. */
interface Answered {
  readonly sent: SdkPromise
  readonly data: unknown
}

/** `raw` is set once the caller has asked for the HTTP response alone, whose body is then theirs to read. */
interface Wants {
  raw: boolean
  readonly stream: boolean
}

/** The clients hide the request's id on their result, where a copy would lose it. */
function withRequestId(result: unknown, source: unknown): unknown {
  const id = Object.getOwnPropertyDescriptor(Object(source), '_request_id')
  return id && result !== source ? Object.defineProperty(Object(result), '_request_id', id) : result
}

function derived(answered: Promise<Answered>, wants: Wants): SdkPromise {
  const data = answered.then(({ data }) => data)
  // The caller may take the failure through `withResponse` and never look at this promise.
  data.catch(() => undefined)
  return Object.assign(data, {
    asResponse() {
      wants.raw = true
      return answered.then(({ sent }) => sent.asResponse())
    },
    withResponse: () => answered.then(async ({ sent, data }) => ({ ...(await sent.withResponse()), data })),
    _responseProps() {
      wants.raw ||= wants.stream
      return answered.then(({ sent }) => sent._responseProps())
    },
    _thenUnwrap(transform: (data: unknown) => unknown) {
      const next = answered.then(({ sent, data }) => ({ sent, data: withRequestId(transform(data), data) }))
      return derived(next, wants)
    },
  })
}

/** Such a promise for a request that is sent later, and maybe more than once. */
export function sdkPromise(stream: boolean, send: (wants: Wants) => Promise<Answered>): SdkPromise {
  const wants = { raw: false, stream }
  return derived(send(wants), wants)
}
