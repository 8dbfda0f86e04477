import { wordsOf } from './error-text.js'

/** The first generation of Claude whose thinking is tied to the history before it. */
const FIRST_BOUND_GENERATION = 5

/** Models that are not Claude, though many are served through Anthropic's API too. */
export const OTHER_MAKERS = /gpt-|gemini|deepseek|llama|qwen|stral\b|gemma|glm|kimi|minimax|mimo-|muse-|grok|\bnova-/i

/** Whether the provider refuses a model's thinking once the history in front of it has been edited. */
export function bindsThinking({ model = '', provider }: { model?: string; provider?: string }): boolean {
  const generation = /claude\D*(\d{1,2})(?!\d)/i.exec(model)?.[1]
  // Of a Claude whose name tells no generation, assume the worst: dropping thinking is always accepted.
  if (generation === undefined) return (provider === 'anthropic' && !OTHER_MAKERS.test(model)) || /claude/i.test(model)
  return Number(generation) >= FIRST_BOUND_GENERATION
}

const STALE_THINKING = /bound to a different conversation|invalid `?signature|encrypted content.*not be verified/i

/** Whether an error says that thinking in the request does not belong to the history in front of it. */
export function refusesThinking(error: unknown): boolean {
  return STALE_THINKING.test(wordsOf(error))
}
