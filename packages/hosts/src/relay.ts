import {
  type Abortable,
  type AssistantMessage,
  type Context,
  type Conversation,
  checkUnanswered,
  FoldbackError,
  type Header,
  hasCode,
  type Session,
  type SyncReport,
  statedBy,
} from '#core'
import { defined, type ProviderCodec } from '#formats'
import { withHostMarks } from './cache-marks.js'
import type { SessionOptions } from './options.js'

/** One call of a host to its model. */
export interface HostCall extends Abortable {
  readonly codec: ProviderCodec
  /** The host's request, as the codec reads it. */
  readonly conversation: Conversation
  /** What the request does not say, such as its provider. */
  readonly header?: Header
}

/** Sends the host's request with `history` in the place of its own. Undefined leaves it as the host wrote it. */
export type Send<Response> = (history: unknown[] | undefined) => PromiseLike<Response>

/** How to look into a response that streams. */
export interface StreamShape<Response, Chunk> {
  chunksOf(response: Response): AsyncIterable<Chunk>
  /** Whether a chunk only says that a reply is coming. Those are held back, since an overflow may still follow. */
  isPreamble(chunk: Chunk): boolean
}

interface Attempt {
  readonly history: unknown[] | undefined
  record(reply: AssistantMessage): Promise<void>
  /** True if the request has shrunk because of this error, and is to be sent again. */
  recovers(error: unknown): Promise<boolean>
}

const PASSED: Attempt = { history: undefined, record: async () => undefined, recovers: async () => false }

/** The reply, or the codec's word for why there is none. */
function tryReading(read: () => AssistantMessage): AssistantMessage | FoldbackError {
  try {
    return read()
  } catch (error) {
    if (error instanceof FoldbackError) return error
    throw error
  }
}

/**
 * Takes one call through a session, for every adapter: it syncs, derives the request, sends it, tries again after an
 * overflow, and appends the reply. Whatever else the provider answers reaches the host unchanged, errors too.
 */
export class Relay {
  #synced: { session: Session; report: SyncReport } | undefined

  constructor(
    readonly ctx: Context,
    readonly options: SessionOptions,
    readonly call: HostCall,
  ) {}

  /** `replyIn` picks what the codec reads. If that is no reply, the next sync stores what the host makes of it. */
  whole<Response>(send: Send<Response>, replyIn: (response: Response) => unknown): Promise<Response> {
    return this.#run(async ({ history, record, recovers }) => {
      const response = await send(history)
      const reply = tryReading(() => this.call.codec.reply(replyIn(response)))
      if (!(reply instanceof FoldbackError)) await record(reply)
      else if (await recovers(reply)) return undefined
      return { result: response }
    })
  }

  /** The reply is in the log by the time that `chunks` ends. One that was cut off is left to the next sync. */
  streamed<Response, Chunk>(
    send: Send<Response>,
    { chunksOf, isPreamble }: StreamShape<Response, Chunk>,
  ): Promise<{ response: Response; chunks: AsyncIterableIterator<Chunk> }> {
    return this.#run(async ({ history, record, recovers }) => {
      const response = await send(history)
      const source = chunksOf(response)[Symbol.asyncIterator]()
      const seen: Chunk[] = []
      for (let next = await source.next(); !next.done; next = await source.next()) {
        seen.push(next.value)
        if (!isPreamble(next.value)) break
      }
      const read = () => tryReading(() => this.call.codec.streamedReply(seen))
      // Only a provider's own error has a cause: any stream is unfinished at this point.
      const opening = read()
      if (opening instanceof FoldbackError && opening.cause && (await recovers(opening))) {
        await source.return?.()
        return undefined
      }
      const finish = async (): Promise<void> => {
        const reply = read()
        if (!(reply instanceof FoldbackError)) await record(reply)
      }
      return { result: { response, chunks: passOn(seen, source, finish) } }
    })
  }

  /** `work` returns nothing to be run again. */
  async #run<Result>(work: (attempt: Attempt) => Promise<{ result: Result } | undefined>): Promise<Result> {
    for (let retries = 0; ; retries++) {
      const attempt = await this.#unlessDown(() => this.#attempt(retries), PASSED)
      const outcome = await work(attempt).catch(async (error) => {
        if (!(await attempt.recovers(error))) throw error
      })
      if (outcome) return outcome.result
    }
  }

  async #attempt(retries: number): Promise<Attempt> {
    const { codec, conversation, signal } = this.call
    this.#synced ??= await this.#sync()
    const { session, report } = this.#synced
    const host = { messages: conversation.messages, origins: report.origins, format: codec.name }
    const request = ({ header, messages }: Conversation): unknown[] =>
      codec.history({ header, messages: withHostMarks(messages, session.state.nodes, host) })
    checkUnanswered(session.id, session.state, report.head)
    const { body, basis } = await session.prepare({ ...codec, request }, { signal })
    return {
      history: body,
      recovers: (error) => this.#unlessDown(() => session.requestFailed(error, { signal, retries }), false),
      record: async (reply) => {
        // The reply has been paid for, and the host holds it: its next sync stores what cannot be stored now.
        await session
          .appendReply(reply, basis, { signal })
          .catch((error) => this.#warn('a reply was not stored', error))
      },
    }
  }

  async #sync(): Promise<{ session: Session; report: SyncReport }> {
    const { conversation, signal } = this.call
    const { window, outputReserve } = this.options
    const header = { ...statedBy(conversation.header), ...defined({ ...this.call.header, window, outputReserve }) }
    const session = await this.ctx.sessions.open(this.options.session, undefined, { signal })
    return { session, report: await session.sync(conversation.messages, { header, signal }) }
  }

  async #unlessDown<T>(work: () => Promise<T>, fallback: T): Promise<T> {
    try {
      return await work()
    } catch (error) {
      const isDown = hasCode(error, 'database-unavailable', 'database-locked')
      if (!isDown || this.options.whenDatabaseDown !== 'pass') throw error
      this.#warn('a request was passed through', error)
      return fallback
    }
  }

  #warn(what: string, error: unknown): void {
    const kind = error instanceof FoldbackError ? error.code : Object(error).name
    this.ctx.logger.warn({ session: this.options.session, error: kind }, what)
  }
}

/** Yields the chunks so far and then the rest, which it adds to them. `finish` also runs if the reader stops early. */
async function* passOn<Chunk>(
  seen: Chunk[],
  source: AsyncIterator<Chunk>,
  finish: () => Promise<void>,
): AsyncIterableIterator<Chunk> {
  try {
    yield* seen.slice()
    for (let next = await source.next(); !next.done; next = await source.next()) {
      seen.push(next.value)
      yield next.value
    }
  } finally {
    await source.return?.()
    await finish()
  }
}
