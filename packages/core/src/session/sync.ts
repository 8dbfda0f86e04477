import { z } from 'zod'
import type { Abortable } from '../base/waiting.js'
import { rewindEvent } from '../compaction/revert.js'
import { loadNodes } from '../log/replay.js'
import { parse } from '../model/errors.js'
import { headerEvents, messageEvent, type NewEvent } from '../model/events.js'
import { type Header, headerSchema, updateHeader } from '../model/header.js'
import {
  assistantMessageSchema,
  type Message,
  toolCalls,
  toolResultSchema,
  userMessageSchema,
} from '../model/message.js'
import type { Tools } from '../plugins/tools.js'
import { asHandedBack, markedRefs } from '../reconcile/handed-back.js'
import type { SyncIndex } from '../reconcile/history-index.js'
import { type Alignment, align, type Given, hasUnknown } from '../reconcile/reconcile.js'
import { refTo, seqOfRef } from '../shorten/placeholder.js'
import type { SessionState } from '../surface/state.js'
import { checkSameConversation } from './import.js'
import type { Session } from './session.js'

export interface SyncOptions extends Abortable {
  /** Fields to set from here on. One that is given as `undefined` is cleared. */
  header?: Header | undefined
}

export interface SyncReport {
  /** How many messages were appended. */
  readonly added: number
  /** How many messages were taken back, because the host has edited or dropped them. */
  readonly rewound: number
  /** For each of the host's messages, the origin of the node in which it ends. A note of ours has none. */
  readonly origins: readonly (number | undefined)[]
  /** The head at which the log agreed with the host. */
  readonly head: number
}

const messagesSchema = z.array(
  z.discriminatedUnion('role', [userMessageSchema, assistantMessageSchema, toolResultSchema]),
)

/** Plans one sync at one state. */
class Sync {
  constructor(
    readonly session: Session,
    readonly index: SyncIndex,
    readonly alignment: Alignment,
    readonly options: Abortable,
  ) {}

  async plan(state: SessionState, header: readonly NewEvent[]): Promise<SyncReport & { events: NewEvent[] }> {
    const { originals, checkpoints } = this.index
    const to = (this.alignment.parting?.origin ?? Number.POSITIVE_INFINITY) - 1
    const rewound = originals.filter(({ origin }) => origin > to).length
    const events = rewound > 0 ? [await this.#rewind(state, to, rewound), ...header] : [...header]
    const before = events.length

    // What a checkpoint stands for may go with the rewind. Its text is then all that is left of that.
    const fallen = new Set(checkpoints.filter(({ through }) => through > to).map(({ seq }) => seq))
    const isHeld = (origin: number | undefined): boolean => origin !== undefined && !fallen.has(origin)
    const callIds = new Map(this.alignment.callIds)
    const origins: (number | undefined)[] = []
    for (const { message, parts } of this.alignment.given) {
      if (parts.every(({ origin }) => isHeld(origin))) {
        origins.push(parts.at(-1)?.origin)
        continue
      }
      const held = new Set(parts.flatMap(({ origin, blocks }) => (isHeld(origin) ? blocks : [])))
      const rest = { ...message, blocks: message.blocks.filter((block) => !held.has(block)) } as Message
      if (rest.role === 'tool') rest.callId = callIds.get(rest.callId) ?? rest.callId
      for (const { id } of toolCalls(rest)) callIds.delete(id)
      const fresh = await this.#asOriginals({ message: rest, parts: parts.filter(({ origin }) => !isHeld(origin)) })
      events.push(...fresh.map((original) => messageEvent(original)))
      origins.push(state.head + events.length)
    }
    return { events, added: events.length - before, rewound, origins, head: state.head + events.length }
  }

  #rewind(state: SessionState, to: number, rewound: number): Promise<NewEvent> {
    const { session, index, alignment, options } = this
    const shared = index.originals.length - rewound
    const isOnlyShorter = shared > 0 && !alignment.given.some(hasUnknown)
    if (!alignment.isCompacted && !isOnlyShorter) checkSameConversation(session, index.originals, shared)
    return rewindEvent(session.log, state, to, 'the host has changed its history from here', options)
  }

  /** What to store for a new message: never a placeholder as if it were the original. */
  async #asOriginals({ message: given, parts }: Given): Promise<Message[]> {
    // A reply's usage is of the request that it once answered, which is not this log's.
    const message = given.role === 'assistant' ? { ...given, basis: undefined, estimate: undefined } : given
    const [origin] = parts.flatMap(({ print }) => this.index.originOfCopy(print) ?? [])
    if (origin === undefined) {
      const own = await this.#ownRefs(markedRefs(message))
      return asHandedBack(message, (ref) => own.has(ref))
    }
    const original = (await loadNodes(this.session.log, [origin], this.options)).get(origin)?.message
    const isWhole = original?.role === message.role && (message.role !== 'user' || parts.length === 1)
    return isWhole ? [withBlocksOf(original, message)] : asHandedBack(message)
  }

  async #ownRefs(refs: readonly string[]): Promise<Set<string>> {
    const seqs = refs.flatMap((ref) => seqOfRef(ref) ?? [])
    const nodes = await loadNodes(this.session.log, seqs, this.options)
    return new Set([...nodes.values()].map(({ seq, message }) => refTo(seq, message)))
  }
}

/** A handed-back copy made whole again, under the call ids that the host now uses. */
function withBlocksOf(original: Message, copy: Message): Message {
  const calls = toolCalls(copy)
  const blocks = original.blocks.map((block) =>
    block.type === 'tool-call' ? { ...block, id: calls.shift()?.id ?? block.id } : block,
  )
  return { ...copy, blocks } as Message
}

/** Makes the log agree with a host's whole history, in one atomic batch. */
export async function sync(
  session: Session,
  { index, tools }: { index: SyncIndex; tools: Tools },
  messages: readonly Message[],
  { header, signal }: SyncOptions,
): Promise<SyncReport> {
  const given = header && parse(headerSchema, header, 'bad-options', `the header of session "${session.id}"`)
  parse(messagesSchema, messages, 'bad-input', "sync takes Foldback's messages, which a codec's read() gives")
  await session.refresh({ signal })
  let report!: SyncReport
  await session.transact(
    async (state) => {
      await index.catchUp(state.head, { signal })
      const next = given ? tools.declareIn({ ...updateHeader(state.header, given), ...given }) : state.header
      const planning = new Sync(session, index, align(index, messages), { signal })
      const { events, ...planned } = await planning.plan(state, headerEvents(state.header, next))
      report = planned
      return events
    },
    { signal },
  )
  return report
}
