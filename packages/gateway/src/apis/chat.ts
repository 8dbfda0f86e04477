// OpenAI's Chat Completions.
import type { Fields } from '#core'
import { asFields, asList, asText, defined } from '#formats'
import { CHAT } from '#hosts'
import { type Api, type IsOurs, isJsonFormat, type Splicer, without } from './api.js'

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

interface StreamedCall {
  id: unknown
  /** Its pieces so far as one, until its name tells whose it is. */
  waiting: Fields | undefined
  /** The client's index for it. Ours have none. */
  place?: number
}

/** Pieces of one call share an index. Some servers give none, or the same to all, and then an id or a type starts a call. */
function startsAnother({ id: known }: StreamedCall, { index, id, type }: Fields): boolean {
  return id ? Boolean(known) && id !== known : index === undefined && Boolean(type)
}

function joinedPieces(before: Fields, piece: Fields): Fields {
  if (!before.function) return { ...before, ...piece, id: before.id || piece.id }
  const [first, next] = [asFields(before.function), asFields(piece.function)]
  const written = (asText(first.arguments) ?? '') + (asText(next.arguments) ?? '')
  return { ...piece, ...before, id: before.id || piece.id, function: { ...next, arguments: written } }
}

class ChatSplicer implements Splicer {
  readonly #isOurs: IsOurs
  /** The call that each index of this round stands for. */
  #calls = new Map<unknown, StreamedCall>()
  #shownCalls = 0
  #held: Fields[] = []
  #id: unknown
  /** Whether the client's stream has begun to differ from the upstream's. */
  #differs = false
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
    if (given.error || !this.#differs) return [given]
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

  #shownPiece(given: Fields): Fields[] {
    const known = this.#calls.get(given.index)
    const call: StreamedCall = known && !startsAnother(known, given) ? known : { id: given.id, waiting: {} }
    this.#calls.set(given.index, call)
    call.id ||= given.id
    const piece = call.waiting ? joinedPieces(call.waiting, given) : given
    if (call.waiting) {
      call.waiting = asFields(piece.function ?? piece.custom).name ? undefined : piece
      if (isOwnCall(piece, this.#isOurs)) this.#hasOwnCall = true
      else if (!call.waiting) call.place = this.#shownCalls++
    }
    this.#differs ||= call.place === undefined
    return call.place === undefined ? [] : [{ ...piece, index: call.place }]
  }

  goOn(): void {
    this.#calls = new Map()
    this.#held = []
    this.#differs = true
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

function isStructured({ response_format }: Fields): boolean {
  return isJsonFormat(response_format)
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
  // A stream cannot take back the text of a round.
  canGoOn: (body) => (body.n ?? 1) === 1 && !body.functions && !(body.stream && isStructured(body)),
  isStructured,
  demandsCall: ({ tool_choice }) => tool_choice === 'required',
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
