import { open } from 'node:fs/promises'
import { FoldbackError, messageOf } from '#core'
import { openaiChat } from '#formats'
import type { ChatMessage } from './chat-text.js'
import type { Cue } from './script.js'

export interface RequestsFile {
  write(messages: readonly ChatMessage[], cue: Cue): Promise<void>
  close(): Promise<void>
}

/** A file of one line for each step. It is written as the run goes, since each line may fill a window. */
export async function requestsFile(path: string): Promise<RequestsFile> {
  const file = await open(path, 'w').catch((error) => {
    throw new FoldbackError('bad-options', `--requests cannot be written: ${messageOf(error)}`)
  })
  return {
    write(messages, cue) {
      const [reply] = openaiChat.request({ header: {}, messages: [cue.reply] }).messages
      return file.appendFile(`${JSON.stringify({ request: { messages }, reply })}\n`)
    },
    close: () => file.close(),
  }
}
