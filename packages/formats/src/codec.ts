import {
  type AssistantMessage,
  type Codec,
  type Conversation,
  type Fields,
  FoldbackError,
  type Header,
  isFields,
  type Message,
  memoize,
} from '#core'
import { markObservations, rejoinAuthors } from './authors.js'
import { Composer } from './compose.js'

import { badInput, quoted } from './content.js'
import { authorizer, withoutCredentials } from './credentials.js'
import type { CodecDefinition, Rules } from './definition.js'
import { ACCEPTS_ANYTHING } from './definition.js'
import { HostItems, leadingItems, type Unchanged } from './host-items.js'
import { interleave } from './interleave.js'
import { asFields, asList } from './json.js'
import { itemIn } from './native.js'
import { Intake } from './provenance.js'
import { declaredNames, repair, repairHeader, withLegalNames } from './repair.js'
import { settingsOf } from './settings.js'
import { Tally } from './tally.js'
import { translate, translateHeader } from './translate.js'

interface ReadOptions {
  recorded?: boolean
  /** @internal Items that are the very objects of this earlier read are taken to be unchanged, and are not read again. */
  earlier?: Conversation | undefined
}

/** A codec that also reads a history in its provider's format, and writes it back. */
export interface ProviderCodec<Body = unknown> extends Codec<Body> {
  /** The field of a body that holds the history. */
  readonly historyKey: string
  /**
   * Reads a request body, or its bare list of messages. The system prompt and the tools go to the header, and credentials
   * nowhere. A request in this format keeps all of it, unless it is `recorded`: a harness's file, which needs repair.
   */
  read(bodyOrMessages: unknown, options?: ReadOptions): Conversation
  /**
   * That field of a request alone, for a host that writes the rest. System messages stand as they were read. For the
   * very message objects that `read` gave, it holds the host's own items, with no repair.
   */
  history(conversation: Conversation): unknown[]
  /** The history as it was, with no repair: `export(read(body))` equals `body`, but for its credentials. */
  export(conversation: Conversation): Body
  /** What a request in this format cannot carry of the conversation, each kind in one line with its count. */
  losses(conversation: Conversation): string[]
}

/** In a request, a role that we do not know is its provider's. In a recording, it is nobody's. */
function checkRoles(messages: readonly Message[], starts: ReadonlyMap<Message, number>): void {
  for (const message of messages) {
    const { type = 'message', role } = itemIn(message) ?? {}
    if (role === undefined || type !== 'message') continue
    const cause = `its role must be system, developer, user, assistant or tool, but it is ${quoted(role)}`
    throw badInput(`message ${(starts.get(message) ?? 0) + 1}: ${cause}`)
  }
}

/**
 * Makes a codec of a format's reader and writer. It adds pairing, unique ids, translation from other formats, and
 * repairs. `Body` describes the usual fields for the compiler; a body also holds whatever else its provider gave us.
 */
export function defineCodec<Body>(definition: CodecDefinition): ProviderCodec<Body> {
  const {
    name,
    historyKey,
    read,
    write,
    harnessKeys = [],
    finish = (body) => body,
    finishHistory = (items) => items,
  } = definition
  const rules: Rules = { ...ACCEPTS_ANYTHING, ...definition }
  const hosts = new HostItems()
  const composer = new Composer(rules, hosts, definition.withReasoning)
  const repairedHeader = memoize((header: Header) => repairHeader(header, rules), Object.isFrozen)
  /** By the header that was read, and by its tools, which a caller's own copy of the header shares. */
  const authorizers = new WeakMap<object, (body: Fields) => Fields>()
  const listIn = (body: unknown): readonly unknown[] => asList(asFields(body)[historyKey])
  const itemsOf = (messages: readonly Message[]) => listIn(write({ header: {}, messages: rejoinAuthors(messages) }))

  function taken(reply: AssistantMessage): AssistantMessage {
    const isUnusual = reply.blocks.some(
      (block) => block.type === 'opaque' || (block.type === 'tool-call' && !rules.callId.test(block.id)),
    )
    new Intake(name, 'reply').message(reply, isUnusual)
    return reply
  }

  function readItems(body: Fields, recorded = false, offset = 0): [Conversation, Map<Message, number>] {
    const starts = new Map<Message, number>()
    const conversation = read(body, (position, messages) => {
      for (const message of messages) starts.set(message, position + offset)
    })
    markObservations(conversation.messages)
    if (recorded) checkRoles(conversation.messages, starts)
    const isRecorded = recorded || listIn(body).some((item) => harnessKeys.some((key) => key in asFields(item)))
    new Intake(name, isRecorded ? undefined : 'request').conversation(conversation)
    if (withoutCredentials(body) !== body) {
      const { header } = conversation
      const authorize = authorizer(body)
      authorizers.set(header, authorize).set(header.tools ?? header, authorize)
    }
    return [conversation, starts]
  }

  function readAll(body: Fields, recorded = false): Conversation {
    const [conversation, starts] = readItems(body, recorded)
    if (!recorded && Array.isArray(body[historyKey])) hosts.remember(listIn(body), conversation, starts)
    return conversation
  }

  /** Undefined if the array must be read whole after all: its opening has another length, or an error has to count its items. */
  function readRest(body: Fields, unchanged: Unchanged): Conversation | undefined {
    const [items, { end }, { length }] = [listIn(body), unchanged, unchanged.history.leading]
    try {
      const [rest, starts] = readItems(
        { ...body, [historyKey]: [...items.slice(0, length), ...items.slice(end)] },
        false,
        end - length,
      )
      if (starts.get(rest.messages[0] as Message) !== end) return undefined
      hosts.remember(items, rest, starts, unchanged)
      return { header: rest.header, messages: unchanged.messages.concat(rest.messages) }
    } catch (error) {
      if (error instanceof FoldbackError) return undefined
      throw error
    }
  }

  const codec: ProviderCodec<Body> = {
    name,
    historyKey,
    reply: (response) => taken(definition.reply(response)),
    streamedReply(chunks) {
      if (definition.streamedReply) return taken(definition.streamedReply(chunks))
      throw new FoldbackError('bad-reply', `the ${name} codec reads no streams; ask for a whole response`)
    },
    redact: (chunk) => withoutCredentials(chunk),
    authorize(body, header) {
      const authorize = authorizers.get(header) ?? authorizers.get(header.tools ?? header)
      return authorize && isFields(body) ? (authorize(body) as Body) : body
    },
    request(conversation) {
      const { header } = conversation
      const body = write({ header: repairedHeader(header), messages: rejoinAuthors(composer.fromLog(conversation)) })
      return finish(body, header) as Body
    },
    history(conversation) {
      const { header, messages } = conversation
      const given = hosts.historyOf(conversation)
      const opening =
        leadingItems(given, header) ?? listIn(codec.export({ header: { system: header.system }, messages: [] }))
      if (!given) return [...opening, ...listIn(codec.request({ header: { ...header, system: undefined }, messages }))]
      const items = interleave(composer.amongHosts(conversation, given), hosts, itemsOf)
      return [...opening, ...finishHistory(items, given.items)]
    },
    read(given, options) {
      const body = Array.isArray(given) ? { [historyKey]: given } : given
      if (!isFields(body))
        throw badInput(`expected an ${name} request body or a list of messages, but it is ${quoted(given)}`)
      const unchanged = options?.earlier && hosts.unchanged(options.earlier, listIn(body))
      return (unchanged && readRest(body, unchanged)) ?? readAll(body, options?.recorded)
    },
    export({ header, messages }) {
      const own = messages.map((message) => translate(message, rules))
      return write({ header: translateHeader(header, rules), messages: rejoinAuthors(own) }) as Body
    },
    losses({ header, messages }) {
      const tally = new Tally()
      repairHeader(header, rules, tally)
      if (header.native?.format !== name)
        for (const key in settingsOf(header)) tally.add(`the request's "${key}" left out`)
      const declared = declaredNames(header, rules)
      for (const message of messages) withLegalNames(repair(message, rules, tally), declared, rules, tally)
      return tally.lines()
    },
  }
  return codec
}
