import {
  type AssistantMessage,
  asLateResult,
  type Block,
  type ContentBlock,
  FILLERS,
  type Message,
  NOTES,
  type ToolResult,
  toolResult,
  userMessage,
} from '#core'
import { text } from './content.js'
import type { Rules } from './definition.js'
import { addTo, pushAll } from './lists.js'
import { UniqueIds } from './names.js'

/** A message, and for a reply the results of its calls. */
interface Turn {
  message: Message
  readonly results: ToolResult[]
}

/** Pairs calls and results as the fold does, and gives each pair an id of its own. */
class Pairing {
  readonly #turns: Turn[] = []
  readonly #ids = new UniqueIds()
  /** The open calls, by the id that they came with. Of several with one id, the last is answered first. */
  readonly #open = new Map<string, { readonly unique: string; readonly turn: Turn }[]>()

  add(message: Message): void {
    if (message.role === 'user') this.#turns.push({ message, results: [] })
    else if (message.role === 'tool') this.#answer(message)
    else if (message.blocks.length > 0) this.#addReply(message)
  }

  /** The turns, with a result for each call that has none. More messages may still be added. */
  closed(): readonly Turn[] {
    if (this.#open.size === 0) return this.#turns
    const missing = new Map<Turn, ToolResult[]>()
    for (const { unique, turn } of [...this.#open.values()].flat()) {
      addTo(missing, turn, toolResult(unique, NOTES.outcomeUnknown.write(), { isError: true }))
    }
    return this.#turns.map((turn) => ({ ...turn, results: [...turn.results, ...(missing.get(turn) ?? [])] }))
  }

  /** Removes and returns the turns so far, unless a call is still open or the next reply would be joined to the last. */
  takeSettled(): Turn[] {
    const last = this.#turns.at(-1)
    const endsWithReply = last?.message.role === 'assistant' && last.results.length === 0
    return this.#open.size > 0 || endsWithReply ? [] : this.#turns.splice(0)
  }

  #addReply(reply: AssistantMessage): void {
    const turn: Turn = { message: reply, results: [] }
    const blocks = reply.blocks.map((block) => {
      if (block.type !== 'tool-call') return block
      const id = this.#ids.claim(block.id)
      return id === block.id ? block : { ...block, id }
    })
    // Backwards, so that of two calls in one reply that share an id, the first is answered first.
    for (let index = blocks.length - 1; index >= 0; index--) {
      const [given, call] = [reply.blocks[index], blocks[index]]
      if (given?.type !== 'tool-call' || call?.type !== 'tool-call') continue
      addTo(this.#open, given.id, { unique: call.id, turn })
      if (call !== given && turn.message === reply) turn.message = { ...reply, blocks }
    }
    this.#turns.push(turn)
  }

  #answer(result: ToolResult): void {
    const calls = this.#open.get(result.callId)
    const call = calls?.pop()
    if (calls?.length === 0) this.#open.delete(result.callId)
    if (call) call.turn.results.push(call.unique === result.callId ? result : { ...result, callId: call.unique })
    else this.add(asLateResult(result))
  }
}

function isMedia(block: ContentBlock): boolean {
  return block.type === 'media'
}

/** The result with a note where its media stood. The media is added to `moved`, under a label. */
function moveMedia(result: ToolResult, moved: ContentBlock[], rules: Rules): Message {
  const label = NOTES.attachment.write({ id: result.callId })
  pushAll(moved, [text(label), ...result.blocks.filter(isMedia)])
  const blocks = result.blocks.map((block) => (block.type === 'media' ? text(FILLERS.mediaMoved.write(block)) : block))
  return rules.mend({ ...result, blocks })
}

/** Joins neighbours of one role, unless one has fields of its own to send, such as a name. */
function joinNeighbours(messages: readonly Message[], rules: Rules): Message[] {
  const joined: Message[] = []
  for (let start = 0, first = messages[0]; first; first = messages[start]) {
    let end = start + 1
    if (first.role !== 'tool' && !first.native)
      while (messages[end]?.role === first.role && !messages[end]?.native) end++
    const blocks =
      end > start + 1 ? messages.slice(start, end).flatMap((message): Block[] => message.blocks) : undefined
    joined.push(blocks ? rules.mend({ ...first, blocks } as Message) : first)
    start = end
  }
  return joined
}

/** Puts repaired messages in an order that the provider accepts, each call with a unique id and one result. */
export class Arrangement {
  readonly #rules: Rules
  readonly #pairing = new Pairing()
  /** No later message changes these. */
  readonly #settled: Message[] = []

  constructor(rules: Rules) {
    this.#rules = rules
  }

  get messages(): Message[] {
    return this.#settled.concat(this.#inOrder(this.#pairing.closed()))
  }

  add(message: Message): void {
    if (message.role === 'assistant' && message.blocks.length > 0) {
      pushAll(this.#settled, this.#inOrder(this.#pairing.takeSettled()))
    }
    this.#pairing.add(message)
  }

  #inOrder(turns: readonly Turn[]): Message[] {
    const rules = this.#rules
    const needsOpening = rules.opensWithUser && this.#settled.length === 0 && turns[0]?.message.role === 'assistant'
    const arranged: Message[] = needsOpening ? [userMessage(NOTES.opensWithAssistant.write(), 'engine')] : []
    for (const { message, results } of turns) {
      arranged.push(message)
      const moved: ContentBlock[] = []
      for (const result of results) {
        arranged.push(rules.mediaInResults || !result.blocks.some(isMedia) ? result : moveMedia(result, moved, rules))
      }
      if (moved.length > 0) arranged.push(userMessage(moved, 'engine'))
    }
    return joinNeighbours(arranged, rules)
  }
}
