import { type Block, type ContentBlock, FILLERS, type Message, NOTES, type ToolResult, userMessage } from '#core'
import { text } from './content.js'
import type { Rules } from './definition.js'
import { pushAll } from './lists.js'
import { Pairing, type Turn, type Untouched } from './pairing.js'
import { opensWithCompaction } from './turn-order.js'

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
function joinNeighbours(messages: readonly Message[], rules: Rules, untouched: Untouched): Message[] {
  const joins = (message?: Message): boolean => message !== undefined && !message.native && !untouched.message(message)
  const joined: Message[] = []
  for (let start = 0, first = messages[0]; first; first = messages[start]) {
    let end = start + 1
    if (first.role !== 'tool' && joins(first)) while (messages[end]?.role === first.role && joins(messages[end])) end++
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
  readonly #untouched: Untouched
  readonly #pairing: Pairing
  /** No later message changes these. */
  readonly #settled: Message[] = []

  constructor(rules: Rules, untouched: Untouched) {
    this.#untouched = untouched
    this.#pairing = new Pairing(rules, untouched)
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
    const first = this.#settled.length === 0 ? turns[0]?.message : undefined
    const needsOpening =
      rules.opensWithUser && first?.role === 'assistant' && !this.#untouched.opens(first) && !opensWithCompaction(first)
    const arranged: Message[] = needsOpening ? [userMessage(NOTES.opensWithAssistant.write(), 'engine')] : []
    for (const { message, results } of turns) {
      arranged.push(message)
      const moved: ContentBlock[] = []
      for (const result of results) {
        const stays = rules.mediaInResults || this.#untouched.message(result) || !result.blocks.some(isMedia)
        arranged.push(stays ? result : moveMedia(result, moved, rules))
      }
      if (moved.length > 0) arranged.push(userMessage(moved, 'engine'))
    }
    return joinNeighbours(arranged, rules, this.#untouched)
  }
}
