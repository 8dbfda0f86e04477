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
import { rejoinAuthors } from './authors.js'
import { badInput, quoted } from './content.js'
import type { CodecDefinition, Rules } from './definition.js'
import { ACCEPTS_ANYTHING } from './definition.js'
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
  /** That field of a request alone, for a host that writes the rest. System messages stand as they were read. */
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
  const { name, historyKey, read, write, reply, finish = (body) => body } = definition
  const rules: Rules = { ...ACCEPTS_ANYTHING, ...definition }
  // A request is derived at every step from the same frozen events, so each message is repaired only once.
  const repaired = memoize((message: Message) => repair(message, rules), Object.isFrozen)
  const arranged = runningFold(
    () => new Arrangement(rules),
    (arrangement, message: Message) => arrangement.add(repaired(message)),
    Object.isFrozen,
  )
  const repairedHeader = memoize((header: Header) => repairHeader(header, rules), Object.isFrozen)
  const listIn = (body: Body): readonly unknown[] => asList(asFields(body)[historyKey])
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
    history({ header: { system }, messages }) {
      const opening = codec.export({ header: { system }, messages: [] })
      return [...listIn(opening), ...listIn(codec.request({ header: {}, messages }))]
    },
    read(given) {
      const body = Array.isArray(given) ? { [historyKey]: given } : given
      if (isFields(body)) return read(body)
      throw badInput(`expected an ${name} request body or a list of messages, but it is ${quoted(given)}`)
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
