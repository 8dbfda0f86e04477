import type { Message } from '../model/message.js'
import { EMPTY_REPLY, replyFingerprint } from './fingerprint.js'

/** A message that the log holds. */
export interface Logged {
  readonly origin: number
  readonly isReply?: boolean
  /** The fingerprints of its parts, once for each form in which it may come back: whole, or as a shortened copy. */
  readonly forms: readonly (readonly string[])[]
}

/** A part of a message in the history that is being reconciled. */
export interface Given {
  readonly fingerprint: string
  /** Set on a reply that may have been joined to its neighbours, or divided: all that it says and calls. */
  readonly words?: string | undefined
  /** Set on a part that a request may have moved among the others between the same two replies. */
  readonly mayMove?: boolean
}

/** `at` is the first logged message that the history should hold and does not. */
export type Relation =
  | { readonly kind: 'extends' }
  | { readonly kind: 'diverges'; readonly at: Logged }
  | { readonly kind: 'unrelated'; readonly at: Logged }

export interface Reconciliation {
  readonly relation: Relation
  /** How many logged messages the history holds. */
  readonly shared: number
  /** For each given part, the origins of the logged messages in it. A new part has no entry. */
  readonly origins: ReadonlyMap<Given, readonly number[]>
}

/** A message that is compared as one piece, in its place. */
export function inOnePiece(origin: number, role: Message['role'], fingerprint: string): Logged {
  return { origin, isReply: role === 'assistant', forms: [[fingerprint]] }
}

/** The length of the form of `reply` with which `words` begin, if they do. */
function lengthAtStart(words: string, reply: Logged | undefined): number | undefined {
  const forms = reply?.isReply ? reply.forms.map(([form = '']) => ({ form, length: Number.parseInt(form, 10) })) : []
  return forms.find(({ form, length }) => replyFingerprint(words.slice(0, length)) === form)?.length
}

/** Walks the log and the history side by side, until a logged message is not found in the history. */
class Walk {
  readonly origins = new Map<Given, readonly number[]>()
  /** The next logged message. */
  position = 0
  /** The first given part that has not been matched. */
  #next = 0

  constructor(
    readonly logged: readonly Logged[],
    readonly given: readonly Given[],
  ) {
    while (this.#takeOne() || this.#takeJoinedReplies() || this.#skipEmptyReply()) {
      while (this.origins.has(given[this.#next] as Given)) this.#next++
    }
  }

  #takeOne(): boolean {
    const message = this.logged[this.position]
    for (const form of message?.forms ?? []) {
      const parts = this.#find(form)
      if (!message || !parts) continue
      for (const part of parts) this.origins.set(part, [message.origin])
      this.position++
      return true
    }
    return false
  }

  /** The unmatched parts with these fingerprints: the very next part, or any of the movable ones that follow it. */
  #find(fingerprints: readonly string[]): Set<Given> | undefined {
    const found = new Set<Given>()
    for (const fingerprint of fingerprints) {
      for (let index = this.#next; ; index++) {
        const part = this.given[index]
        if (!part || (index > this.#next && !part.mayMove)) return undefined
        if (part.fingerprint === fingerprint && !this.origins.has(part) && !found.has(part)) {
          found.add(part)
          break
        }
        if (!part.mayMove) return undefined
      }
    }
    return found
  }

  /** Neighbouring replies may have been joined or divided, so they match as soon as both sides end a reply together. */
  #takeJoinedReplies(): boolean {
    let [words, end] = ['', this.position]
    for (let index = this.#next; this.given[index]?.words; index++) {
      words += this.given[index]?.words
      for (let length = lengthAtStart(words, this.logged[end]); length; ) {
        words = words.slice(length)
        length = lengthAtStart(words, this.logged[++end])
      }
      if (words !== '') continue
      const origins = this.logged.slice(this.position, end).map(({ origin }) => origin)
      for (const part of this.given.slice(this.#next, index + 1)) this.origins.set(part, origins)
      this.position = end
      return true
    }
    return false
  }

  /** A host may drop an empty reply. But if it sends nothing after it, it is asking again, and that reply must go. */
  #skipEmptyReply(): boolean {
    if (this.logged[this.position]?.forms[0]?.[0] !== EMPTY_REPLY || this.#next === this.given.length) return false
    this.position++
    return true
  }
}

/**
 * Lines a history up with a log. It is pure, and its caller decides what follows: `sync`, `import` and
 * `compactMessages` all use it.
 */
export function reconcile(logged: readonly Logged[], given: readonly Given[]): Reconciliation {
  const { position: shared, origins } = new Walk(logged, given)
  const at = logged[shared]
  if (!at) return { relation: { kind: 'extends' }, shared, origins }
  // Many conversations open with the same words, so a shared opening proves little unless the model answered it alike.
  const isSameConversation =
    logged.slice(0, shared).some(({ isReply }) => isReply) ||
    (shared > 0 && (shared === logged.length - 1 || origins.size === given.length))
  return { relation: { kind: isSameConversation ? 'diverges' : 'unrelated', at }, shared, origins }
}
