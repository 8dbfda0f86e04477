import { createHash } from 'node:crypto'

interface Block {
  readonly type: string
  readonly id?: string
  readonly thinking?: string
  readonly signature?: string
}

export interface AnthropicRequest {
  readonly system?: string | Block[]
  readonly tools?: { name?: string }[]
  readonly messages: { role: string; content: string | Block[] }[]
}

function blocksOf(content: string | Block[] = []): Block[] {
  return typeof content === 'string' ? [{ type: 'text', text: content } as Block] : content
}

/** Cache marks, the order of keys, and a string for a list of one text change nothing that the model sees. */
function canonical(key: string, value: unknown): unknown {
  if (key === 'cache_control') return undefined
  if (key === 'content' && typeof value === 'string') return blocksOf(value)
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => a.localeCompare(b)))
}

/** Walks a request, and knows at each point what a thinking block written there would be tied to. */
export class ThinkingChain {
  /** Where the first thinking block stands whose history has changed. */
  readonly broken: string | undefined
  readonly #history = createHash('sha256')
  #previous = 'none'

  constructor({ system, tools = [], messages }: AnthropicRequest) {
    this.#absorb([blocksOf(system), tools.toSorted((a, b) => `${a.name}`.localeCompare(`${b.name}`))])
    for (const [index, { role, content }] of messages.entries()) {
      for (const [position, block] of blocksOf(content).entries()) {
        if (block.type !== 'thinking') this.#absorb([role, block])
        else if (!this.#follow(block)) this.broken ??= `messages.${index}.content.${position}`
      }
    }
  }

  /** The signature of thinking that comes next: its own seal, and that of the thinking before it. */
  sign(thinking: string): string {
    return `${this.#history.copy().update(thinking).digest('hex')}.${this.#previous}`
  }

  /** Thinking may go from the start or the end, but not from the middle, and may not be put back. */
  #follow({ thinking = '', signature = '' }: Block): boolean {
    const [seal = ''] = this.sign(thinking).split('.')
    const holds = this.#previous === 'none' ? signature.startsWith(seal) : signature === this.sign(thinking)
    this.#previous = seal
    return holds
  }

  #absorb(value: unknown): void {
    this.#history.update(JSON.stringify(value, canonical))
  }
}

/** Whether a tool round goes on without the thinking that one of `thoughtCalls` came with. */
export function lostRoundThinking({ messages }: AnthropicRequest, thoughtCalls: ReadonlySet<string>): boolean {
  const reply = blocksOf(messages.findLast(({ role }) => role === 'assistant')?.content)
  const isMidRound = blocksOf(messages.at(-1)?.content).at(-1)?.type === 'tool_result'
  return isMidRound && reply.some(({ id = '' }) => thoughtCalls.has(id)) && reply[0]?.type !== 'thinking'
}
