// OpenAI's Chat Completions.
import type { Fields } from '#core'
import { asFields, asList, asText, defined } from '#formats'
import { CHAT } from '#hosts'
import { type Api, type IsOurs, type Splicer, without } from './api.js'

/** A message has one text, so this stands between what two rounds said. */
const PARAGRAPH = '\n\n'

function isOwnCall(call: unknown, isOurs: IsOurs): boolean {
  return isOurs(asFields(asFields(call).function).name)
}

function choiceOf({ choices }: Fields): Fields {
  return asFields(asList(choices)[0])
}

/** A reply that asked only for our tools is over, as far as the client can tell. */
function finishReason(given: unknown, shownCalls: number): unknown {
  return given === 'tool_calls' && shownCalls === 0 ? 'stop' : given
}

class ChatSplicer implements Splicer {
  readonly #isOurs: IsOurs
  /** The call that each index of this round stands for, and the client's index for it. Ours have none. */
  #calls = new Map<unknown, { id: unknown; place: number | undefined }>()
  #shownCalls = 0
  #held: Fields[] = []
  #id: unknown
  #isLaterRound = false
  #hasOwnCall = false
  #hasRole = false
  #spoke: 'never' | 'earlier' | 'in this round' = 'never'

  constructor(isOurs: IsOurs) {
    this.#isOurs = isOurs
  }

  take(given: Fields): Fields[] {
    this.#id ||= given.id
    const choice = choiceOf(given)
    const delta = this.#shownOf(asFields(choice.delta))
    if (given.error || (!this.#isLaterRound && !this.#hasOwnCall)) return [given]
    const chunk = { ...given, id: this.#id }
    if (asList(given.choices).length === 0) {
      if (this.#hasOwnCall) this.#held.push(chunk)
      return this.#hasOwnCall ? [] : [chunk]
    }
    if (!this.#hasOwnCall) return [{ ...chunk, choices: [{ ...choice, delta }] }]
    if (choice.finish_reason || given.usage) this.#held.push({ ...chunk, choices: [{ ...choice, delta: {} }] })
    const saysSomething = Object.values(delta).some(Boolean)
    return saysSomething ? [{ ...chunk, usage: undefined, choices: [{ ...choice, delta, finish_reason: null }] }] : []
  }

  #shownOf(delta: Fields): Fields {
    const content = asText(delta.content)
    const opensParagraph = content && this.#spoke === 'earlier'
    if (content) this.#spoke = 'in this round'
    const hadRole = this.#hasRole
    this.#hasRole ||= Boolean(delta.role)
    const pieces = asList(delta.tool_calls).flatMap((piece) => this.#shownPiece(asFields(piece)))
    return defined({
      ...delta,
      content: opensParagraph ? PARAGRAPH + content : delta.content,
      tool_calls: pieces.length > 0 ? pieces : undefined,
      // Clients that join every field of the deltas would otherwise double the role.
      role: hadRole ? undefined : delta.role,
    })
  }

  /** The pieces of one call share an index. Some servers give all calls the same, and then a new id starts a call. */
  #shownPiece(piece: Fields): Fields[] {
    let call = this.#calls.get(piece.index)
    if (!call || (piece.id && piece.id !== call.id)) {
      const isOwn = isOwnCall(piece, this.#isOurs)
      this.#hasOwnCall ||= isOwn
      call = { id: piece.id, place: isOwn ? undefined : this.#shownCalls++ }
      this.#calls.set(piece.index, call)
    }
    return call.place === undefined ? [] : [{ ...piece, index: call.place }]
  }

  goOn(): void {
    this.#calls = new Map()
    this.#held = []
    this.#isLaterRound = true
    this.#hasOwnCall = false
    if (this.#spoke !== 'never') this.#spoke = 'earlier'
  }

  end(): Fields[] {
    return this.#held.map((chunk) => ({
      ...chunk,
      choices: asList(chunk.choices)
        .map(asFields)
        .map((choice) => ({ ...choice, finish_reason: finishReason(choice.finish_reason, this.#shownCalls) })),
    }))
  }

  heartbeat(): undefined {}
}

export const chat: Api = {
  endpoint: CHAT,
  maker: 'openai',
  path: /\/chat\/completions$/,
  isLast: () => false,
  splicer: (isOurs) => new ChatSplicer(isOurs),
  join(responses, isOurs) {
    const last = asFields(responses.at(-1))
    const choice = choiceOf(last)
    const message = asFields(choice.message)
    const texts = responses.flatMap((each) => asText(asFields(choiceOf(each).message).content) || [])
    const calls = asList(message.tool_calls).filter((call) => !isOwnCall(call, isOurs))
    const content = Array.isArray(message.content) ? message.content : texts.join(PARAGRAPH)
    const joined = {
      ...message,
      content: content || (calls.length > 0 ? null : ''),
      tool_calls: calls.length > 0 ? calls : undefined,
    }
    const finish_reason = finishReason(choice.finish_reason, calls.length)
    return { ...last, choices: [{ ...choice, message: joined, finish_reason }] }
  },
  failure: (error) => [{ error }],
  // Of several choices, each would need rounds of its own. The older `functions` cannot stand beside `tools`.
  canGoOn: ({ n, functions }) => (n ?? 1) === 1 && !functions,
  noCalls: { tool_choice: 'none' },
  forSummary(body, cap) {
    return defined({
      ...without(body, 'stop', 'response_format', 'n', 'prediction'),
      // Servers differ in which name of the cap they take, and only the client's request shows which.
      max_tokens: body.max_tokens ? cap : undefined,
      max_completion_tokens: body.max_completion_tokens ? cap : undefined,
      tool_choice: body.tools ? 'none' : undefined,
      stream_options: body.stream ? { ...asFields(body.stream_options), include_usage: true } : undefined,
    })
  },
}
