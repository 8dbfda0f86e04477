// A coding agent that reads, edits and tests, in words and names that are drawn at random, so that it repeats nothing.
import {
  type AssistantMessage,
  type Context,
  type Event,
  isEvent,
  type Message,
  type Session,
  type Summarizer,
  toolResult,
  userMessage,
} from '#core'
import { createFoldback } from '#foldback'
import { openaiChat } from '#formats'
import { type Random, seeded } from '../e2e/crash/agent.js'

const FILES = 400
const STEPS_PER_REQUEST = 25

export class Author {
  readonly #random: Random
  readonly #words: string[]

  constructor(seed: number) {
    this.#random = seeded(seed)
    const syllable = () => 'bdfgklmnprstvz'.charAt(this.below(14)) + 'aeiou'.charAt(this.below(5))
    this.#words = Array.from({ length: 5000 }, () => Array.from({ length: 1 + this.below(3) }, syllable).join(''))
  }

  below(limit: number): number {
    return Math.floor(this.#random() * limit)
  }

  words(count: number): string {
    return Array.from({ length: count }, () => this.#words[this.below(this.below(5000) + 1)]).join(' ')
  }

  lines(count: number): string {
    const name = () => this.words(2).replace(' ', '_')
    return Array.from({ length: count }, () => `  const ${name()} = ${name()}(${this.words(3)})`).join('\n')
  }

  /** A reply with one call, and its result. Together they average 2 KB. */
  step(number: number): [reply: AssistantMessage, result: Message] {
    const path = `src/${this.#words[this.below(FILES)]}.ts`
    const [name, input, output] = [
      () => ['read', { path }, this.lines(10 + this.below(110))] as const,
      () => ['edit', { path, old_string: this.lines(3), new_string: this.lines(5) }, `Edited ${path}`] as const,
      () => ['bash', { command: `npm test -- ${path}` }, this.lines(2 + this.below(60))] as const,
    ][this.below(3)]?.() ?? ['', {}, '']
    const call = { type: 'tool-call', id: `call_${number}`, name, arguments: JSON.stringify(input) } as const
    const blocks = [{ type: 'text', text: this.words(20) } as const, call]
    return [{ role: 'assistant', source: 'model', blocks }, toolResult(call.id, output)]
  }
}

/** The default plugins, with summaries of about 1,000 tokens that are drafted ahead. Four characters count as a token. */
export function agentOn(db: 'memory' | { url: string; schema: string }): Promise<Context> {
  const author = new Author(2)
  const summarizer: Summarizer = { name: 'random', summarize: async () => ({ text: author.words(700) }) }
  return createFoldback({
    db,
    retrieval: true,
    meter: { counter: (text) => text.length / 4 },
    engine: { summarizer, maxCalls: { count: 1, perMs: 0 } },
  })
}

/** `before` runs ahead of each step. */
export async function work(
  session: Session,
  steps: number,
  before?: (step: number) => Promise<unknown>,
): Promise<void> {
  const author = new Author(1)
  for (let step = 0; step < steps; step++) {
    await before?.(step)
    if (step % STEPS_PER_REQUEST === 0) await session.append(userMessage(author.words(40)))
    const [reply, result] = author.step(step)
    const { basis } = await session.prepare({ ...openaiChat, request: () => undefined })
    await session.appendReply(reply, basis)
    await session.append(result)
  }
}

/** The longest session so far, of which any shorter one is the start. */
let longest: Event[] = []

/** The events of a session of so many steps. It is played in memory, which takes a fraction of the time. */
export async function played(steps: number): Promise<Event[]> {
  const isLast = (event: Event) => isEvent(event, 'tool/result') && event.data.callId === `call_${steps - 1}`
  if (!longest.some(isLast)) {
    const ctx = await agentOn('memory')
    const session = await ctx.sessions.open('a', { model: 'gpt-5', window: 128_000 })
    await work(session, steps)
    longest = []
    for await (const page of session.log.read()) longest.push(...page)
    await ctx.dispose()
  }
  return longest.slice(0, longest.findIndex(isLast) + 1)
}
