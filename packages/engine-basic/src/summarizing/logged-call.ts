import {
  byDeadline,
  callEvent,
  checkUnredacted,
  deadlineOf,
  errorType,
  hasCode,
  Inference,
  kindOf,
  type Llm,
  type LoggedCall,
  type LoggedResult,
  resultEvent,
  type Session,
  type SessionState,
  type Summarizer,
  type SummaryRequest,
} from '#core'
import type { Options } from '../deciding/options.js'
import { CALLS } from '../shared/tuning.js'
import { capError, capReached } from './calls.js'
import { isModelSummarizer } from './model-summarizer.js'

export interface Caller {
  readonly session: Session
  readonly summarizer: Summarizer
  /** The state that the messages were taken from. They are not sent if a text has been redacted since. */
  readonly input: { readonly state: SessionState }
  readonly purpose: 'pass' | 'draft' | 'preview' | 'prune'
  /** Without it, calls are counted and never refused. */
  readonly maxCalls?: Options['maxCalls'] | undefined
}

type Written = Awaited<ReturnType<Summarizer['summarize']>>

/** The requests that one summary takes: one, or more if the `Llm` tries again. */
class Requests {
  /** The seq of the call that has no result yet. */
  #open: number | undefined

  constructor(
    readonly caller: Caller,
    readonly call: LoggedCall,
  ) {}

  /** The cap is checked at the very head that the event extends, so workers cannot pass it together. */
  async begin(signal: AbortSignal | undefined): Promise<void> {
    const { session, maxCalls, input } = this.caller
    const [event] = await session.transact(
      (state) => {
        checkUnredacted({ id: session.id, state }, input.state.head)
        if (maxCalls && capReached(state, maxCalls)) throw capError(maxCalls)
        return [callEvent(this.call)]
      },
      { signal },
    )
    this.#open = event?.seq
  }

  /** It ignores the caller's signal, so that an abort is logged too. A result that cannot be logged fails nothing. */
  async end(result: Omit<LoggedResult, 'call'>): Promise<void> {
    const [call, { session }] = [this.#open, this.caller]
    if (call === undefined) return
    this.#open = undefined
    const { logger } = session.observer
    const level = result.outcome === 'failed' ? 'warn' : 'debug'
    logger[level]({ ...this.call, ...result }, `summary call ${result.outcome}`)
    await session
      .append(resultEvent({ call, ...result }), { signal: AbortSignal.timeout(CALLS.resultWriteMs) })
      .catch((error) => logger.warn({ call, error: kindOf(error) }, "a summary call's result was not logged"))
  }

  /** `llm`, with each of its requests logged. The reply is logged before it is judged, as a bad one is paid for too. */
  through(llm: Llm): Llm {
    const complete: Llm['complete'] = async (request, { signal } = {}) => {
      const header = { ...request.header, ...llm.header, maxOutputTokens: request.maxOutputTokens }
      // The conversation's provider says nothing of another model's.
      const provider = header.model === request.header.model ? header.provider : llm.header?.provider
      const { session, purpose } = this.caller
      const inference = new Inference(session.observer, {
        purpose,
        header: { ...header, provider },
        conversation: () => request,
      })
      const beforeRetry = async (error: unknown): Promise<void> => {
        await this.end({ outcome: 'failed', error: errorType(error) })
        await this.begin(signal)
      }
      try {
        const reply = await inference.run(() =>
          byDeadline({ signal }, () => llm.complete(request, { signal, beforeRetry })),
        )
        inference.answered(reply)
        await this.end({ outcome: 'answered', model: reply.model, usage: reply.usage })
        return reply
      } catch (error) {
        inference.end({ error })
        throw error
      }
    }
    return { header: llm.header, complete }
  }
}

/**
 * The one way to a summarizer. Unless that is free, each request is logged and counted before it is sent, and its
 * outcome after. It ends at the request's deadline, and without one after a time that no model should need.
 */
export function callSummarizer(caller: Caller, given: SummaryRequest): Promise<Written> {
  const { session, summarizer, purpose } = caller
  const { session: _session, llm: _llm, deadline: asked, ...request } = given
  const deadline = asked ?? Math.max(deadlineOf(session), Date.now() + CALLS.longestMs)
  const patience = { deadline, signal: request.signal }
  if (summarizer.free) return byDeadline(patience, (signal) => summarizer.summarize({ ...request, signal }))

  const model = isModelSummarizer(summarizer) ? summarizer.modelFor(request.header) : undefined
  const requests = new Requests(caller, { purpose, summarizer: summarizer.name, model })
  const logged = isModelSummarizer(summarizer) ? summarizer.with((llm) => requests.through(llm)) : summarizer
  const dimensions = { 'foldback.purpose': purpose, 'foldback.summarizer': summarizer.name }
  return session.observer.trace(
    { name: 'foldback.summary', duration: 'foldback.summary.duration', dimensions },
    async () => {
      try {
        const written = await byDeadline(patience, async (signal) => {
          await requests.begin(signal)
          signal?.throwIfAborted()
          return logged.summarize({ ...request, signal })
        })
        await requests.end({ outcome: 'answered', model: written?.model, usage: written?.usage })
        return written
      } catch (error) {
        const isAborted = request.signal?.aborted && !hasCode(error, 'model-timeout')
        await requests.end({ outcome: isAborted ? 'aborted' : 'failed', error: errorType(error) })
        throw error
      }
    },
  )
}
