import { type Message, toolCalls } from '../model/message.js'
import { type Part, partsOf, replyPrint, SILENCE } from './fingerprint.js'
import type { KnownCheckpoint, Original, SyncIndex } from './history-index.js'

/** A part of one of the host's messages, and the origin that it was recognised as. */
export interface GivenPart extends Part {
  origin?: number | undefined
}

export interface Given {
  readonly message: Message
  readonly parts: readonly GivenPart[]
}

/** How a host's array lines up with the log. */
export interface Alignment {
  readonly given: readonly Given[]
  /** Whether the array holds a checkpoint of this log. */
  readonly isCompacted: boolean
  /** The first original that the array should hold and does not. */
  readonly parting: Original | undefined
  /** The ids that the log has for the calls of the last shared replies, by the host's ids. */
  readonly callIds: ReadonlyMap<string, string>
}

export function hasUnknown({ parts }: Given): boolean {
  return parts.some(({ origin }) => origin === undefined)
}

function holds(given: readonly Given[], origin: number): boolean {
  return given.some(({ parts }) => parts.some((part) => part.origin === origin))
}

function isReply(role: Message['role'], print: string | undefined): boolean {
  return role === 'assistant' && print !== SILENCE
}

/** The items from `start` on for which `belongs` holds. */
function runAt<T>(items: readonly T[], start: number, belongs: (item: T) => boolean): T[] {
  let end = start
  while (end < items.length && belongs(items[end] as T)) end++
  return items.slice(start, end)
}

/** Walks both histories a run at a time: all that the host said, then all that the model said, and so on. */
class Walk {
  readonly shared: Original[] = []
  callIds = new Map<string, string>()
  #position = 0

  constructor(
    readonly expected: readonly Original[],
    readonly given: readonly Given[],
  ) {
    let replies = false
    while (this.shared.length < expected.length && this.#takeRun(replies)) replies = !replies
  }

  /** False where the two part. */
  #takeRun(replies: boolean): boolean {
    const own = runAt(this.expected, this.shared.length, ({ role, forms }) => isReply(role, forms[0]?.[0]) === replies)
    const theirs = runAt(this.given, this.#position, ({ message, parts }) => {
      return isReply(message.role, parts[0]?.print) === replies
    })
    const goal = this.shared.length + own.length
    if (replies) this.#takeReplies(own, theirs)
    else this.#takeInputs(own, theirs)
    this.#position += theirs.length
    return this.shared.length === goal && !theirs.some(hasUnknown)
  }

  /** In any order, because a request moves results ahead of the user's messages, and pictures out of results. */
  #takeInputs(own: readonly Original[], theirs: readonly Given[]): void {
    const free = new Map<string, GivenPart[]>()
    for (const part of theirs.flatMap(({ parts }) => parts).reverse()) {
      const alike = free.get(part.print) ?? []
      if (part.origin === undefined) alike.push(part)
      free.set(part.print, alike)
    }
    for (const original of own) {
      const form = original.forms.find((prints) => prints.every((print) => free.get(print)?.length))
      // The only replies here are empty ones, which a host may drop.
      if (!form && original.role !== 'assistant') return
      for (const part of form?.flatMap((print) => free.get(print)?.pop() ?? []) ?? []) part.origin = original.origin
      this.shared.push(original)
    }
  }

  /** Replies may have been joined or divided, so they count as shared wherever both sides end one together. */
  #takeReplies(own: readonly Original[], theirs: readonly Given[]): void {
    let [words, taken, met] = ['', 0, 0]
    let from = { own: 0, theirs: 0 }
    for (const { parts } of theirs) {
      words += parts[0]?.words ?? ''
      met++
      for (let length = lengthAtStart(words, own[taken]); length; length = lengthAtStart(words, own[++taken])) {
        words = words.slice(length)
      }
      if (words !== '') continue
      this.#shareReplies(own.slice(from.own, taken), theirs.slice(from.theirs, met))
      from = { own: taken, theirs: met }
    }
  }

  #shareReplies(own: readonly Original[], theirs: readonly Given[]): void {
    this.shared.push(...own)
    for (const part of theirs.flatMap(({ parts }) => parts)) part.origin = own.at(-1)?.origin
    const ids = own.flatMap(({ calls }) => calls)
    const calls = theirs.flatMap(({ message }) => toolCalls(message))
    this.callIds = new Map(calls.map(({ id }, index) => [id, ids[index] ?? id]))
  }
}

/** The length of the form of `reply` with which `words` begin, if they do. */
function lengthAtStart(words: string, reply: Original | undefined): number | undefined {
  const forms = reply?.forms.map(([print = '']) => ({ print, length: Number.parseInt(print, 10) }))
  return forms?.find(({ print, length }) => replyPrint(words.slice(0, length)) === print)?.length
}

/** Marks the parts that are checkpoints of ours, and returns the origins of all that they stand for. */
function hiddenBy(checkpoints: readonly KnownCheckpoint[], given: readonly Given[]): Set<number> {
  const byPrint = new Map(checkpoints.flatMap(({ prints, seq }) => prints.map((print) => [print, seq])))
  const hidden = new Set<number>()
  for (const part of given.flatMap(({ message, parts }) => (message.role === 'user' ? parts : []))) {
    part.origin = byPrint.get(part.print)
    if (part.origin !== undefined) hidden.add(part.origin)
  }
  for (const { seq, shadows } of checkpoints.toReversed()) {
    if (hidden.has(seq)) for (const origin of shadows) hidden.add(origin)
  }
  return hidden
}

/** Lines up a host's array with the originals: all of them, or those that its checkpoints leave. */
export function align(index: SyncIndex, messages: readonly Message[]): Alignment {
  const given = messages.map((message): Given => ({ message, parts: partsOf(message) }))
  const hidden = hiddenBy(index.checkpoints, given)
  const expected = index.originals.filter(({ origin }) => !hidden.has(origin))
  const { shared, callIds } = new Walk(expected, given.filter(hasUnknown))

  // A host that repeats a request after an empty reply wants another reply, so that one must go.
  const last = shared.at(-1)
  if (last && !holds(given, last.origin) && !given.some(hasUnknown)) shared.pop()
  return { given, isCompacted: hidden.size > 0, parting: expected[shared.length], callIds }
}
