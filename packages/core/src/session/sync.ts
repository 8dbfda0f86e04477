import { z } from 'zod'
import type { Abortable } from '../base/waiting.js'
import { HOST_EDITED, rewindEvent } from '../compaction/revert.js'
import { loadNodes } from '../log/replay.js'
import { parse, sessionMismatch } from '../model/errors.js'
import { headerEvents, messageEvent, type NewEvent } from '../model/events.js'
import { type Header, headerSchema, updateHeader } from '../model/header.js'
import {
  assistantMessageSchema,
  type Message,
  toolCalls,
  toolResultSchema,
  userMessageSchema,
} from '../model/message.js'
import { asHandedBack, markedRefs } from '../reconcile/handed-back.js'
import type { HistoryIndex } from '../reconcile/history-index.js'
import type { HostArray, HostMessage } from '../reconcile/host-array.js'
import { lineUp } from '../reconcile/host-array.js'
import { refTo, seqOfRef } from '../shorten/placeholder.js'
import type { SessionState } from '../surface/state.js'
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
    readonly index: HistoryIndex,
    readonly array: HostArray,
    readonly options: Abortable,
  ) {}

  async plan(state: SessionState, header: readonly NewEvent[]): Promise<SyncReport & { events: NewEvent[] }> {
    const { session, index, array, options } = this
    const { relation } = array
    const to = relation.kind === 'extends' ? Number.POSITIVE_INFINITY : relation.at.origin - 1
    const rewound = index.originals.filter(({ origin }) => origin > to).length
    if (relation.kind === 'unrelated') {
      throw sessionMismatch(session.id, `message ${index.originals.length - rewound + 1} differs`)
    }
    const events =
      rewound > 0 ? [await rewindEvent(session.log, state, to, HOST_EDITED, options), ...header] : [...header]
    const before = events.length

    // The rewind may undo a checkpoint that the array holds. Its text is then stored as a new message.
    const undone = new Set(index.checkpoints.filter(({ through }) => through > to).map(({ seq }) => seq))
    const isHeld = ({ origins }: HostMessage['parts'][number]): boolean => origins.some((seq) => !undone.has(seq))
    const callIds = new Map(array.callIds)
    const origins: (number | undefined)[] = []
    for (const { message, parts } of array.messages) {
      if (parts.every(isHeld)) {
        origins.push(parts.at(-1)?.origins.at(-1))
        continue
      }
      const held = new Set(parts.filter(isHeld).flatMap(({ blocks }) => blocks))
      const rest = { ...message, blocks: message.blocks.filter((block) => !held.has(block)) } as Message
      if (rest.role === 'tool') rest.callId = callIds.get(rest.callId) ?? rest.callId
      for (const { id } of toolCalls(rest)) callIds.delete(id)
      const fresh = await this.#asOriginals({ message: rest, parts: parts.filter((part) => !isHeld(part)) })
      events.push(...fresh.map((original) => messageEvent(original)))
      origins.push(state.head + events.length)
    }
    return { events, added: events.length - before, rewound, origins, head: state.head + events.length }
  }

  /** What to store for a new message. A placeholder that the host hands back is never stored as if it were the original. */
  async #asOriginals({ message: given, parts }: HostMessage): Promise<Message[]> {
    // The reply answered a request that this log did not make, so the meter must not learn from its usage.
    const message = given.role === 'assistant' ? { ...given, basis: undefined, estimate: undefined } : given
    const [origin] = parts.flatMap(({ fingerprint }) => this.index.originOfCopy(fingerprint) ?? [])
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
  { index, declareTools }: { index: HistoryIndex; declareTools: (header: Header) => Header },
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
      const next = given ? declareTools({ ...updateHeader(state.header, given), ...given }) : state.header
      const planning = new Sync(session, index, lineUp(index, messages), { signal })
      const { events, ...planned } = await planning.plan(state, headerEvents(state.header, next))
      report = planned
      return events
    },
    { signal },
  )
  return report
}
