// OpenAI's Responses.
import type { Fields } from '#core'
import { asCount, asFields, asList, defined } from '#formats'
import { RESPONSES } from '#hosts'
import { type Api, type IsOurs, isJsonFormat, type Splicer, without } from './api.js'

function isLast({ type }: Fields): boolean {
  return /^response\.(?:completed|incomplete|failed)$/.test(String(type))
}

function isOwnCall(item: unknown, isOurs: IsOurs): boolean {
  const { type, name, namespace } = asFields(item)
  // In a request that sorts its tools into namespaces, the model puts those outside any into `functions`.
  return type === 'function_call' && (namespace ?? 'functions') === 'functions' && isOurs(name)
}

/** A response repeats the tools of its request. It is the very object unless ours are among them. */
function withoutOwnTools(response: Fields, isOurs: IsOurs): Fields {
  const given = asList(response.tools)
  const tools = given.filter((tool) => !isOurs(asFields(tool).name))
  return tools.length === given.length ? response : { ...response, tools }
}

class ResponsesSplicer implements Splicer {
  readonly #isOurs: IsOurs
  /** The response as the client was first told of it. */
  #opening: Fields | undefined
  /** The finished items that the client has got, and how many of them came in earlier rounds. */
  readonly #items: unknown[] = []
  #earlier = 0
  /** The client's index for each item of this round. Ours have none. */
  #places = new Map<unknown, number | undefined>()
  #shown = 0
  #sequence = -1
  #last: Fields | undefined
  #isLaterRound = false
  /** Whether the client's stream has begun to differ from the upstream's. */
  #differs = false

  constructor(isOurs: IsOurs) {
    this.#isOurs = isOurs
  }

  take(given: Fields): Fields[] {
    const response = given.response && withoutOwnTools(asFields(given.response), this.#isOurs)
    const chunk = response === given.response ? given : { ...given, response }
    const { type, item, output_index: index } = chunk
    if (isLast(chunk)) {
      this.#last = chunk
      return []
    }
    if (RESPONSES.isPreamble(chunk)) {
      if (this.#isLaterRound) return []
      this.#opening = asFields(chunk.response)
    }
    if (item && !this.#places.has(index)) {
      const isOwn = isOwnCall(item, this.#isOurs)
      this.#differs ||= isOwn
      this.#places.set(index, isOwn ? undefined : this.#shown++)
    }
    const place = this.#places.get(index)
    const isWithheld = this.#places.has(index) && place === undefined
    const isDone = type === 'response.output_item.done'
    // Some servers number no item, and then each is known only until it is done.
    if (isDone && index === undefined) this.#places.delete(index)
    if (isWithheld) return []
    if (isDone) this.#items.push(item)
    return [this.#numbered(this.#differs && index !== undefined ? { ...chunk, output_index: place ?? index } : chunk)]
  }

  #numbered(chunk: Fields): Fields {
    const given = asCount(chunk.sequence_number)
    if (given === undefined) return chunk
    this.#sequence = this.#differs ? this.#sequence + 1 : given
    return this.#differs ? { ...chunk, sequence_number: this.#sequence } : chunk
  }

  goOn(): void {
    this.#earlier = this.#items.length
    this.#places = new Map()
    this.#last = undefined
    this.#isLaterRound = this.#opening !== undefined
    this.#differs ||= this.#isLaterRound
  }

  end(): Fields[] {
    if (!this.#last) return []
    const response = asFields(this.#last.response)
    const listed = asList(response.output)
    const own = listed.filter((item) => !isOwnCall(item, this.#isOurs))
    if (!this.#differs && own.length === listed.length) return [this.#last]
    const output = listed.length > 0 ? [...this.#items.slice(0, this.#earlier), ...own] : this.#items
    // The id stays this round's: from an earlier one, `previous_response_id` would go on with our call unanswered.
    return [this.#numbered({ ...this.#last, response: { ...response, output } })]
  }

  heartbeat(): Fields | undefined {
    if (!this.#opening) return undefined
    this.#differs = true
    const response = { ...this.#opening, status: 'in_progress', output: this.#items }
    return this.#numbered({ type: 'response.in_progress', sequence_number: 0, response })
  }
}

export const responses: Api = {
  endpoint: RESPONSES,
  maker: 'openai',
  path: /\/responses$/,
  isLast,
  splicer: (isOurs) => new ResponsesSplicer(isOurs),
  join: (rounds, isOurs) => ({
    ...withoutOwnTools(asFields(rounds.at(-1)), isOurs),
    output: rounds.flatMap((each) => asList(each.output)).filter((item) => !isOwnCall(item, isOurs)),
  }),
  // The SDKs raise the first of these, and Codex reads only the second.
  failure: (error) => [
    { ...error, type: 'error', error },
    { type: 'response.failed', response: { object: 'response', status: 'failed', output: [], error } },
  ],
  canGoOn: ({ background }) => !background,
  isStructured: ({ text }) => isJsonFormat(asFields(text).format),
  demandsCall: ({ tool_choice }) => tool_choice === 'required',
  asksClient: ({ type, execution }) => type === 'mcp_approval_request' || execution === 'client',
  isStored: ({ store }) => store !== false,
  envelopeIn: ({ response }) => response,
  noCalls: { tool_choice: 'none' },
  // `store` stays as the client has it: its history may name items that only the provider holds.
  forSummary(body, cap) {
    return defined({
      ...body,
      // Some upstreams refuse any cap, and only the client's request shows that this one does not.
      max_output_tokens: body.max_output_tokens ? cap : undefined,
      tool_choice: body.tools || body.tool_choice ? 'none' : undefined,
      text: body.text && without(body.text, 'format'),
      background: undefined,
    })
  },
}
