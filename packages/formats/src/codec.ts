import {
  type Codec,
  type Conversation,
  FoldbackError,
  type Header,
  isFields,
  type Message,
  memoize,
  runningFold,
} from '#core'
import { Arrangement } from './arrange.js'
import { markObservations, rejoinAuthors } from './authors.js'
import { badInput, quoted } from './content.js'
import type { CodecDefinition, Rules } from './definition.js'
import { ACCEPTS_ANYTHING } from './definition.js'
import { type HostHistory, HostItems, leadingItems } from './host-items.js'
import { interleave } from './interleave.js'
import { asFields, asList } from './json.js'
import { repair, repairHeader } from './repair.js'
import { Tally } from './tally.js'
import { translate, translateHeader } from './translate.js'

/** A codec that also reads a history in its provider's format, and writes it back. */
export interface ProviderCodec<Body = unknown> extends Codec<Body> {
  /** The field of a body that holds the history. */
  readonly historyKey: string
  /** Reads a request body, or its bare list of messages. The system prompt and the tools go to the header. */
  read(bodyOrMessages: unknown): Conversation
  /**
   * That field of a request alone, for a host that writes the rest. System messages stand as they were read. For the
   * very message objects that `read` gave, it holds the host's own items, with no repair.
   */
  history(conversation: Conversation): unknown[]
  /** The history as it was, with no repair: `export(read(body))` equals `body`. */
  export(conversation: Conversation): Body
  /** What a request in this format cannot carry of the conversation, each kind in one line with its count. */
  losses(conversation: Conversation): string[]
}

/**
 * Makes a codec of a format's reader and writer. It adds pairing, unique ids, translation from other formats, and
 * repairs. `Body` describes the usual fields for the compiler; a body also holds whatever else its provider gave us.
 */
export function defineCodec<Body>(definition: CodecDefinition): ProviderCodec<Body> {
  const { name, historyKey, read, write, reply, finish = (body) => body, finishHistory = (items) => items } = definition
  const rules: Rules = { ...ACCEPTS_ANYTHING, ...definition }
  // A request is derived at every step from the same frozen events, so each message is repaired only once.
  const repaired = memoize((message: Message) => repair(message, rules), Object.isFrozen)
  const arranged = runningFold(
    () => new Arrangement(rules, { message: () => false, opens: () => false, callId: () => false }),
    (arrangement, message: Message) => arrangement.add(repaired(message)),
    Object.isFrozen,
  )
  const repairedHeader = memoize((header: Header) => repairHeader(header, rules), Object.isFrozen)
  const listIn = (body: unknown): readonly unknown[] => asList(asFields(body)[historyKey])
  const hosts = new HostItems()

  function withHostItems(messages: readonly Message[], history: HostHistory): readonly unknown[] {
    const arrangement = new Arrangement(rules, {
      message: (message) => hosts.runOf(message) !== undefined,
      opens: (message) => hosts.runOf(message)?.position === history.leading.length,
      callId: (id, reply) => hosts.runOf(reply) !== undefined || history.calls.has(id),
    })
    // The log closes every open call before a request, also one that its provider is still waiting for.
    const wanted = messages.filter((message) => {
      const call = message.role === 'tool' && message.source === 'engine' && history.calls.get(message.callId)
      return !call || !rules.staysOpen(call)
    })
    for (const message of hosts.inHostOrder(wanted)) arrangement.add(hosts.runOf(message) ? message : repaired(message))
    const items = interleave(arrangement.messages, hosts, (some) =>
      listIn(write({ header: {}, messages: rejoinAuthors(some) })),
    )
    return finishHistory(items, history.items)
  }

  const codec: ProviderCodec<Body> = {
    name,
    historyKey,
    reply,
    streamedReply(chunks) {
      if (definition.streamedReply) return definition.streamedReply(chunks)
      throw new FoldbackError('bad-reply', `the ${name} codec reads no streams; ask for a whole response`)
    },
    request({ header, messages }) {
      const body = write({ header: repairedHeader(header), messages: arranged(messages).messages })
      return finish(body, header) as Body
    },
    history(conversation) {
      const { header, messages } = conversation
      const given = hosts.historyOf(conversation)
      const opening =
        leadingItems(given, header) ?? listIn(codec.export({ header: { system: header.system }, messages: [] }))
      return [...opening, ...(given ? withHostItems(messages, given) : listIn(codec.request({ header: {}, messages })))]
    },
    read(given) {
      const body = Array.isArray(given) ? { [historyKey]: given } : given
      if (!isFields(body))
        throw badInput(`expected an ${name} request body or a list of messages, but it is ${quoted(given)}`)
      const starts = new Map<Message, number>()
      const conversation = read(body, (position, messages) => {
        for (const message of messages) starts.set(message, position)
      })
      markObservations(conversation.messages)
      if (Array.isArray(body[historyKey])) hosts.remember(listIn(body), conversation, starts)
      return conversation
    },
    export({ header, messages }) {
      const own = messages.map((message) => translate(message, rules))
      return write({ header: translateHeader(header, rules), messages: rejoinAuthors(own) }) as Body
    },
    losses({ header, messages }) {
      const tally = new Tally()
      repairHeader(header, rules, tally)
      for (const message of messages) repair(message, rules, tally)
      return tally.lines()
    },
  }
  return codec
}
