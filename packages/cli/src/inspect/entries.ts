import { type Counter, type Header, lostReasoning, type Message, type Node, textOf, toolCalls } from '#core'
import { messageParts, toolParts } from './parts.js'
import type { Entry, EntryId, Part } from './report.js'

const AUTHORS = { human: 'user', harness: 'harness', checkpoint: 'checkpoint', engine: 'foldback' } as const

function whoOf(message: Message): Entry['who'] {
  if (message.role === 'assistant') return 'assistant'
  if (message.role === 'tool') return message.isError ? 'error' : 'result'
  return AUTHORS[message.source]
}

/** How many nodes two surfaces have in common at their start. */
export function sharedLength(before: readonly Node[], after: readonly Node[]): number {
  const differs = after.findIndex((node, position) => {
    const other = before[position]
    return node !== other && (node.seq !== other?.seq || lostReasoning(node) !== lostReasoning(other))
  })
  return differs < 0 ? after.length : differs
}

/** Holds each version of each message, prompt and tool once, however many requests showed it. */
export class Entries {
  readonly all: Entry[] = []
  readonly #counter: Counter
  readonly #bySeq = new Map<number, EntryId>()
  /** Thinking is dropped with no new event, so such a copy has the seq of the whole message. */
  readonly #withoutThinking = new Map<number, EntryId>()
  readonly #byContent = new Map<string, EntryId>()
  /** The latest call with each id. */
  readonly #calls = new Map<string, Pick<Entry, 'tool' | 'ours'>>()

  constructor(counter: Counter) {
    this.#counter = counter
  }

  /** Takes in the node of a message event. `by` names what shortened a copy, and `behind` is what a checkpoint hides. */
  add(node: Node, { by = '', behind }: { by?: string | undefined; behind?: readonly Node[] | undefined }): EntryId {
    const { seq, origin, message } = node
    const more = seq === origin ? this.#arriving(message) : this.#copying(origin, by)
    const id = this.#push(node, { ...more, ...(behind && { behind: behind.map(this.idOf) }) })
    this.#bySeq.set(seq, id)
    return id
  }

  readonly idOf = (node: Node): EntryId => {
    if (!lostReasoning(node)) return this.#bySeq.get(node.seq) as EntryId
    const id = this.#withoutThinking.get(node.seq) ?? this.#push(node, this.#copying(node.origin, 'drop-thinking'))
    this.#withoutThinking.set(node.seq, id)
    return id
  }

  tokensOf(nodes: readonly Node[]): number {
    return nodes.reduce((sum, node) => sum + (this.all[this.idOf(node)]?.tokens ?? 0), 0)
  }

  ofHeader({ system = '', tools = [], pluginTools = [] }: Header): Record<'system' | 'tools', EntryId[]> {
    const text = typeof system === 'string' ? system : textOf({ blocks: system })
    return {
      system: text ? [this.#once({ key: 'system', who: 'system', parts: [{ text }] })] : [],
      tools: tools.map((spec) => {
        const { name: tool } = spec
        const ours = pluginTools.includes(tool) || undefined
        return this.#once({ key: `tool:${tool}`, who: 'tool', tool, parts: toolParts(spec), ours })
      }),
    }
  }

  #arriving(message: Message): Partial<Entry> {
    if (message.source === 'engine' && message.role === 'user') return { ours: true }
    if (message.role === 'tool')
      return { ...this.#calls.get(message.callId), ...(message.source === 'engine' && { ours: true }) }
    if (message.role !== 'assistant') return {}
    for (const { id, name } of toolCalls(message))
      this.#calls.set(id, { tool: name, ours: message.withheld?.calls.includes(id) || undefined })
    return { ours: message.withheld?.goesOn }
  }

  #copying(origin: number, by: string): Partial<Entry> {
    const from = this.#bySeq.get(origin) as EntryId
    const { tool, ours, behind } = this.all[from] ?? {}
    return { tool, ours, behind, shortened: { from, by } }
  }

  #push({ origin, message }: Node, more: Partial<Entry>): EntryId {
    const calls = toolCalls(message).map(({ name, arguments: text }) => [name, this.#counter.text(text)] as const)
    const tokens = Math.round(this.#counter.message(message))
    const entry = { key: `${origin}`, who: whoOf(message), tokens, parts: messageParts(message) }
    return this.all.push({ ...entry, ...(calls.length > 0 && { calls }), ...more }) - 1
  }

  #once(entry: Omit<Entry, 'tokens'>): EntryId {
    const content = JSON.stringify(entry)
    const size = (sum: number, { text }: Part): number => sum + this.#counter.text(text)
    const id = this.#byContent.get(content) ?? this.all.push({ ...entry, tokens: entry.parts.reduce(size, 0) }) - 1
    this.#byContent.set(content, id)
    return id
  }
}
