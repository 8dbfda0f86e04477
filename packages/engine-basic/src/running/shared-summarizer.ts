import { FoldbackError, hasCode, messageOf, type Summarizer, unlessFailed } from '#core'
import { backingOff, summaryFailed } from '../summarizing/calls.js'
import { callSummarizer } from '../summarizing/logged-call.js'
import type { Dependencies } from './dependencies.js'

/** The engine's summarizer as other plugins get it. A pruner's calls share the session's cap and its back-off. */
export function sharedSummarizer(deps: Dependencies): Summarizer {
  return {
    get name() {
      return deps.summarizer().name
    },
    get free() {
      return deps.summarizer().free
    },
    async summarize(request) {
      const { session, signal } = request
      const summarizer = deps.summarizer(request)
      if (!session || summarizer.free) return summarizer.summarize(request)
      if (backingOff(session.state))
        throw new FoldbackError('call-cap', 'the last summary failed, so the next waits some steps')
      try {
        return await callSummarizer(
          { session, summarizer, purpose: 'prune', input: { state: session.state }, maxCalls: deps.options.maxCalls },
          request,
        )
      } catch (error) {
        // A pruner leaves a summary little room, so one that was refused says nothing against the summarizer.
        const isItsFault =
          hasCode(error, 'model-timeout') || !(signal?.aborted || hasCode(error, 'call-cap', 'bad-summary'))
        if (isItsFault) await unlessFailed(session.append(summaryFailed(messageOf(error))))
        throw error
      }
    },
  }
}
