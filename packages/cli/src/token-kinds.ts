import type { Block, Counter, Message } from '#core'

export const KINDS = ['system and tools', 'user', 'assistant', 'arguments', 'results', 'checkpoints'] as const
export type Kind = (typeof KINDS)[number]

export interface Share {
  readonly kind: Kind
  readonly tokens: number
  /** The call, for arguments. */
  readonly block?: Block
}

/** Divides a message's tokens among the kinds. The shares add up to its count. */
export function sharesOf(message: Message, counter: Counter): Share[] {
  const tokens = counter.message(message)
  if (message.role === 'tool') return [{ kind: 'results', tokens }]
  if (message.role === 'user') return [{ kind: message.source === 'checkpoint' ? 'checkpoints' : 'user', tokens }]
  const calls = message.blocks.flatMap((block): Share[] =>
    block.type === 'tool-call' ? [{ kind: 'arguments', tokens: counter.text(block.arguments), block }] : [],
  )
  return [{ kind: 'assistant', tokens: calls.reduce((left, call) => left - call.tokens, tokens) }, ...calls]
}
