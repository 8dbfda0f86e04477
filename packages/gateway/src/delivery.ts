// Carries each round's response to the client, so that all of them arrive as one reply.
import {
  type AssistantMessage,
  type Fields,
  FoldbackError,
  isFields,
  parseJson,
  type ToolCall,
  type ToolSpec,
  toolCalls,
} from '#core'
import { asFields, asList } from '#formats'
import { refusalOpening, tryReading } from '#hosts'
import type { Api, Fault, IsOurs, Splicer } from './apis/api.js'
import { errorIn, faultResponse } from './errors.js'
import { COMMENT, eventFor, type Frame, framesOf, isStream } from './events.js'
import { withDigitsOf } from './integers.js'
import type { Outlet } from './outlet.js'
import { UpstreamError } from './summaries.js'
import { responseWith } from './upstream.js'

/** What came of one request to the upstream. The client has got all of it that is sure to be part of its reply. */
export interface Round {
  readonly status: number
  /** Set if the model answered in full. */
  readonly reply?: AssistantMessage | undefined
  /** The fields of the reply's response, such as its id. */
  readonly envelope?: Fields | undefined
  /** Set if the upstream refused before the model had said anything. */
  readonly refusal?: { readonly error: unknown } | undefined
  /** Makes this round the end of the client's reply. */
  end(): Promise<void>
  /** Another round follows. */
  goOn(): void
}

export class Delivery {
  /** The tools whose calls the client does not get. */
  ownTools: readonly ToolSpec[] = []
  /** What the latest round has streamed so far. */
  chunks: Fields[] = []
  readonly #api: Api
  readonly #outlet: Outlet
  readonly #isOurs: IsOurs = (name) => this.ownTools.some((tool) => tool.name === name)
  readonly #splicer: Splicer
  /** The whole responses of the earlier rounds. */
  readonly #earlier: Fields[] = []
  /** How each chunk was written, so that one which the splicer leaves alone goes on as it came. */
  readonly #texts = new WeakMap<Fields, string>()

  constructor(api: Api, outlet: Outlet) {
    this.#api = api
    this.#outlet = outlet
    this.#splicer = api.splicer(this.#isOurs)
  }

  async receive(response: Response, asked: Fields): Promise<Round> {
    if (!response.ok) return this.#refused(response)
    return isStream(response, asked) ? this.#streamed(response) : this.#whole(response, asked)
  }

  ownCallsIn(reply: AssistantMessage): ToolCall[] {
    return toolCalls(reply).filter(({ name }) => this.#isOurs(name))
  }

  /** Tells a client that streams that its reply is still coming. */
  async keepAlive(): Promise<void> {
    this.#outlet.open()
    const beat = this.#splicer.heartbeat()
    await this.#outlet.write(beat ? eventFor(beat) : COMMENT)
  }

  /** Ends the call with an error of our own. */
  fail(fault: Fault): Promise<void> {
    const { maker } = this.#api
    return this.#failWith(faultResponse(maker, fault), errorIn(maker, fault))
  }

  async #failWith(response: Response, error: Fields): Promise<void> {
    if (!this.#outlet.isOpen) return this.#outlet.give(response)
    await this.#send(this.#api.failure(error))
    await this.#outlet.close()
  }

  async #refused(response: Response): Promise<Round> {
    const { status } = response
    const bytes = await response.arrayBuffer()
    const error = new UpstreamError(response, new TextDecoder().decode(bytes))
    const { error: told } = asFields(error.error)
    const field = isFields(told) ? told : errorIn(this.#api.maker, { status, code: 'upstream', message: error.message })
    const end = () => this.#failWith(responseWith(response, bytes.byteLength > 0 ? bytes : null), field)
    return { status, refusal: { error }, end, goOn: () => undefined }
  }

  async #whole(response: Response, asked: Fields): Promise<Round> {
    const bytes = await response.arrayBuffer()
    const text = new TextDecoder().decode(bytes)
    const fields = asFields(parseJson(text))
    const read = tryReading(() => this.#api.endpoint.codec.reply(fields))
    const reply = read instanceof FoldbackError ? undefined : read
    const repeatsOurs = asList(fields.tools).some((tool) => this.#isOurs(asFields(tool).name))
    const isSpliced = reply && (repeatsOurs || this.#earlier.length > 0 || this.ownCallsIn(reply).length > 0)
    const unstreamed = { status: 502, code: 'upstream', message: 'the upstream did not stream its reply' }
    return {
      status: response.status,
      reply,
      envelope: fields,
      refusal: reply ? undefined : { error: read },
      end: () => {
        const joined = isSpliced && this.#api.join([...this.#earlier, fields], this.#isOurs)
        const body = joined ? withDigitsOf(text, JSON.stringify(joined)) : bytes
        const error = isFields(fields.error) ? fields.error : errorIn(this.#api.maker, unstreamed)
        return this.#failWith(responseWith(response, bytes.byteLength > 0 ? body : null), error)
      },
      goOn: () => {
        if (reply && !this.#api.isStructured(asked)) this.#earlier.push(fields)
      },
    }
  }

  async #streamed(response: Response): Promise<Round> {
    const { codec, isPreamble } = this.#api.endpoint
    this.#outlet.open(response)
    const frames = framesOf(response.body)
    const { chunks } = this
    let hasBegun = false
    let refusal: Round['refusal']
    /** The frame at which the reading stopped, unless the splicer has it. */
    let held: Frame | undefined
    for (let next = await frames.next(); !next.done; next = await frames.next()) {
      const { chunk, isDone } = next.value
      if (chunk) chunks.push(chunk)
      if (chunk && !hasBegun && (chunk.error || !isPreamble(chunk))) {
        hasBegun = true
        refusal = refusalOpening(codec, chunks)
      }
      if (refusal || isDone) held = next.value
      else await this.#pass(next.value)
      if (held || (chunk && this.#api.isLast(chunk))) break
    }
    const reply = tryReading(() => codec.streamedReply(chunks))
    return {
      status: response.status,
      reply: reply instanceof FoldbackError ? undefined : reply,
      envelope: this.#envelopeOf(chunks),
      refusal,
      end: async () => {
        await this.#send(this.#splicer.end())
        if (held) await this.#outlet.write(held.text)
        await drain(frames, ({ text }) => this.#outlet.write(text))
        await this.#outlet.close()
      },
      goOn: () => {
        this.#splicer.goOn()
        void drain(frames)
      },
    }
  }

  #envelopeOf(chunks: readonly Fields[]): Fields {
    const told = chunks.flatMap((chunk) => Object.entries(asFields(this.#api.envelopeIn?.(chunk))))
    return Object.fromEntries(told.filter(([, value]) => value !== null))
  }

  #pass({ chunk, text }: Frame): Promise<void> {
    if (!chunk) return this.#outlet.write(text)
    this.#texts.set(chunk, text)
    return this.#send(this.#splicer.take(chunk))
  }

  #send(chunks: readonly Fields[]): Promise<void> {
    return this.#outlet.write(chunks.map((chunk) => this.#texts.get(chunk) ?? eventFor(chunk)).join(''))
  }
}

/** A response that is read to its end leaves its connection free for the next. The reply is over, so a break is no loss. */
async function drain(frames: AsyncIterable<Frame>, use?: (frame: Frame) => Promise<void>): Promise<void> {
  try {
    for await (const frame of frames) await use?.(frame)
  } catch {}
}
