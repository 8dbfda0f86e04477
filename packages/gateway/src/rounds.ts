// Runs a client's call: one round, or more while the model calls nothing but our tools.
import { type Answer, type AssistantMessage, type Fields, type Message, type RecordReply, toolCalls } from '#core'
import { asFields, asList } from '#formats'
import type { Attempt } from '#hosts'
import type { Call } from './call.js'
import type { Delivery, Round } from './delivery.js'

/** After this many rounds of our tools in one call, the model has to do without them. */
const MAX_OWN_ROUNDS = 8

/** What a round adds to the next. Nothing, if it ended the client's reply. */
type Outcome = readonly Message[] | undefined

/** The last request of a call. A client that demands a call keeps its choice, and our tools, which stand last, go. */
function withoutOwnCalls(body: Fields, { request: { api }, relayed: { added } }: Call): Fields {
  return { ...body, ...(api.demandsCall(body) ? { tools: asList(body.tools).slice(0, -added.length) } : api.noCalls) }
}

export class Rounds {
  /** Whether the upstream has been asked anything on the client's behalf. */
  hasBegun = false
  /** What the call is waiting for. After an error, what it was waiting for then. */
  waitsFor: 'us' | 'headers' | 'body' = 'us'
  readonly #delivery: Delivery
  readonly #signal: AbortSignal
  readonly #onAnswer: () => void
  #count = 0
  /** The envelopes of the rounds so far. */
  readonly #earlier: Fields[] = []

  constructor(delivery: Delivery, signal: AbortSignal, onAnswer: () => void) {
    this.#onAnswer = onAnswer
    this.#delivery = delivery
    this.#signal = signal
  }

  async run(call: Call): Promise<void> {
    this.#delivery.ownTools = call.relayed.added
    for (let { relay } = call.relayed; ; this.#count++) {
      const outcome = await relay.run((attempt) => this.#exchange(call, attempt as Attempt))
      if (!outcome) return
      relay = relay.after(outcome)
    }
  }

  async receive(coming: Promise<Response>, body: Fields): Promise<Round> {
    this.hasBegun = true
    this.#delivery.chunks = []
    this.waitsFor = 'headers'
    const response = await coming
    this.waitsFor = 'body'
    const round = await this.#delivery.receive(response, body)
    this.waitsFor = 'us'
    this.#onAnswer()
    return round
  }

  async #exchange(call: Call, attempt: Attempt): Promise<Answer<Outcome>> {
    if (!this.hasBegun) await call.enter(attempt, this.#signal)
    const { following = (body) => body } = call.request.api
    const written = this.#earlier.reduce(following, call.relayed.bodyWith(attempt.history))
    const body = this.#count < MAX_OWN_ROUNDS ? written : withoutOwnCalls(written, call)
    const cutOff = () => call.relayed.relay.cutOff(attempt, this.#delivery.chunks)
    const {
      reply,
      envelope = {},
      refusal,
      status,
      goOn,
      end,
    } = await this.receive(call.send(body, this.#signal), body).catch((error) =>
      cutOff().then(() => Promise.reject(error)),
    )
    if (!reply && !refusal) await cutOff()
    if (!reply) call.report({ purpose: this.#purpose }, status, attempt.session.id)
    return {
      refusal,
      discard: goOn,
      // The end of the reply waits for the log, so that the client's next request finds it there, at any worker.
      accept: async (record) => {
        const added = reply && (await this.#record(call, reply, attempt, record))
        if (added) this.#earlier.push(envelope)
        else if (reply && this.#delivery.ownCallsIn(reply).length > 0) await call.owe(attempt, envelope, this.#signal)
        await (added ? goOn() : end())
        return added
      },
    }
  }

  get #purpose(): 'reply' | 'retrieval' {
    return this.#count === 0 ? 'reply' : 'retrieval'
  }

  async #record(call: Call, reply: AssistantMessage, attempt: Attempt, record: RecordReply): Promise<Outcome> {
    const ours = this.#delivery.ownCallsIn(reply)
    const mayGoOn = this.#count < MAX_OWN_ROUNDS && (reply.stop === 'tool-call' || reply.stop === 'end')
    const asksClient =
      ours.length < toolCalls(reply).length ||
      reply.blocks.some((block) => block.type === 'opaque' && call.request.api.asksClient?.(asFields(block.value)))
    const goesOn = mayGoOn && ours.length > 0 && !asksClient
    const withheld = { calls: ours.map(({ id }) => id), ...(goesOn && { goesOn }) }
    const marked = ours.length > 0 || this.#count > 0 ? { ...reply, withheld } : reply
    await record(marked, [
      call.answered(attempt, { purpose: this.#purpose, usage: reply.usage, ...(goesOn && { goesOn }) }),
    ])
    const added: Message[] = [marked]
    for (const each of ours) added.push(await call.runTool(each, attempt.session.id, this.#signal))
    return goesOn ? added : undefined
  }
}
