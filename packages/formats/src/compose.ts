// Turns the messages of a conversation into those of a valid request: each repaired, then paired, then put in order.
import { type AssistantMessage, type Conversation, type Header, type Message, memoize, runningFold } from '#core'
import { turnRulesOf } from '#dialects'
import { Arrangement } from './arrange.js'
import type { Rules } from './definition.js'
import type { HostHistory, HostItems } from './host-items.js'
import { hintsOf, sentOf, withHints } from './native.js'
import type { Untouched } from './pairing.js'
import { declaredNames, repair, withLegalNames } from './repair.js'
import { inTurnOrder } from './turn-order.js'

/** Of a repaired message: whether it is as a host's request had it. */
function isAsGiven(message: Message): boolean {
  return hintsOf(message).given === 'request'
}

export class Composer {
  readonly #rules: Rules
  readonly #hosts: HostItems
  readonly #withReasoning: (reply: AssistantMessage) => AssistantMessage
  // A request is derived at every step from the same frozen events, so each message is repaired only once.
  readonly #repaired = memoize((message: Message) => repair(message, this.#rules), Object.isFrozen)
  readonly #declared = memoize((header: Header) => declaredNames(header, this.#rules), Object.isFrozen)
  /** One fold for each form of call ids. */
  readonly #arranged = memoize((callId: RegExp) =>
    runningFold(
      () => new Arrangement({ ...this.#rules, callId }, this.#asLogged),
      (arrangement, message: Message) => arrangement.add(this.#repaired(message)),
      Object.isFrozen,
    ),
  )
  readonly #asLogged: Untouched = {
    message: isAsGiven,
    opens: isAsGiven,
    callId: (id, reply) =>
      id !== '' && !this.#rules.uniqueIds && ['request', 'edited'].includes(`${hintsOf(reply).given}`),
  }

  constructor(rules: Rules, hosts: HostItems, withReasoning = (reply: AssistantMessage) => reply) {
    this.#rules = rules
    this.#hosts = hosts
    this.#withReasoning = withReasoning
  }

  /** Depends on what the messages hold, and on nothing else. */
  fromLog({ header, messages }: Conversation): readonly Message[] {
    const declared = this.#declared(header)
    const arranged = this.#arranged(turnRulesOf(header).callId ?? this.#rules.callId)(messages).messages
    const named = arranged.map((message) => withLegalNames(message, declared, this.#rules))
    return this.#inOrder(named, header, isAsGiven)
  }

  /** The host's own message objects come out as they went in. Ours keep the host's ids and names. */
  amongHosts({ header, messages }: Conversation, history: HostHistory): readonly Message[] {
    const [rules, hosts] = [this.#rules, this.#hosts]
    const isHosts = (message: Message): boolean => hosts.runOf(message) !== undefined || isAsGiven(message)
    const arrangement = new Arrangement(
      { ...rules, callId: turnRulesOf(header).callId ?? rules.callId },
      {
        message: isHosts,
        opens: (message) => hosts.runOf(message)?.position === history.leading.length,
        callId: (id, reply) => hosts.runOf(reply) !== undefined || history.calls.has(id),
      },
    )
    // The log closes every open call before a request, also one that its provider is still waiting for.
    const wanted = messages.filter((message) => {
      const call = message.role === 'tool' && message.source === 'engine' && history.calls.get(message.callId)
      return !call || !rules.staysOpen(call)
    })
    for (const message of hosts.inHostOrder(wanted))
      arrangement.add(hosts.runOf(message) ? message : this.#repaired(message))
    return this.#inOrder(arrangement.messages, header, isHosts)
  }

  #inOrder(messages: readonly Message[], header: Header, isHosts: (message: Message) => boolean): readonly Message[] {
    const dialect = turnRulesOf(header)
    const { name, systemEndsTurn } = this.#rules
    // A piece of a message goes on only from the host's own words, never from a checkpoint or a system message.
    const parted = messages.map((message, position) => {
      const before = messages[position - 1]
      if (message.role !== 'user' || !hintsOf(message).joins) return message
      const goesOn =
        before?.role === 'user' &&
        (isHosts(before) || hintsOf(before).given) &&
        !sentOf(before).role &&
        !hintsOf(before).as
      return goesOn ? message : withHints(name, message, { joins: false })
    })
    const isPiece = (message: Message): boolean => hintsOf(message).joins === true
    const ordered = inTurnOrder(parted, { ...dialect, ...(systemEndsTurn && { systemEndsTurn }) }, isHosts, isPiece)
    if (!dialect.needsReasoning) return ordered
    return ordered.map((message) =>
      message.role === 'assistant' && !isHosts(message) ? this.#withReasoning(message) : message,
    )
  }
}
