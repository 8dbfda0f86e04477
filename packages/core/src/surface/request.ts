import { bindsThinking } from '#dialects'
import { memoize } from '../base/memoize.js'
import { runningFold } from '../base/running-fold.js'
import { messageEvent, type NewEvent } from '../model/events.js'
import type { Conversation } from '../model/header.js'
import {
  type Message,
  type ToolResult,
  toolCalls,
  toolResult,
  type UserMessage,
  userMessage,
} from '../model/message.js'
import { NOTES } from '../model/notes.js'
import type { Node } from '../model/pairing.js'
import { dryRun } from './fold.js'
import { invitingOnlyTo } from './invitation.js'
import type { SessionState } from './state.js'
import { hasRedactedThinking, hasStaleThinking, lostReasoning } from './thinking.js'

/** Gives each open call an error result. The newest goes first, because a result pairs with the nearest call of its id. */
function closeOpenCalls({ open }: SessionState): NewEvent[] {
  return open
    .toSorted((a, b) => b.step - a.step)
    .map(({ id }) =>
      messageEvent({ ...toolResult(id, NOTES.outcomeUnknown.write(), { isError: true }), source: 'engine' }),
    )
}

/** A tool round cannot go on without its thinking, so a note from the user's side ends the round. */
function endRound({ nodes, open }: SessionState): NewEvent[] {
  const last = nodes.at(-1)
  const midRound = last?.message.role === 'tool' || open.some(({ step }) => step === last?.origin)
  return midRound ? [messageEvent(userMessage(NOTES.roundEnded.write(), 'engine'))] : []
}

/** The events after which no thinking so far is sent. */
export function dropThinking(state: SessionState, reason: string): NewEvent[] {
  return [{ type: 'surface/drop-reasoning', data: { through: state.head, reason } }, ...endRound(state)]
}

/** Thinking that is bound to a history which has since changed would be refused, so all thinking so far goes. */
function dropStaleThinking(state: SessionState): NewEvent[] {
  const { nodes, header } = state
  if (hasRedactedThinking(state)) return dropThinking(state, 'a text was redacted')
  if (!(header.boundThinking ?? bindsThinking(header))) return []
  if (hasStaleThinking(state)) return dropThinking(state, 'the history before this thinking has changed')
  // A rewind may have taken back the note, and left a round whose thinking has gone.
  const reply = nodes.findLast(({ message }) => message.role === 'assistant')
  return reply && lostReasoning(reply) ? endRound(state) : []
}

/** The events that must be appended before a request can be derived: they close open calls and drop stale thinking. */
export const settle = memoize((state: SessionState): readonly NewEvent[] => [
  ...closeOpenCalls(state),
  ...dropStaleThinking(state),
])

/** The state from which the next request will be derived, whether or not its settling has been logged. */
export function settled(state: SessionState): SessionState {
  return dryRun(state, settle(state))
}

/** No provider takes a result that no call waits for, so it is shown as a labelled message from the harness. */
export function asLateResult({ callId, isError, blocks }: ToolResult): UserMessage {
  const label = NOTES.lateResult.write({ kind: isError ? 'error' : 'result', id: callId })
  return userMessage([{ type: 'text', text: label }, ...blocks], 'harness')
}

/** The calls that a codec has marked as running in the background. Their provider takes a result at any later point. */
function runningCalls(message: Message): string[] {
  const items = message.role === 'tool' ? [{ id: message.callId, native: message.native }] : toolCalls(message)
  return items.flatMap(({ id, native }) => (native?.unsent?.later === true ? [id] : []))
}

/** The fold keeps each step's nodes together, so a result that the step before it does not wait for is a late one. */
const pairedMessages = runningFold(
  () => ({ messages: [] as Message[], waiting: [] as string[], running: new Set<string>() }),
  (paired, { message }: Node) => {
    const call = message.role === 'tool' ? paired.waiting.indexOf(message.callId) : -1
    paired.waiting = call < 0 ? toolCalls(message).map(({ id }) => id) : paired.waiting.toSpliced(call, 1)
    const isLate = message.role === 'tool' && call < 0 && !paired.running.has(message.callId)
    paired.messages.push(isLate ? asLateResult(message) : message)
    for (const id of runningCalls(message)) paired.running.add(id)
  },
)

/** What a state's request holds. It depends on the log alone. */
export function conversationOf(state: SessionState): Conversation {
  return { header: state.header, messages: invitingOnlyTo(state.header, pairedMessages(settled(state).nodes).messages) }
}
