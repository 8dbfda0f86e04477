import type { Message } from '../model/message.js'
import { type Given, type Logged, Walk } from './walk.js'

/** `at` is the first logged message after the shared ones. It, and all that follow it, are not in the history. */
export type Relation =
  | { readonly kind: 'extends'; readonly at?: undefined }
  | { readonly kind: 'diverges'; readonly at: Logged }
  /** The history lacks the oldest messages, though perhaps not its opening, and shares later ones. */
  | { readonly kind: 'overlaps'; readonly dropped: readonly Logged[]; readonly at: Logged | undefined }
  | { readonly kind: 'unrelated'; readonly at: Logged }

export interface Reconciliation {
  readonly relation: Relation
  /** How many logged messages the history shares from its start, up to the first that it lacks. */
  readonly shared: number
  /** For each given part, the origins of the logged messages in it. A new part has no entry. */
  readonly origins: ReadonlyMap<Given, readonly number[]>
  /** The log's ids for the calls of the shared replies, by the history's ids. */
  readonly callIds: ReadonlyMap<string, string>
}

/** A message that is compared as one piece, in its place. */
export function inOnePiece(origin: number, role: Message['role'], fingerprint: string): Logged {
  return { origin, isReply: role === 'assistant', forms: [[fingerprint]] }
}

/** A history that goes on after its opening with the logged message at `from`. */
interface Overlap {
  readonly opening: Walk
  readonly from: number
  readonly rest: Walk
}

/**
 * The longest run of later messages with which the history goes on after `opening`. Two conversations may well share a
 * "Go on" and its answer, so one reply in common proves an overlap only at the end of the log.
 */
function overlapAfter(opening: Walk, logged: readonly Logged[]): Overlap | undefined {
  const { given, position, next, replies } = opening
  const { fingerprint, alias, answers } = given[next] ?? {}
  // A result goes with its call, which is then no part of the opening.
  if (replies > 0 && answers !== undefined) return undefined
  const lastReply = logged.findLastIndex(({ isReply }) => isReply)
  const replyBeforeLast = logged.findLastIndex(({ isReply }, index) => isReply && index < lastReply)
  // A gap that holds no reply was a note for one call, which is taken back rather than dropped.
  const earliest = position === 0 ? 1 : logged.findIndex(({ isReply }, index) => isReply && index >= position) + 1
  let best: Overlap | undefined
  for (let from = Math.max(earliest, position + 1); from < logged.length - (best?.rest.origins.size ?? 0); from++) {
    if (!logged[from]?.forms.some(([first]) => first === fingerprint || first === alias)) continue
    const rest = new Walk(logged, given, from, next)
    const isProven = rest.replies > 1 || (rest.replies === 1 && rest.position > replyBeforeLast)
    if (isProven && rest.origins.size > (best?.rest.origins.size ?? 0)) best = { opening, from, rest }
  }
  return best
}

/**
 * The overlap that explains most of the history, if it explains more than `plain`, the walk from the start. Openings
 * shorter than `plain` are tried too: the first reply after the gap may read just like the first one in the gap.
 */
function findOverlap(plain: Walk, openingReplies: number): Overlap | undefined {
  const { logged, given, position, replies } = plain
  if (replies > openingReplies + 1) return undefined
  const ends = logged.slice(0, position).flatMap(({ isReply }, index) => (isReply ? [index] : []))
  const openings = [...ends.map((end) => new Walk(logged.slice(0, end), given)), plain]
  const matched = ({ opening, rest }: Overlap): number => opening.origins.size + rest.origins.size
  return openings
    .flatMap((opening) => (opening.replies <= openingReplies && overlapAfter(opening, logged)) || [])
    .filter((overlap) => replies === 0 || (overlap.rest.replies > 1 && matched(overlap) > plain.origins.size))
    .sort((a, b) => matched(b) - matched(a))[0]
}

/** Many conversations open with the same words, so a shared opening proves little unless the model answered it alike. */
function isSameOpening({ logged, given, position, origins }: Walk): boolean {
  // A call with only a system prompt opens like any other that the model spoke first in.
  if (position === 0) return given.length === 0 && Boolean(logged[0]?.isReply)
  if (position === logged.length - 1 || origins.size === given.length) return true
  return hasSameFirstReply(logged, given)
}

export function hasSameFirstReply(logged: readonly Logged[], given: readonly Given[]): boolean {
  const { fingerprint, alias } = given.find(({ words }) => words) ?? {}
  const forms = logged.find(({ isReply, isUnseen }) => isReply && !isUnseen)?.forms ?? []
  return forms.some(([form]) => form === fingerprint || form === alias)
}

/**
 * Lines a history up with a log. It is pure, and its caller decides what follows: `sync`, `import` and
 * `compactMessages` all use it. A gap counts as trimming if at most `openingReplies` replies come before it.
 */
export function reconcile(logged: readonly Logged[], given: readonly Given[], openingReplies = 0): Reconciliation {
  const plain = new Walk(logged, given)
  const { position: shared, origins, callIds } = plain
  const at = logged[shared]
  if (!at) return { relation: { kind: 'extends' }, shared, origins, callIds }
  const overlap = plain.replies === 0 || openingReplies > 0 ? findOverlap(plain, openingReplies) : undefined
  if (overlap) {
    const { opening, from, rest } = overlap
    return {
      relation: { kind: 'overlaps', dropped: logged.slice(opening.position, from), at: logged[rest.position] },
      shared: opening.position,
      origins: new Map([...opening.origins, ...rest.origins]),
      callIds: new Map([...opening.callIds, ...rest.callIds]),
    }
  }
  const kind = plain.replies > 0 || isSameOpening(plain) ? 'diverges' : 'unrelated'
  return { relation: { kind, at }, shared, origins, callIds }
}
