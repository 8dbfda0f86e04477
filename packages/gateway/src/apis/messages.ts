// Anthropic's Messages.
import { type Fields, isFields } from '#core'
import { asCount, asFields, asList, defined, markBreakpoint } from '#formats'
import { MESSAGES } from '#hosts'
import { type Api, type IsOurs, isJsonFormat, type Splicer, without } from './api.js'

function isOwnCall(block: unknown, isOurs: IsOurs): boolean {
  const { type, name } = asFields(block)
  return type === 'tool_use' && isOurs(name)
}

/** A reply that asked only for our tools is over, as far as the client can tell. */
function stopReason(given: unknown, blocks: readonly unknown[]): unknown {
  return given === 'tool_use' && !blocks.some((block) => asFields(block).type === 'tool_use') ? 'end_turn' : given
}

class MessagesSplicer implements Splicer {
  readonly #isOurs: IsOurs
  /** The openings of the blocks that the client has got. */
  readonly #shown: unknown[] = []
  /** The client's index for each block of this round. Ours have none. */
  #places = new Map<unknown, number | undefined>()
  #held: Fields[] = []
  #hasOpened = false
  #hasOwnCall = false
  /** The usage with which a later round began. The client got the first round's, so the end corrects that. */
  #usage: Fields | undefined
  /** The container that the end of an earlier round named. The client needs it to go on. */
  #container: unknown

  constructor(isOurs: IsOurs) {
    this.#isOurs = isOurs
  }

  take(chunk: Fields): Fields[] {
    const { type, index, content_block: block } = chunk
    if (type === 'message_start') {
      if (this.#hasOpened) this.#usage = asFields(asFields(chunk.message).usage)
      this.#hasOpened = true
      return this.#usage ? [] : [chunk]
    }
    if (type === 'message_stop' || type === 'message_delta') {
      if (type === 'message_delta' && !this.#hasOwnCall && !this.#usage) return [chunk]
      this.#held.push(chunk)
      return []
    }
    if (type === 'content_block_start') {
      const isOwn = isOwnCall(block, this.#isOurs)
      this.#hasOwnCall ||= isOwn
      this.#places.set(index, isOwn ? undefined : this.#shown.push(block) - 1)
    }
    if (!this.#places.has(index) || (!this.#hasOwnCall && !this.#usage)) return [chunk]
    const place = this.#places.get(index)
    return place === undefined ? [] : [{ ...chunk, index: place }]
  }

  goOn(): void {
    for (const { delta } of this.#held) this.#container = asFields(delta).container ?? this.#container
    this.#places = new Map()
    this.#held = []
    this.#hasOwnCall = false
  }

  end(): Fields[] {
    return this.#held.map((chunk) => {
      if (chunk.type !== 'message_delta') return chunk
      const given = asFields(chunk.delta)
      const delta = { ...given, container: given.container ?? this.#container }
      const told = Object.entries(asFields(chunk.usage)).filter(([, count]) => count !== null)
      const usage = { ...this.#usage, ...Object.fromEntries(told) }
      return { ...chunk, delta: { ...delta, stop_reason: stopReason(given.stop_reason, this.#shown) }, usage }
    })
  }

  heartbeat(): Fields {
    return { type: 'ping' }
  }
}

function isStructured({ output_config, output_format }: Fields): boolean {
  return isJsonFormat(asFields(output_config).format ?? output_format)
}

export const messages: Api = {
  endpoint: MESSAGES,
  maker: 'anthropic',
  // Threads of OpenAI's Assistants have a path that ends alike.
  path: /(?<!\/threads\/[^/]+)\/messages$/,
  isLast: ({ type }) => type === 'message_stop',
  splicer: (isOurs) => new MessagesSplicer(isOurs),
  join(responses, isOurs) {
    const content = responses.flatMap((each) => asList(each.content)).filter((block) => !isOwnCall(block, isOurs))
    const last = asFields(responses.at(-1))
    const container = responses.findLast((each) => each.container)?.container ?? last.container
    return { ...last, content, container, stop_reason: stopReason(last.stop_reason, content) }
  },
  failure: (error) => [{ type: 'error', error }],
  // A stream cannot take back the text of a round.
  canGoOn: (body) => !(body.stream && isStructured(body)),
  isStructured,
  demandsCall: ({ tool_choice }) => asFields(tool_choice).type === 'any',
  // Without its container, code that is under way is refused, and the files of code that has run are gone.
  following(body, { container }) {
    const { id } = asFields(container)
    return id ? { ...body, container: isFields(body.container) ? { ...body.container, id } : id } : body
  },
  envelopeIn: ({ type, message, delta }) => (type === 'message_delta' ? delta : message),
  noCalls: { tool_choice: { type: 'none' } },
  // Another `thinking` or `tool_choice` would miss the cache, so they stay unless the choice forces a call.
  forSummary({ tool_choice, output_config, ...rest }, cap) {
    const isForced = ['any', 'tool'].includes(`${asFields(tool_choice).type}`)
    const body = defined({
      ...without(rest, 'stop_sequences', 'output_format'),
      max_tokens: cap + (asCount(asFields(rest.thinking).budget_tokens) ?? 0),
      tool_choice: isForced ? undefined : tool_choice,
      output_config: output_config && without(output_config, 'format'),
    })
    markBreakpoint(body)
    return body
  },
}
