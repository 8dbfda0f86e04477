import { responseWith } from './upstream.js'

/** How much of a stream waits for a slow client before the upstream has to. */
const BUFFERED = new ByteLengthQueuingStrategy({ highWaterMark: 64 * 1024 })
const OPENING = { headers: { 'content-type': 'text/event-stream', 'cache-control': 'no-cache' } }

/** The client's side of a call: one response, which is given whole or opened as a stream. */
export class Outlet {
  readonly response: Promise<Response>
  /** Aborts when the client hangs up. */
  readonly signal: AbortSignal
  readonly #hungUp = new AbortController()
  #resolve!: (response: Response) => void
  #reject!: (error: unknown) => void
  #writer: WritableStreamDefaultWriter<Uint8Array> | undefined
  #stream: TransformStreamDefaultController<Uint8Array> | undefined

  constructor(client: AbortSignal) {
    this.signal = this.#hungUp.signal
    this.response = new Promise((resolve, reject) => {
      this.#resolve = resolve
      this.#reject = reject
    })
    client.addEventListener('abort', () => this.cut(client.reason), { once: true })
  }

  /** Once it is, the status has gone out, and all that follows must be events. */
  get isOpen(): boolean {
    return this.#writer !== undefined
  }

  give(response: Response): void {
    this.#resolve(response)
  }

  /** Begins the stream, with the upstream's status and headers if they have come. */
  open(upstream: Response = new Response(null, OPENING)): void {
    if (this.#writer) return
    const start = (stream: TransformStreamDefaultController<Uint8Array>): void => {
      this.#stream = stream
    }
    const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>({ start }, undefined, BUFFERED)
    this.#writer = writable.getWriter()
    this.#writer.closed.catch((reason) => this.#hungUp.abort(reason))
    this.give(responseWith(upstream, readable))
  }

  async write(piece: string | Uint8Array): Promise<void> {
    if (piece.length > 0) await this.#writer?.write(typeof piece === 'string' ? Buffer.from(piece) : piece)
  }

  async close(): Promise<void> {
    await this.#writer?.close()
  }

  /** Ends the call as a broken connection does. A write that waits for the client to read fails too. */
  cut(reason: unknown): void {
    this.#reject(reason)
    this.#stream?.error(reason)
    this.#hungUp.abort(reason)
  }
}
