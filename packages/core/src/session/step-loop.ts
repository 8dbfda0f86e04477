import type { NewEvent } from '../model/events.js'
import type { AssistantMessage } from '../model/message.js'
import type { Llm, WithLlm } from '../seams/llm.js'
import type { Session } from './session.js'

export interface PreparedRequest<Body> {
  readonly body: Body
  /** Pass it to `appendReply`. */
  readonly basis: number
  /** True if there is nothing for the model to answer yet. */
  readonly endsWithReply: boolean
}

/** Appends a reply, and in the same batch any events of the caller's own about it. */
export type RecordReply = (reply: AssistantMessage, followedBy?: readonly NewEvent[]) => Promise<AssistantMessage>

/** A request, with the session that it was derived from and the way to append its reply. */
export interface Prepared<Body> {
  readonly session: Session
  readonly request: PreparedRequest<Body>
  /** The step's own model, as this request's session is to use it. */
  readonly llm?: Llm | undefined
  readonly record: RecordReply
}

/** What came of sending one request. The step loop either accepts it, or discards it and sends a smaller request. */
export interface Answer<Result> {
  /** Set if the provider refused the request, whether by an error, in its response, or at the start of its stream. */
  readonly refusal?: { readonly error: unknown } | undefined
  /** Ends the step. `record` appends the reply to the log, now or whenever a stream has delivered all of it. */
  accept(record: RecordReply): Result | Promise<Result>
  /** Lets go of the response. */
  discard?(): unknown
}

/** Carries a request to a provider, by whatever means. An error that it throws ends the step with no other try. */
export type Transport<Body, Result> = (request: PreparedRequest<Body>) => Promise<Answer<Result>>

/** The answer of a provider that threw `error`. Accepting it throws that error. */
export function refusedWith(error: unknown): Answer<never> {
  return { refusal: { error }, accept: () => Promise.reject(error) }
}

/**
 * The one step loop, behind `session.step` and every adapter: derive a request that fits, send it, and after a refusal
 * try again if the surface has shrunk.
 */
export async function runStep<Body, Result>(
  prepare: () => Promise<Prepared<Body>>,
  transport: Transport<Body, Result>,
  { signal, llm: given }: WithLlm,
): Promise<Result> {
  for (let retries = 0; ; retries++) {
    const { session, request, record, llm = given } = await prepare()
    const answer = await transport(request)
    if (!answer.refusal || !(await session.requestFailed(answer.refusal.error, { signal, llm, retries }))) {
      return answer.accept(record)
    }
    await answer.discard?.()
  }
}
