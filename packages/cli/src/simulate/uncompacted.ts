import { freeze, type Message } from '#core'
import { openaiChat } from '#formats'
import type { ChatMessage } from './chat-text.js'
import type { Script } from './script.js'

/** The request at each cue of an agent that sends its whole history. */
export function* uncompacted({ header, cues }: Script): Iterable<ChatMessage[]> {
  const messages: Message[] = []
  // The codec repairs a frozen message only once.
  for (const { arrived, reply } of freeze(cues)) {
    for (const message of arrived) messages.push(message)
    yield openaiChat.request({ header, messages }).messages
    messages.push(reply)
  }
}
