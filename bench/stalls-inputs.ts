import { randomBytes } from 'node:crypto'

const WORDS =
  'the build failed because a test in src/core/index.ts expected 42 rows and got none of them while reading settings from our server at start so we tried again later with another flag'.split(
    ' ',
  )

/** Sentences that do not repeat, in lines of a dozen words. */
export function prose(length: number, seed = 1): string {
  const words: string[] = []
  for (let size = 0, state = seed; size < length; ) {
    state = (state * 48271) % 2147483647
    const word = `${WORDS[state % WORDS.length]}${words.length % 12 === 11 ? '.\n' : ' '}`
    words.push(word)
    size += word.length
  }
  return words.join('').slice(0, length)
}

export const TEXTS: Readonly<Record<string, (length: number) => string>> = {
  'one letter': (length) => Buffer.alloc(length, 'a').toString(),
  base64: (length) => randomBytes(length * 0.75).toString('base64'),
  prose,
}

export type ChatMessage = Record<string, unknown>

export function call(id: string, name: string, input: object): ChatMessage {
  return {
    role: 'assistant',
    content: null,
    tool_calls: [{ id, type: 'function', function: { name, arguments: JSON.stringify(input) } }],
  }
}

export function result(id: string, content: string): ChatMessage {
  return { role: 'tool', tool_call_id: id, content }
}

/** An agent's history of about `count` messages, with a word from the user every tenth step. */
export function history(count: number): ChatMessage[] {
  const messages: ChatMessage[] = []
  for (let step = 1; messages.length < count; step++) {
    if (step % 10 === 1) messages.push({ role: 'user', content: prose(120, step) })
    messages.push(call(`call_${step}`, 'read_file', { path: `src/file${step % 500}.ts` }))
    messages.push(result(`call_${step}`, prose(400, step)))
  }
  return messages
}

/** The places in which a large text arrives. */
export const PLACES: Readonly<Record<string, (text: string) => ChatMessage[]>> = {
  'a tool result': (text) => [call('large', 'read_file', { path: 'large.txt' }), result('large', text)],
  "a user's message": (text) => [
    { role: 'assistant', content: 'Done.' },
    { role: 'user', content: text },
  ],
  "a call's arguments": (content) => [
    call('large', 'write_file', { path: 'large.txt', content }),
    result('large', 'ok'),
  ],
}
