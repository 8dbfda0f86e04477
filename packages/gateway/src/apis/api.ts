import type { Fields } from '#core'
import { asFields } from '#formats'
import type { Endpoint } from '#hosts'

/** Whether a call of this name is Foldback's to answer, and so is kept from the client. */
export type IsOurs = (name: unknown) => boolean

/**
 * Makes one reply for the client out of the replies of several rounds, without our own calls. A chunk that needs no
 * change comes out as the very object that went in.
 */
export interface Splicer {
  /** The chunks to send now, for one of the upstream's. It keeps back those that would end the client's reply. */
  take(chunk: Fields): Fields[]
  /** Another round follows, so what was kept back is dropped. */
  goOn(): void
  /** The chunks that end the client's reply. */
  end(): Fields[]
  /** An event that says only that the reply is still coming, if the API has one that is valid at this point. */
  heartbeat(): Fields | undefined
}

/** What went wrong, in no API's shape yet. */
export interface Fault {
  readonly status: number
  readonly code: string
  readonly message: string
}

/** What the gateway must know of one API, beside how its requests are read. */
export interface Api {
  readonly endpoint: Endpoint
  readonly maker: 'anthropic' | 'openai'
  /** The end of the path to which its requests are posted. */
  readonly path: RegExp
  /** Whether a chunk ends a stream. `[DONE]` always does. */
  isLast(chunk: Fields): boolean
  splicer(isOurs: IsOurs): Splicer
  /** The same as a splicer, for whole responses. */
  join(responses: readonly Fields[], isOurs: IsOurs): Fields
  /** The chunks that tell of an error once a stream has begun. `error` is the `error` field of a response. */
  failure(error: Fields): Fields[]
  /** Whether the gateway can go on from the reply to this request. */
  canGoOn(body: Fields): boolean
  /** Whether the request asks for JSON, which the texts of two rounds together would not be. */
  isStructured(body: Fields): boolean
  /** Whether the request leaves the model the choice of a tool, but not that of calling none. */
  demandsCall(body: Fields): boolean
  /** Whether a part of a reply, other than a call, needs the client's answer before the model can go on. */
  asksClient?(part: Fields): boolean
  /** The request of a later round, with what the provider needs to hear again of the `response` before it. */
  following?(body: Fields, response: Fields): Fields
  /** Whether the provider keeps its response to this request, so that a client may go on from its id. */
  isStored?(body: Fields): boolean
  /** What a chunk tells of the whole response, beside its content. */
  envelopeIn?(chunk: Fields): unknown
  /** The fields that forbid any call of a tool. */
  readonly noCalls: Fields
  /** Turns a copy of the client's request, which already ends with our instruction, into one for a summary. */
  forSummary(body: Fields, cap: number): Fields
}

export function isJsonFormat(format: unknown): boolean {
  return String(asFields(format).type).startsWith('json')
}

export function without(fields: unknown, ...keys: string[]): Fields {
  return Object.fromEntries(Object.entries(asFields(fields)).filter(([key]) => !keys.includes(key)))
}
