import type { Counter, Message } from '#core'

export const KINDS = ['system and tools', 'user', 'assistant', 'arguments', 'results', 'checkpoints'] as const
export type Kind = (typeof KINDS)[number]

export interface TokenShare {
  readonly kind: Kind
  readonly tokens: number
}

/** Divides a message's tokens among the kinds. The shares add up to its count. */
export function sharesOf(message: Message, counter: Counter): TokenShare[] {
  const tokens = counter.message(message)
  if (message.role === 'tool') return [{ kind: 'results', tokens }]
  if (message.role === 'user') return [{ kind: message.source === 'checkpoint' ? 'checkpoints' : 'user', tokens }]
  const calls = message.blocks.flatMap((block): TokenShare[] =>
    block.type === 'tool-call' ? [{ kind: 'arguments', tokens: counter.text(block.arguments) }] : [],
  )
  return [{ kind: 'assistant', tokens: calls.reduce((left, call) => left - call.tokens, tokens) }, ...calls]
}
