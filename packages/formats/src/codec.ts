import { type Codec, type Conversation, type Header, isFields, type Message, memoize, runningFold } from '#core'
import { Arrangement } from './arrange.js'
import { badInput, quoted } from './content.js'
import type { Dialect } from './dialect.js'
import { asFields, asList } from './json.js'
import { repair, repairHeader } from './repair.js'
import { Tally } from './tally.js'
import { translate, translateHeader } from './translate.js'
import { rejoinVoices } from './voices.js'

/** A codec that also reads a history in its provider's format, and writes it back. */
export interface ProviderCodec<Body = unknown> extends Codec<Body> {
  /** The field of a body that holds the history. */
  readonly historyKey: string
  /** Reads a request body, or its bare list of messages. The system prompt and the tools go to the header. */
  read(bodyOrMessages: unknown): Conversation
  /** That field of a request alone, for a host that writes the rest. System messages stand as they were read. */
  history(conversation: Conversation): unknown[]
  /** The history as it was, with no repair: `export(read(body))` equals `body`. */
  export(conversation: Conversation): Body
  /** What a request in this format cannot carry of the conversation, each kind in one line with its count. */
  losses(conversation: Conversation): string[]
}

/** `Body` describes the usual fields for the compiler; a body also holds whatever else its provider gave us. */
export function defineCodec<Body>(dialect: Dialect): ProviderCodec<Body> {
  const { name, historyKey, reply, streamedReply } = dialect
  // A request is derived at every step from the same frozen events, so each message is repaired only once.
  const repaired = memoize((message: Message) => repair(message, dialect), Object.isFrozen)
  const arranged = runningFold(
    () => new Arrangement(dialect),
    (arrangement, message: Message) => arrangement.add(repaired(message)),
    Object.isFrozen,
  )
  const repairedHeader = memoize((header: Header) => repairHeader(header, dialect), Object.isFrozen)
  const listIn = (body: Body): readonly unknown[] => asList(asFields(body)[historyKey])
  const codec: ProviderCodec<Body> = {
    name,
    historyKey,
    reply,
    streamedReply,
    request({ header, messages }) {
      const body = dialect.write({ header: repairedHeader(header), messages: arranged(messages).messages })
      return dialect.finish(body, header) as Body
    },
    history({ header: { system }, messages }) {
      const opening = codec.export({ header: { system }, messages: [] })
      return [...listIn(opening), ...listIn(codec.request({ header: {}, messages }))]
    },
    read(given) {
      const body = Array.isArray(given) ? { [historyKey]: given } : given
      if (isFields(body)) return dialect.read(body)
      throw badInput(`expected an ${name} request body or a list of messages, but it is ${quoted(given)}`)
    },
    export({ header, messages }) {
      const own = messages.map((message) => translate(message, dialect))
      return dialect.write({ header: translateHeader(header, dialect), messages: rejoinVoices(own) }) as Body
    },
    losses({ header, messages }) {
      const tally = new Tally()
      repairHeader(header, dialect, tally)
      for (const message of messages) repair(message, dialect, tally)
      return tally.lines()
    },
  }
  return codec
}
