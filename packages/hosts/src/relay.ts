import {
  type Answer,
  type AssistantMessage,
  type Context,
  type Conversation,
  FoldbackError,
  type Header,
  type HostedOptions,
  type HostHistory,
  hasCode,
  invitingOnlyTo,
  kindOf,
  logCutOff,
  type Message,
  prepareHosted,
  refusedWith,
  runStep,
  type Session,
  type SessionState,
  statedBy,
  type Transport,
  type WithLlm,
  withHostMessages,
} from '#core'
import { defined, type ProviderCodec } from '#formats'
import { withHostMarks } from './cache-marks.js'
import type { SessionOptions } from './options.js'
import { passingOn } from './passing-on.js'
import { isImmutable } from './recent-arrays.js'

/** One call of a host to its model. */
export interface HostCall extends WithLlm {
  readonly codec: ProviderCodec
  /** The host's request, as the codec reads it. */
  readonly conversation: Conversation
  /** What the request does not say, such as its provider. */
  readonly header?: Header
  /** False if the request goes out with only its own tools. Otherwise the plugins' tools are taken to be added. */
  readonly addsTools?: boolean
  /**
   * Called before a request is sent for a session with a redaction or a filter. The history needs no care; whatever
   * else the request holds, such as its tools, should go through `erase`.
   */
  readonly onErasing?: (erase: <Json>(value: Json) => Promise<Json>) => Promise<void>
}

/** Sends the host's request with `history` in the place of its own. Undefined leaves it as the host wrote it. */
export type Send<Response> = (history: unknown[] | undefined) => PromiseLike<Response>

/** The parts of a context that a call needs. */
export type RelayContext = Pick<Context, 'sessions' | 'tools' | 'logger'>

/** One try at a call: the history to send, and what it was derived from. */
export interface Attempt {
  readonly history: unknown[]
  /** That history as messages, among which are the host's very own. */
  readonly conversation: Conversation
  readonly session: Session
  readonly state: SessionState
}

/** Carries one try to the provider. It gets none if the database is down, and the host's request goes as it is. */
export type Exchange<Result> = (attempt: Attempt | undefined) => Promise<Answer<Result>>

/** How to look into a response that streams. */
export interface StreamShape<Response, Chunk> {
  chunksOf(response: Response): AsyncIterable<Chunk>
  /** Whether a chunk only says that a reply is coming. Those are held back, since an overflow may still follow. */
  isPreamble(chunk: Chunk): boolean
}

/** The reply, or the codec's word for why there is none. */
export function tryReading(read: () => AssistantMessage): AssistantMessage | FoldbackError {
  try {
    return read()
  } catch (error) {
    if (error instanceof FoldbackError) return error
    throw error
  }
}

/** The provider's refusal, if a stream opens with one. A codec fails on any unfinished stream, but then gives no cause. */
export function refusalOpening(codec: ProviderCodec, chunks: readonly unknown[]): Answer<unknown>['refusal'] {
  const read = tryReading(() => codec.streamedReply(chunks))
  return read instanceof FoldbackError && read.cause ? { error: read } : undefined
}

/**
 * Takes one call of a host through a session, for any adapter: it syncs the host's history, and runs the step loop.
 * Whatever the provider answers in the end reaches the host unchanged, errors too.
 */
export class Relay {
  readonly #ctx: RelayContext
  readonly #options: SessionOptions
  readonly #call: HostCall

  constructor(ctx: RelayContext, options: SessionOptions, call: HostCall) {
    this.#ctx = ctx
    this.#options = options
    this.#call = call
  }

  /** `replyIn` picks what the codec reads. If that is no reply, the next sync stores what the host makes of it. */
  whole<Response>(send: Send<Response>, replyIn: (response: Response) => unknown): Promise<Response> {
    return this.run(async (attempt) => {
      const response = await send(attempt?.history)
      const reply = tryReading(() => this.#call.codec.reply(replyIn(response)))
      if (reply instanceof FoldbackError) return { refusal: { error: reply }, accept: () => response }
      return { accept: (record) => record(reply).then(() => response) }
    })
  }

  /** The reply is in the log by the time that `chunks` ends. Of one that was cut off, the chunks are. */
  streamed<Response, Chunk>(
    send: Send<Response>,
    { chunksOf, isPreamble }: StreamShape<Response, Chunk>,
  ): Promise<{ response: Response; chunks: AsyncIterableIterator<Chunk> }> {
    return this.run(async (attempt) => {
      const response = await send(attempt?.history)
      const source = chunksOf(response)[Symbol.asyncIterator]()
      const seen: Chunk[] = []
      try {
        for (let next = await source.next(); !next.done; next = await source.next()) {
          seen.push(next.value)
          if (!isPreamble(next.value)) break
        }
      } catch (error) {
        await this.cutOff(attempt, seen)
        throw error
      }
      const { codec, signal } = this.#call
      const { start, ended } = passingOn({ seen, source, signal })
      return {
        ended,
        refusal: refusalOpening(codec, seen),
        discard: () => source.return?.(),
        accept: (record) => ({
          response,
          chunks: start(async (failure) => {
            const reply = tryReading(() => codec.streamedReply(seen))
            if (!(reply instanceof FoldbackError) && !signal?.aborted) return void (await record(reply))
            await this.cutOff(attempt, seen)
            throw failure?.error ?? signal?.reason ?? reply
          }),
        }),
      }
    })
  }

  /** @internal Logs what a stream gave before it was cancelled or broke. What the host keeps of it comes with its next call. */
  async cutOff(attempt: Attempt | undefined, chunks: readonly unknown[]): Promise<void> {
    if (attempt && chunks.length > 0)
      await logCutOff(attempt.session, { codec: this.#call.codec, basis: attempt.state.head }, chunks)
  }

  /** @internal The same call, after a round of which the host knows nothing: a reply with `withheld` calls, and their results. */
  after(round: readonly Message[]): Relay {
    const { header, messages } = this.#call.conversation
    const conversation = { header, messages: [...messages, ...round] }
    return new Relay(this.#ctx, this.#options, { ...this.#call, conversation })
  }

  /** @internal For a transport that neither `whole` nor `streamed` suits. */
  async run<Result>(exchange: Exchange<Result>): Promise<Result> {
    const { codec, conversation, signal, llm, addsTools = true } = this.#call
    const { session: id, window, outputReserve, whenDatabaseDown, onMismatch = 'link', labels, parent } = this.#options
    const header = {
      ...statedBy(conversation.header),
      ...defined({ ...this.#call.header, window, outputReserve }),
      hostOwned: true,
    }
    /** The provider's last answer, unless the step loop has discarded it. */
    let standing: Answer<Result> | undefined
    const transport: Transport<Attempt, Result> = async ({ body }) => {
      const answer = await exchange(body).catch(refusedWith)
      standing = answer
      return {
        refusal: answer.refusal,
        ended: answer.ended,
        discard() {
          standing = undefined
          return answer.discard?.()
        },
        accept: (record) =>
          answer.accept((reply, followedBy) =>
            record(reply, followedBy).catch((error) => this.#unrecorded(reply, error)),
          ),
      }
    }
    let isErasing = false
    const onErasing: NonNullable<HostedOptions['onErasing']> = async (eraser) => {
      isErasing = true
      await this.#call.onErasing?.((value) => eraser.foreign(value, { signal }))
    }
    const asSent: NonNullable<HostedOptions['asSent']> = (shown, history) => ({
      header: isErasing ? shown.header : { ...shown.header, system: conversation.header.system },
      messages: invitingOnlyTo(
        shown.header,
        withHostMessages(shown.nodes, history, (ours, theirs) => withHostMarks(ours, theirs, codec.name)),
      ),
    })
    const write = (state: SessionState, history: HostHistory, session: Session): Attempt => {
      const sent = asSent(state, history)
      return { history: codec.history(sent), conversation: sent, session, state }
    }
    const { sessions, tools } = this.#ctx
    const host = { sessions, tools: addsTools ? tools : { declareIn: (own: Header) => own } }
    const prepare = (startedAt: number) =>
      prepareHosted(host, id, conversation.messages, write, {
        codec,
        header,
        onMismatch,
        labels,
        parent,
        signal,
        llm,
        asSent,
        onErasing,
        isImmutable: isImmutable(conversation),
        startedAt,
      })
    try {
      return await runStep(prepare, transport, { signal })
    } catch (error) {
      if (whenDatabaseDown !== 'pass' || !hasCode(error, 'database-unavailable', 'database-locked')) throw error
      this.#warn('a request was passed through', error)
      return (standing ?? (await exchange(undefined))).accept(async (reply) => reply)
    }
  }

  /** The reply has been paid for, so the host gets it all the same. Its next sync stores it. */
  #unrecorded(reply: AssistantMessage, error: unknown): AssistantMessage {
    this.#warn('a reply was not stored', error)
    return reply
  }

  #warn(what: string, error: unknown): void {
    this.#ctx.logger.warn({ session: this.#options.session, error: kindOf(error) }, what)
  }
}
