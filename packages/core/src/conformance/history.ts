import {
  assistantMessage,
  type Block,
  type Message,
  type ToolCall,
  toolCalls,
  toolResult,
  userMessage,
} from '../model/message.js'

/** A tool's name, or its name and its arguments. */
type CallSpec = string | readonly [name: string, input: unknown]

/** Builds a history for a test: `history().user('hi').calls('read', 'read').results().messages`. */
export class History {
  readonly messages: Message[] = []
  #calls = 0

  add(...messages: Message[]): this {
    this.messages.push(...messages)
    return this
  }

  user(text: string): this {
    return this.add(userMessage(text))
  }

  says(content: string | readonly Block[]): this {
    return this.add(assistantMessage(content))
  }

  /** One reply that makes these calls, with the ids `call_1`, `call_2` and so on. */
  calls(...specs: CallSpec[]): this {
    return this.says(
      specs.map((spec): ToolCall => {
        const [name, input] = typeof spec === 'string' ? [spec, {}] : spec
        const text = typeof input === 'string' ? input : JSON.stringify(input)
        return { type: 'tool-call', id: `call_${++this.#calls}`, name, arguments: text }
      }),
    )
  }

  /** Answers all the calls of the last reply, with these texts in turn and then with `ok`. */
  results(...texts: string[]): this {
    return this.add(...this.#lastCalls().map(({ id }, index) => toolResult(id, texts[index] ?? 'ok')))
  }

  fails(text: string): this {
    return this.add(...this.#lastCalls().map(({ id }) => toolResult(id, text, { isError: true })))
  }

  /** `count` steps, each reading a file of its own that is about `words` words long. */
  reads(count: number, words: number): this {
    for (let step = 0; step < count; step++) {
      const path = `src/file${this.#calls + 1}.ts`
      this.calls(['read', { path }]).results(prose(words, path))
    }
    return this
  }

  #lastCalls(): ToolCall[] {
    const reply = this.messages.findLast(({ role }) => role === 'assistant')
    return reply ? toolCalls(reply) : []
  }
}

export function history(): History {
  return new History()
}

const WORDS = 'the build reads each file and then writes one report about what it found there today'.split(' ')
const WORDS_PER_LINE = 12

/** About `words` common words, in lines that each begin with `label` and their number. */
export function prose(words: number, label = 'line'): string {
  return Array.from({ length: Math.ceil(words / WORDS_PER_LINE) }, (_, line) => {
    const start = line % (WORDS.length - WORDS_PER_LINE)
    return `${label}:${line + 1} ${WORDS.slice(start, start + WORDS_PER_LINE).join(' ')}`
  }).join('\n')
}
