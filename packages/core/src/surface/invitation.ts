import { memoize } from '../base/memoize.js'
import type { Header } from '../model/header.js'
import type { Message, UserMessage } from '../model/message.js'
import { INVITATION, RETRIEVE_TOOL } from '../model/notes.js'

const IN_OPENING = new RegExp(`^(.*?)${INVITATION.write({ tool: RETRIEVE_TOOL })}`)

/** A checkpoint as it is sent when the request does not offer the tool that it names. */
export const uninviting = memoize((checkpoint: UserMessage): UserMessage => {
  const [opening, ...rest] = checkpoint.blocks
  if (opening?.type !== 'text' || !IN_OPENING.test(opening.text)) return checkpoint
  return { ...checkpoint, blocks: [{ ...opening, text: opening.text.replace(IN_OPENING, '$1') }, ...rest] }
})

/** A copy of the list, in which no checkpoint of ours invites a call to a tool that has since been taken away. */
export function invitingOnlyTo({ tools = [] }: Header, messages: readonly Message[]): Message[] {
  if (tools.some(({ name }) => name === RETRIEVE_TOOL)) return [...messages]
  return messages.map((message) => (message.role === 'user' && message.checkpoint ? uninviting(message) : message))
}
