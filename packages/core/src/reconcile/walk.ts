import { EMPTY_REPLY, replyFingerprint } from './fingerprint.js'

/** A message that the log holds. */
export interface Logged {
  readonly origin: number
  readonly isReply?: boolean
  /** The fingerprints of its parts, once for each form in which it may come back: whole, or as a shortened copy. */
  readonly forms: readonly (readonly string[])[]
  /** The ids of a reply's calls. */
  readonly calls?: readonly string[] | undefined
  /** The id of the call that a result answers. */
  readonly answers?: string | undefined
  /** Set on a reply or a result of a round that Foldback ran inside a call, which the host need not hold. */
  readonly isUnseen?: true | undefined
}

/** A part of a message in the history that is being reconciled. With only a fingerprint, it must match in its place. */
export interface Given extends Pick<Logged, 'calls' | 'answers'> {
  readonly fingerprint: string
  /** A second fingerprint by which it is known. */
  readonly alias?: string | undefined
  /** Set on a reply that may have been joined to its neighbours, or divided: all that it says and calls. */
  readonly words?: string | undefined
  /** Set on a result or a picture, which requests and hosts move among the messages between two replies. */
  readonly mayMove?: boolean
}

/** The length of the form of `reply` with which `words` begin, if they do. */
function lengthAtStart(words: string, reply: Logged | undefined): number | undefined {
  const forms = reply?.isReply ? reply.forms.map(([form = '']) => ({ form, length: Number.parseInt(form, 10) })) : []
  return forms.find(({ form, length }) => replyFingerprint(words.slice(0, length)) === form)?.length
}

/** Walks a log and a history side by side from the given positions, until a logged message is not found in the history. */
export class Walk {
  /** For each matched part, the origins of the logged messages in it. */
  readonly origins = new Map<Given, readonly number[]>()
  /** The log's ids for the calls of the matched replies, by the history's ids. */
  readonly callIds = new Map<string, string>()
  /** How many logged replies have been matched. */
  replies = 0

  /** `position` is the next logged message, and `next` the first given part that has not been matched. */
  constructor(
    readonly logged: readonly Logged[],
    readonly given: readonly Given[],
    public position = 0,
    public next = 0,
  ) {
    while (this.#takeOne() || this.#takeJoinedReplies() || this.#passUnseen() || this.#skipEmptyReply()) {
      while (this.origins.has(given[this.next] as Given)) this.next++
    }
  }

  #takeOne(): boolean {
    const message = this.logged[this.position]
    if (!message) return false
    for (const form of message.forms) {
      const found = new Set<Given>()
      if (!form.every((fingerprint) => this.#find(fingerprint, message, found))) continue
      this.#match([message], [...found])
      return true
    }
    return false
  }

  /** Adds to `found` the next unmatched part with this fingerprint. Only parts that may move are looked past. */
  #find(fingerprint: string, { answers }: Logged, found: Set<Given>): boolean {
    for (let index = this.next, part = this.given[index]; part; part = this.given[++index]) {
      if (this.origins.has(part) || found.has(part)) continue
      const isAlike = part.fingerprint === fingerprint || part.alias === fingerprint
      const call = part.answers === undefined ? undefined : this.callIds.get(part.answers)
      // A reply never passes a new result, which would then be logged after it.
      const isInPlace = !part.words || index === this.next
      if (isAlike && isInPlace && (call === undefined || call === answers)) return Boolean(found.add(part))
      if (!part.mayMove) break
    }
    return false
  }

  /** Neighbouring replies may have been joined or divided, so they match as soon as both sides end a reply together. */
  #takeJoinedReplies(): boolean {
    let [words, end] = ['', this.position]
    for (let index = this.next; this.given[index]?.words; index++) {
      words += this.given[index]?.words
      for (let length = lengthAtStart(words, this.logged[end]); length; ) {
        words = words.slice(length)
        length = lengthAtStart(words, this.logged[++end])
      }
      if (words !== '') continue
      this.#match(this.logged.slice(this.position, end), this.given.slice(this.next, index + 1))
      return true
    }
    return false
  }

  /** An unseen result stands with its call. An unseen reply stands only if the host holds the reply that it led to. */
  #passUnseen(): boolean {
    const { logged, position } = this
    if (!logged[position]?.isUnseen) return false
    this.position++
    if (!logged[position]?.isReply) return true
    while (logged[this.position]?.isUnseen) this.position++
    if (this.#takeOne() || this.#takeJoinedReplies() || this.#skipEmptyReply()) return true
    this.position = position
    return false
  }

  /** A host may drop an empty reply. But if it sends nothing after it, it is asking again, and that reply must go. */
  #skipEmptyReply(): boolean {
    if (this.logged[this.position]?.forms[0]?.[0] !== EMPTY_REPLY || this.next === this.given.length) return false
    this.position++
    return true
  }

  #match(messages: readonly Logged[], parts: readonly Given[]): void {
    const origins = messages.map(({ origin }) => origin)
    for (const part of parts) this.origins.set(part, origins)
    this.position += messages.length
    if (!messages[0]?.isReply) return
    this.replies += messages.length
    // Call ids are no part of a fingerprint, so the calls of the two sides pair up by their order.
    const ids = messages.flatMap(({ calls = [] }) => calls)
    for (const [at, id] of parts.flatMap(({ calls = [] }) => calls).entries()) this.callIds.set(id, ids[at] ?? id)
  }
}
