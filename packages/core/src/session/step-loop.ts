import { deadlineOf } from '../compaction/deadline.js'
import type { NewEvent } from '../model/events.js'
import type { AssistantMessage } from '../model/message.js'
import { Activity } from '../observing/activity.js'
import { Inference } from '../observing/inference.js'
import type { Llm, WithLlm } from '../seams/llm.js'
import { conversationOf } from '../surface/request.js'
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
  /** For a stream that is read after `accept` has returned: settles when it has ended, however it did. So does the step. */
  readonly ended?: Promise<unknown> | undefined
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
 * try again if the surface has shrunk. `prepare` is told when the step began, since one deadline covers all of its tries.
 */
export async function runStep<Body, Result>(
  prepare: (startedAt: number) => Promise<Prepared<Body>>,
  transport: Transport<Body, Result>,
  options: WithLlm,
): Promise<Result> {
  const step = new Activity({ name: 'foldback.step', duration: 'foldback.step.duration' })
  try {
    return await step.run(() => untilAccepted(prepare, transport, options, step))
  } catch (error) {
    step.end({ error })
    throw error
  }
}

async function untilAccepted<Body, Result>(
  prepare: (startedAt: number) => Promise<Prepared<Body>>,
  transport: Transport<Body, Result>,
  { signal, llm: given, deadline }: WithLlm,
  step: Activity,
): Promise<Result> {
  const startedAt = Date.now()
  for (let retries = 0; ; retries++) {
    const { session, request, record, llm = given } = await prepare(startedAt)
    step.describe(() => ({ ...session.observer.attributes, 'foldback.step.retries': retries }))
    const inference = inferenceOf(session)
    const answer = await inference
      .run(() => transport(request))
      .catch((error) => {
        inference.end({ error })
        throw error
      })
    const { refusal } = answer
    if (refusal) inference.end(refusal)
    const again = { signal, llm, retries, deadline: deadline ?? deadlineOf(session, startedAt) }
    if (refusal && (await session.requestFailed(refusal.error, again))) {
      await answer.discard?.()
      continue
    }
    const result = await answer.accept((reply, followedBy) => {
      inference.answered(reply)
      // A stream's reply comes in the context of whoever reads it.
      return step.run(() => record(reply, followedBy))
    })
    const end = (failure = refusal): void => {
      inference.end(failure)
      step.end(failure)
    }
    if (answer.ended)
      answer.ended.then(
        () => end(),
        (error) => end({ error }),
      )
    else end()
    return result
  }
}

function inferenceOf(session: Session): Inference {
  const { state } = session
  return new Inference(session.observer, {
    purpose: 'agent',
    header: state.header,
    conversation: () => conversationOf(state),
    isCompacted: () =>
      state.nodes.some(({ seq, origin, message }) => seq !== origin || message.source === 'checkpoint'),
  })
}
