import { codePoints, type Ends, type Message, type Removal, type ToolCall, textOf, textSize, toolCalls } from '#core'
import type { TargetName } from './strategy.js'

/** How much of a target a strategy takes. */
export interface Cut {
  readonly ends: Ends
  readonly drops: boolean
  readonly only: (call: ToolCall) => boolean
}

export interface Target {
  holds(message: Message): boolean
  /** In code points. */
  size(message: Message): number
  removal(cut: Cut): Removal
}

function argumentsSize(message: Message): number {
  return toolCalls(message).reduce((sum, call) => sum + codePoints(call.arguments), 0)
}

function textOfRole(role: Message['role']): Target {
  return {
    holds: (message) => message.role === role && textOf(message) !== '',
    size: textSize,
    removal: ({ ends }) => ({ text: ends }),
  }
}

const results: Target = {
  holds: ({ role }) => role === 'tool',
  size: textSize,
  removal: ({ ends, drops }) => ({ text: ends, media: drops }),
}

/** No target removes reasoning, since providers refuse a history with reasoning missing from its middle. */
export const TARGETS: Readonly<Record<TargetName, Target>> = {
  'tool-results': results,
  superseded: results,
  'tool-arguments': {
    holds: (message) => toolCalls(message).length > 0,
    size: argumentsSize,
    removal: ({ ends, only }) => ({ arguments: { ...ends, only } }),
  },
  'user-text': textOfRole('user'),
  'assistant-text': textOfRole('assistant'),
  media: {
    holds: ({ blocks }) => blocks.some(({ type }) => type === 'media'),
    size: ({ blocks }) =>
      blocks.reduce((sum, block) => sum + (block.type === 'media' ? (block.data?.length ?? 0) : 0), 0),
    removal: () => ({ media: true }),
  },
  messages: {
    holds: () => true,
    size: (message) => textSize(message) + argumentsSize(message),
    removal: ({ ends, drops, only }) => ({ text: ends, arguments: { ...ends, only }, media: drops }),
  },
}
