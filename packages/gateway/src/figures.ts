// Sizes a client's request, by itself and against ours.
import { type Conversation, emptyState, type Header, hasCode, type Message, type TokenMeter } from '#core'
import type { Attempt, RelayedBody } from '#hosts'
import type { CallFigures } from './savings.js'

/** The window of the header's model, if the meter knows one. */
export function windowOf(meter: TokenMeter, { model, provider }: Header): number | undefined {
  try {
    return meter.limits({ model, provider }, true).window
  } catch (error) {
    if (hasCode(error, 'unknown-model')) return undefined
    throw error
  }
}

/** Whether the client's own request fits, with no log to go by. */
export function fitsAsItIs(meter: TokenMeter, { header, messages }: Conversation): boolean {
  const counter = meter.counter({ ...emptyState, header })
  let room = meter.limits(header).budget - counter.header(header)
  return messages.every((message) => {
    room -= counter.message(message)
    return room >= 0
  })
}

/** Only the messages that one request has and the other lacks are counted, so before a pass that is next to none. */
export function compare(
  meter: TokenMeter,
  { conversation: theirs, added }: RelayedBody,
  { conversation: ours, state }: Attempt,
): Pick<CallFigures, 'spared' | 'fresh'> {
  const counter = meter.counter(state)
  const sum = (messages: readonly Message[]): number => messages.reduce((all, each) => all + counter.message(each), 0)
  const [sent, given] = [new Set(ours.messages), new Set(theirs.messages)]
  const tools = added.length > 0 ? counter.header({ tools: [...added] }) - counter.header({}) : 0
  const extra = tools + sum(ours.messages.filter((message) => !given.has(message)))
  // Left alone, the client could have sent no more than its model takes.
  let room = (windowOf(meter, state.header) ?? Infinity) - meter.measure(state) + extra
  let left = 0
  for (const message of theirs.messages) {
    if (room <= 0) break
    const tokens = sent.has(message) ? 0 : Math.min(room, counter.message(message))
    left += tokens
    room -= tokens
  }
  const spared = Math.round(left - extra)
  const lastReply = state.nodes.findLast(({ message }) => message.role === 'assistant')?.origin ?? -1
  if (state.editedAt < 0 || Math.min(state.editedAt, state.rewrittenAt) < lastReply) return { spared }
  const since = theirs.messages.findLastIndex(({ role }) => role === 'assistant')
  return { spared, fresh: Math.round(sum(theirs.messages.slice(Math.max(0, since)))) }
}
