import type { Abortable } from '../base/waiting.js'
import { surfaceUpTo } from '../compaction/revert.js'
import { loadNodes } from '../log/replay.js'
import { sessionMismatch } from '../model/errors.js'
import { messageEvent, type NewEvent } from '../model/events.js'
import { checkLimits, paceFor } from '../model/limits.js'
import { type Message, textOf, toolCalls } from '../model/message.js'
import { asHandedBack, markedRefs } from '../reconcile/handed-back.js'
import { positionIn } from '../reconcile/history-index.js'
import type { HostArray, HostMessage } from '../reconcile/host-array.js'
import type { HostHistory } from '../reconcile/host-messages.js'
import { type Holdings, missingFrom, withoutDropped, withRestored } from '../reconcile/host-surface.js'
import { refTo, seqOfRef } from '../shorten/placeholder.js'
import type { SessionState } from '../surface/state.js'
import type { HostLog } from './host-log.js'
import type { Session } from './session.js'

export interface SyncReport {
  /** How many messages were appended. */
  readonly added: number
  /** How many messages were taken back from the end, because the host has edited them or gone another way. */
  readonly rewound: number
  /** For each of the host's messages, the origin of the node in which it ends. A note of ours has none. */
  readonly origins: readonly (number | undefined)[]
  /** The head at which the log agreed with the host. */
  readonly head: number
}

/** A report, with all the origins of each of the host's messages. */
export interface Synced extends Omit<SyncReport, 'origins'> {
  readonly history: HostHistory
}

/** Works out the events that make a session, at one state, agree with an array that has been lined up with it. */
export class SyncPlanner {
  readonly #host: HostLog
  /** The start of the array that an earlier sync has dealt with. `#array` is the rest. */
  readonly #known: HostHistory
  readonly #array: HostArray

  constructor(
    readonly session: Session,
    readonly state: SessionState,
    known: HostHistory,
    array: HostArray,
    readonly options: Abortable,
  ) {
    this.#host = session.host
    this.#known = known
    this.#array = array
  }

  async plan(header: readonly NewEvent[]): Promise<Synced & { events: NewEvent[] }> {
    const { index } = this.#host
    const { relation, branch, messages } = this.#array
    if (relation.kind === 'unrelated' && !(await this.#lostPassages(relation.at.origin))) {
      const shared = index.originals.filter(({ origin }) => origin < relation.at.origin)
      throw sessionMismatch(this.session.id, `message ${shared.length + 1} differs`)
    }
    const base = await this.#host.stateOf(branch, this.state, this.options)
    const to = relation.at ? relation.at.origin - 1 : base.head
    const stays = (origin: number): boolean => origin <= to && positionIn(branch?.items ?? index.originals, origin) >= 0
    // The rewind may undo a checkpoint that the array holds. Its text is then stored as a new message.
    const standing = new Set(
      index.checkpoints.flatMap(({ seq, through }) => (through < 0 || stays(through) ? seq : [])),
    )
    const counts = (origin: number): boolean => stays(origin) || standing.has(origin)
    const fresh = await this.#newMessages(counts)

    const held = new Set(messages.flatMap(({ parts }) => parts.flatMap(({ origins }) => origins)).filter(counts))
    const dropped = new Set(relation.kind === 'overlaps' ? relation.dropped.map(({ origin }) => origin) : [])
    const answered = new Set(fresh.flat().flatMap((message) => (message.role === 'tool' ? [message.callId] : [])))
    const events = [...(await this.#rewind(base, to, { held, dropped, answered })), ...header]
    const before = events.length
    const history = messages.map(({ message, parts }, position) => {
      const added = (fresh[position] ?? []).map((original) => this.state.head + events.push(messageEvent(original)))
      return {
        message,
        origins: [...new Set(parts.flatMap(({ origins }) => origins.filter((origin) => held.has(origin)))), ...added],
      }
    })
    const rewound = relation.at || branch ? index.originals.filter(({ origin }) => !stays(origin)).length : 0
    return {
      events,
      added: events.length - before,
      rewound,
      history: this.#known.concat(history),
      head: this.state.head + events.length,
    }
  }

  /**
   * Whether the array differs from the log in its opening only because the host puts retrieved passages in its newest
   * message alone: the logged message contains the array's, and the model's first reply is the same.
   */
  async #lostPassages(origin: number): Promise<boolean> {
    const { messages, sharesFirstReply } = this.#array
    const opening = messages.find(({ parts }) => parts.some(({ origins }) => origins.length === 0))?.message
    if (!sharesFirstReply || opening?.role !== 'user') return false
    const logged = (await loadNodes(this.session.log, [origin], this.options)).get(origin)?.message
    return logged?.role === 'user' && textOf(opening).trim() !== '' && textOf(logged).includes(textOf(opening).trim())
  }

  /** The event that makes the surface agree with the messages that the host holds, unless it does already. */
  async #rewind(base: SessionState, to: number, holdings: Holdings): Promise<NewEvent[]> {
    const { session, state, options } = this
    const { checkpoints } = this.#host.index
    const rewound = to < base.head ? await surfaceUpTo(session.log, base, to, options) : base.nodes
    const kept = withoutDropped(rewound, holdings, checkpoints)
    const missing = await loadNodes(session.log, missingFrom(kept, holdings, checkpoints), options)
    const isSame = to === state.head && kept.length === state.nodes.length && missing.size === 0
    return isSame ? [] : [this.#host.rewind(state, base, to, withRestored(kept, [...missing.values()], checkpoints))]
  }

  /** For each of the host's messages, what is to be appended of it: all that has no origin that `counts`. */
  async #newMessages(counts: (origin: number) => boolean): Promise<Message[][]> {
    const isHeld = ({ origins }: HostMessage['parts'][number]): boolean => origins.some(counts)
    const callIds = new Map(this.#array.callIds)
    const fresh: Message[][] = []
    const pace = paceFor(
      this.#array.messages.map(({ message }) => message),
      this.options.signal,
    )
    for (const { message, parts } of this.#array.messages) {
      if (parts.every(isHeld)) {
        fresh.push([])
        continue
      }
      const held = new Set(parts.filter(isHeld).flatMap(({ blocks }) => blocks))
      const rest = { ...message, blocks: message.blocks.filter((block) => !held.has(block)) } as Message
      checkLimits(rest, `message ${this.#known.length + fresh.length + 1}`)
      await pace()
      if (rest.role === 'tool') rest.callId = callIds.get(rest.callId) ?? rest.callId
      for (const { id } of toolCalls(rest)) callIds.delete(id)
      fresh.push(await this.#asOriginals({ message: rest, parts: parts.filter((part) => !isHeld(part)) }))
    }
    return fresh
  }

  /** What to store for a new message. A placeholder that the host hands back is never stored as if it were the original. */
  async #asOriginals({ message: given, parts }: HostMessage): Promise<Message[]> {
    // The reply answered a request that this log did not make, so the meter must not learn from its usage.
    const message = given.role === 'assistant' ? { ...given, basis: undefined, estimate: undefined } : given
    const [origin] = parts.flatMap(({ fingerprint }) => this.#host.index.originOfCopy(fingerprint) ?? [])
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
