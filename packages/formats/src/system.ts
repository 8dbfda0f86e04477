import {
  type Block,
  type Header,
  isTextBlock,
  type Message,
  type Native,
  type TextBlock,
  type UserMessage,
} from '#core'
import { text } from './content.js'
import { hintsOf, sentOf, withHints } from './native.js'

export const SYSTEM_ROLES: readonly unknown[] = ['system', 'developer']

function isInstruction(message: Message): boolean {
  const role = sentOf(message).role ?? hintsOf(message).keys?.role
  return SYSTEM_ROLES.includes(role) && message.blocks.length > 0 && message.blocks.every(isTextBlock)
}

/**
 * Moves the system messages that open a history to the system prompt, where no compaction reaches them. The first
 * block of each remembers its message.
 */
export function liftSystem(format: string, messages: Message[]): TextBlock[] {
  const others = messages.findIndex((message) => !isInstruction(message))
  return messages
    .splice(0, others < 0 ? messages.length : others)
    .flatMap(({ blocks, native }: { blocks: readonly Block[]; native?: Native }) =>
      blocks
        .filter(isTextBlock)
        .map((block, index) => (index > 0 ? block : withHints(format, block, { outer: native }))),
    )
}

/** The inverse of `liftSystem`: the blocks that never were messages, and the messages that the rest were. */
export function lowerSystem(system: Header['system']): { prompt: TextBlock[]; leading: UserMessage[] } {
  const prompt: TextBlock[] = []
  const leading: UserMessage[] = []
  for (const block of typeof system === 'string' ? [text(system)] : (system ?? [])) {
    const { outer, given: _, ...hints } = hintsOf(block)
    if (outer) {
      const isPlain = !block.native?.sent && Object.keys(hints).length === 0
      leading.push({ role: 'user', source: 'harness', blocks: [isPlain ? text(block.text) : block], native: outer })
    } else (leading.at(-1)?.blocks ?? prompt).push(block)
  }
  return { prompt, leading }
}

export function joinedText(blocks: readonly TextBlock[]): string {
  return blocks.map((block) => block.text).join('\n\n')
}
