// A compaction puts messages side by side that never were, and adds its own. These rules mend the order of roles
// at such seams. Where two of the host's own messages still meet as it wrote them, nothing is done.
import { assistantMessage, FILLERS, type Message, NOTES, toolCalls, userMessage } from '#core'
import type { TurnRules } from '#dialects'
import { pushAll } from './lists.js'
import { sentOf } from './native.js'
import { SYSTEM_ROLES } from './system.js'

type IsHosts = (message: Message) => boolean

/** A provider's own compaction must be the first thing that it reads. */
export function opensWithCompaction({ blocks: [first] }: Message): boolean {
  return first?.type === 'opaque' && first.compaction === true
}

function isSystem(message: Message): boolean {
  return SYSTEM_ROLES.includes(sentOf(message).role)
}

function isOurs(message: Message, isHosts: IsHosts): boolean {
  const { source } = message
  return (source === 'checkpoint' || source === 'engine') && !isHosts(message) && !opensWithCompaction(message)
}

/** Messages may be missing between any two that stand before this position. */
function endOfGaps(messages: readonly Message[], isHosts: IsHosts): number {
  return messages.findLastIndex((message) => message.source === 'checkpoint' && !isHosts(message))
}

function behindCompaction(messages: readonly Message[], isHosts: IsHosts): readonly Message[] {
  const start = messages.findIndex((message) => !isOurs(message, isHosts))
  const first = messages[start]
  if (start < 1 || !first || !opensWithCompaction(first)) return messages
  let end = start + 1
  while (messages[end]?.role === 'tool') end++
  return [...messages.slice(start, end), ...messages.slice(0, start), ...messages.slice(end)]
}

/** Between two replies, the system messages go last, and behind something from the user's side. */
function withSystemLast(messages: readonly Message[], isHosts: IsHosts): readonly Message[] {
  if (!messages.some(isSystem)) return messages
  const gaps = endOfGaps(messages, isHosts)
  const ordered: Message[] = []
  for (let start = 0, end = 0; start < messages.length; start = ++end) {
    while (end < messages.length && messages[end]?.role !== 'assistant') end++
    const side = messages.slice(start, end)
    const [system, others] = [side.filter(isSystem), side.filter((message) => !isSystem(message))]
    if (system.length === 0 || (start > gaps && side.every(isHosts))) pushAll(ordered, side)
    else pushAll(ordered, [...(others.length > 0 ? others : [userMessage(NOTES.goOn.write(), 'engine')]), ...system])
    pushAll(ordered, messages.slice(end, end + 1))
  }
  return ordered
}

/** Puts a short turn of the other side between two of one side. Joining them would change the host's message. */
function alternating(messages: readonly Message[], isHosts: IsHosts, isPiece: IsHosts): Message[] {
  const gaps = endOfGaps(messages, isHosts)
  const ordered: Message[] = []
  /** The last message that counts as a turn, and the position after it. */
  let last: { readonly message: Message; readonly end: number } | undefined
  const takeTurn = (message: Message): void => {
    if (message.role === (last?.message.role ?? 'assistant')) {
      // The user's note cannot follow a result, so it goes before the tool steps.
      if (message.role === 'assistant') ordered.splice(last?.end ?? 0, 0, userMessage(NOTES.goOn.write(), 'engine'))
      else ordered.push(assistantMessage(FILLERS.turnPassed.write()))
    }
    last = { message, end: ordered.push(message) }
  }
  for (const [position, message] of messages.entries()) {
    const isSeam = (other: Message | undefined): boolean =>
      position <= gaps || !isHosts(message) || (other !== undefined && !isHosts(other))
    const before = ordered.at(-1)
    if (message.role === 'user' && before?.role === 'tool' && isSeam(before))
      takeTurn(assistantMessage(FILLERS.turnPassed.write()))
    const isTurn =
      message.role !== 'tool' && !sentOf(message).role && !isPiece(message) && toolCalls(message).length === 0
    if (!isTurn) ordered.push(message)
    else if (isSeam(last?.message)) takeTurn(message)
    else last = { message, end: ordered.push(message) }
  }
  return ordered
}

/** `isPiece` tells a message that is written into the same item as the one before it. */
export function inTurnOrder(
  messages: readonly Message[],
  rules: TurnRules,
  isHosts: IsHosts,
  isPiece: IsHosts,
): readonly Message[] {
  const opened = behindCompaction(messages, isHosts)
  const placed = rules.systemEndsTurn ? withSystemLast(opened, isHosts) : opened
  return rules.alternates ? alternating(placed, isHosts, isPiece) : placed
}
