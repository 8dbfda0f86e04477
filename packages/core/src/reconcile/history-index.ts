import { referableAs } from '#dialects'
import { countUpTo } from '../base/sorted.js'
import { type Abortable, mapPaced } from '../base/waiting.js'
import { Backlog } from '../log/backlog.js'
import { type Branch, Branches, rewoundTo } from '../log/branches.js'
import type { SessionLog } from '../log/log.js'
import { readSealed, sealed } from '../log/snapshot.js'
import { type Event, isEvent, isMessageEvent, type MessageEvent } from '../model/events.js'
import { paceFor } from '../model/limits.js'
import { type Link, linkOf } from '../model/link.js'
import { type AssistantMessage, type ToolCall, toolCalls } from '../model/message.js'
import { isOffloaded } from '../shorten/placeholder.js'
import { uninviting } from '../surface/invitation.js'
import { asShown, callFingerprint, EMPTY_REPLY, echoOf, formsOf, partsOf, saidBy } from './fingerprint.js'
import type { Logged } from './walk.js'

/** Raise the number when a fingerprint or the shape of `Contents` changes. */
const SNAPSHOT_KEY = 'sync@7'
const MAX_OFFERED = 256

/** One of the host's messages, as the log holds it. */
export interface Original extends Logged {
  readonly forms: string[][]
  /** The fingerprints of a reply's calls, in the order of their ids. */
  readonly asks?: readonly string[] | undefined
  /** Of a reply: the calls that the host does not see, and, if another round follows, what the rounds have said so far. */
  readonly round?: { readonly withheld: readonly string[]; readonly said: string } | undefined
}

/** A rewind, with what the fold needs beside the event to go on from there. */
export interface Rewind {
  readonly seq: number
  readonly to: number
  readonly reasoningDroppedThrough: number
}

export interface KnownCheckpoint {
  readonly seq: number
  readonly fingerprints: string[]
  /** Origins, which may be those of earlier checkpoints. */
  readonly shadows: readonly number[]
  /** The newest original that it stands for. */
  readonly through: number
}

/** What a snapshot holds. */
interface Contents {
  head: number
  /** Originals and rewinds, in the order of the log. */
  readonly entries: (Original | Rewind)[]
  readonly checkpoints: KnownCheckpoint[]
  readonly links: Link[]
  /** The origin behind each part that holds a placeholder, by its fingerprint. */
  readonly copies: Record<string, number>
  /** What the checkpoint of the open bracket will shadow. */
  shadows: readonly number[]
  reasoningDroppedThrough: number
  revertedAt: number
}

/**
 * The fingerprints of all that a host may hand back. It reads the log only when asked, so a session that never syncs
 * pays nothing for it. It has a snapshot of its own, so a fresh process does not read the whole log.
 */
export class HistoryIndex {
  readonly #log: SessionLog
  readonly #branches = new Branches<Original>()
  #contents: Contents = {
    head: -1,
    entries: [],
    checkpoints: [],
    links: [],
    copies: {},
    shadows: [],
    reasoningDroppedThrough: -1,
    revertedAt: -1,
  }
  /** The originals of all branches, oldest first, by the first fingerprint of each form in which they arrived. */
  readonly #byFingerprint = new Map<string, Original[]>()
  #backlog = new Backlog()
  #isInUse = false
  /** Events after its head that this process has in hand. */
  #offered: Event[] = []

  constructor(log: SessionLog) {
    this.#log = log
  }

  /** Those that the host has not taken back, in the order in which they arrived. */
  get originals(): readonly Original[] {
    return this.#branches.current
  }

  /** Those of all branches. */
  get checkpoints(): readonly KnownCheckpoint[] {
    return this.#contents.checkpoints
  }

  get links(): readonly Link[] {
    return this.#contents.links
  }

  /** Whether the original that arrived at `origin` is one of `originals`. */
  counts(origin: number): boolean {
    return positionIn(this.originals, origin) >= 0
  }

  /** The originals, on any branch, that open with this fingerprint. Oldest first. */
  alike(fingerprint: string): readonly Original[] {
    return this.#byFingerprint.get(fingerprint) ?? []
  }

  /** The newest reply, on any branch, that made this call. Ids repeat, so its name and arguments must agree too. */
  callerOf(call: ToolCall): number | undefined {
    const asked = callFingerprint(call)
    // Where an SDK does not tell a tool the id of its call, the tool's name stands in.
    const hasId = call.id !== call.name
    const madeIt = (entry: Original | Rewind): entry is Original =>
      'origin' in entry && !!entry.asks?.some((each, at) => each === asked && (!hasId || entry.calls?.[at] === call.id))
    return this.#contents.entries.findLast(madeIt)?.origin
  }

  /** The last rewind up to the event `seq`. */
  rewindUpTo(seq: number): Rewind | undefined {
    return this.#contents.entries.findLast((entry): entry is Rewind => 'to' in entry && entry.seq <= seq)
  }

  /** The branch that last held an original which a rewind has taken back. */
  leftWith(origin: number): Branch<Original> | undefined {
    return this.#branches.leftWith(origin)
  }

  originOfCopy(fingerprint: string): number | undefined {
    return this.#contents.copies[fingerprint]
  }

  /** The last rewind or undo. */
  get revertedAt(): number {
    return this.#contents.revertedAt
  }

  /** Spares `catchUp` a read of events that the journal has just written or read. */
  offer(events: readonly Event[]): void {
    const { head } = this.#contents
    const follows = events[0]?.seq === (this.#offered.at(-1)?.seq ?? head) + 1
    if (this.#isInUse && follows && this.#offered.length < MAX_OFFERED) this.#offered = this.#offered.concat(events)
  }

  /** `inHand` is a run of events that the caller has just read. */
  async catchUp(head: number, { signal, inHand = [] }: Abortable & { inHand?: readonly Event[] }): Promise<void> {
    this.#isInUse = true
    const offered = this.#offered.length > 0 ? this.#offered.splice(0) : inHand
    const first = offered[0]?.seq ?? head + 1
    if (this.#contents.head < 0 && first > 0) {
      const saved = readSealed<Contents>(await this.#log.loadSnapshot(SNAPSHOT_KEY, { signal }))
      if (saved && saved.head <= head) {
        this.#contents = { ...saved, entries: [] }
        this.#backlog = new Backlog(saved.head)
        for (const entry of saved.entries) this.#enter(entry)
      }
    }
    const applyNext = (event: Event): void => {
      if (event.seq === this.#contents.head + 1 && event.seq <= head) this.#apply(event)
    }
    const readUpTo = async (to: number): Promise<void> => {
      const from = this.#contents.head + 1
      if (from <= to)
        for await (const page of this.#log.read({ from, to, signal }))
          await mapPaced(page, applyNext, paceFor(page, signal))
    }
    await readUpTo(Math.min(head, first - 1))
    await mapPaced(offered, applyNext, paceFor(offered, signal))
    await readUpTo(head)
    const { length } = this.#contents.entries
    if (!this.#backlog.isLong(length) && !this.#backlog.isHeavy(length)) return
    this.#backlog = new Backlog(head)
    // A snapshot is only a cache, and an outage of the database will show at the next write.
    await this.#log.saveSnapshot(SNAPSHOT_KEY, head, sealed(this.#contents), { signal }).catch(() => undefined)
  }

  #apply(event: Event): void {
    const contents = this.#contents
    const [to, link] = [rewoundTo(event), linkOf(event)]
    contents.head = event.seq
    this.#backlog.add([event])
    if (isMessageEvent(event)) this.#add(event)
    else if (isEvent(event, 'compaction/summary')) contents.shadows = event.data.shadows
    else if (isEvent(event, 'compaction/end')) contents.shadows = []
    else if (link) contents.links.push(link)
    else if (isEvent(event, 'surface/drop-reasoning')) {
      contents.reasoningDroppedThrough = Math.max(contents.reasoningDroppedThrough, event.data.through)
    } else if (isEvent(event, 'surface/revert')) {
      const { reasoningDroppedThrough = contents.reasoningDroppedThrough } = event.data
      contents.reasoningDroppedThrough = reasoningDroppedThrough
      contents.revertedAt = event.seq
      if (to === undefined) return
      this.#enter({ seq: event.seq, to, reasoningDroppedThrough })
    }
  }

  #enter(entry: Contents['entries'][number]): void {
    this.#contents.entries.push(entry)
    if ('to' in entry) {
      this.#branches.rewind(entry.seq, entry.to)
      return
    }
    this.#branches.add(entry.origin, entry)
    for (const [first = ''] of entry.forms) {
      const alike = this.#byFingerprint.get(first) ?? []
      alike.push(entry)
      this.#byFingerprint.set(first, alike)
    }
  }

  /** It is looked up on the branch, since another call may take the session away between two rounds. */
  get #lastRound(): Original['round'] {
    return this.originals.findLast(({ isReply, round }) => isReply || round)?.round
  }

  #addReply(origin: number, reply: AssistantMessage, own: string[][]): void {
    const { calls: withheld, goesOn } = reply.withheld ?? {}
    const said = (withheld && this.#lastRound?.said) ?? ''
    const round = withheld && { withheld, said: goesOn ? said + saidBy(reply) : '' }
    // A host that asked for structured output gets the last round alone.
    const shown = withheld && !goesOn ? [...new Set([said, ''])].map((before) => asShown(reply, before)) : []
    const [echoed = reply] = shown
    // Only a reply that we received ourselves has ids that the provider chose.
    const echo = reply.basis !== undefined && echoOf(echoed)
    const forms = [
      ...shown.flatMap(formsOf),
      ...own,
      ...(echo ? [[echo]] : []),
      ...referableAs(echoed.blocks).map((name) => [name]),
    ]
    // Calls pair up with the host's by their order, so those that it lacks go last.
    const calls = [...new Set([...toolCalls(echoed), ...toolCalls(reply)])]
    const isReply = forms[0]?.[0] !== EMPTY_REPLY
    const asked = isReply && { calls: calls.map(({ id }) => id), asks: calls.map(callFingerprint) }
    this.#enter({ origin, isReply, forms, ...asked, isUnseen: goesOn, round })
  }

  #add({ seq, data: message, surfaceOp }: MessageEvent): void {
    const { checkpoints, copies, shadows } = this.#contents
    const forms = formsOf(message)
    const [fingerprints = []] = forms
    const checkpointAt = (origin: number) => checkpoints.findLast((checkpoint) => checkpoint.seq === origin)
    if (surfaceOp === 'append') {
      if (message.source === 'engine' || fingerprints.length === 0) return
      if (message.role === 'assistant') this.#addReply(seq, message, forms)
      else {
        const answers = message.role === 'tool' ? message.callId : undefined
        const isUnseen = (answers !== undefined && this.#lastRound?.withheld.includes(answers)) || undefined
        this.#enter({ origin: seq, forms, answers, isUnseen })
      }
    } else if (surfaceOp.origin === undefined) {
      const through = shadows.reduce((last, origin) => Math.max(last, checkpointAt(origin)?.through ?? origin), -1)
      const others = message.role === 'user' ? formsOf(uninviting(message))[0] : undefined
      checkpoints.push({ seq, fingerprints: [...new Set([...fingerprints, ...(others ?? [])])], shadows, through })
    } else {
      const { origin } = surfaceOp
      this.originals[positionIn(this.originals, origin)]?.forms.push(...forms)
      checkpointAt(origin)?.fingerprints.push(...fingerprints)
      for (const part of partsOf(message)) if (part.blocks.some(isOffloaded)) copies[part.fingerprint] = origin
    }
  }
}

/** These checkpoints, and the origins of all that they stand for, earlier checkpoints included. */
export function behind(seqs: Iterable<number>, checkpoints: readonly KnownCheckpoint[]): Set<number> {
  const hidden = new Set(seqs)
  for (const { seq, shadows } of checkpoints.toReversed()) {
    if (hidden.has(seq)) for (const origin of shadows) hidden.add(origin)
  }
  return hidden
}

/** Where the original that arrived at `origin` stands in a branch, or -1. */
export function positionIn(originals: readonly Original[], origin: number): number {
  const position = countUpTo(originals, origin, (original) => original.origin) - 1
  return originals[position]?.origin === origin ? position : -1
}
