import { z } from 'zod'
import { assistantMessage, definePlugin } from '#core'
import { draftsFinished } from '#engine-basic'
import { openaiChat } from '#formats'
import { countTokens } from '#tokens'
import type { ChatMessage } from './chat-text.js'

export const SUMMARY_TOKENS = 1500

/** Each word is one token of o200k. */
const FILLER = ' this text stands in for what a model would have written here'.split(/(?= )/)
/** A hook order that runs after every hook that may start a draft. */
const LAST_HOOK = 1_000_000

/** Filler text of `tokens` tokens. `number` makes it distinct from the run's other summaries. */
export function standInSummary(number: number, tokens: number): string {
  const title = `Summary ${number}:`
  const length = Math.max(0, tokens - countTokens(title))
  return title + Array.from({ length }, (_, index) => FILLER[index % FILLER.length]).join('')
}

export type OnSummary = (request: readonly ChatMessage[], summary: string) => void

/** Provides `ctx.llm` with a model that answers at once, and always at the same length unless its cap is lower. */
export const StandInModel = definePlugin({
  name: 'StandInModel',
  needs: ['compaction'],
  provides: ['llm'],
  options: z.strictObject({ tokens: z.int().positive(), onSummary: z.custom<OnSummary>() }),
  start(scope, { tokens, onSummary }) {
    let calls = 0
    scope.provide('llm', {
      async complete(request) {
        const summary = standInSummary(++calls, Math.min(tokens, request.maxOutputTokens))
        onSummary(openaiChat.request(request).messages, summary)
        return assistantMessage(summary)
      },
    })
    // Each step waits until its background draft is stored, so that the log does not depend on the database's speed.
    scope.on('agent/pre-step', () => draftsFinished(scope.get('compaction')), { order: LAST_HOOK })
  },
})
