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

/**
 * The longest run of later messages with which the history goes on after `opening`. One reply in common proves an
 * overlap only at the end of the log, since two conversations may well share a "Go on" and its answer.
 */
function findOverlap({ logged, given, position, next }: Walk): { from: number; walk: Walk } | undefined {
  const { fingerprint, alias } = given[next] ?? {}
  const lastReply = logged.findLastIndex(({ isReply }) => isReply)
  const replyBeforeLast = logged.findLastIndex(({ isReply }, index) => isReply && index < lastReply)
  let best: { from: number; walk: Walk } | undefined
  // What is missing between an opening and its reply was a note for one call, which is taken back rather than dropped.
  const earliest = position === 0 ? 1 : logged.findIndex(({ isReply }) => isReply) + 1
  for (let from = Math.max(earliest, position + 1); from < logged.length - (best?.walk.origins.size ?? 0); from++) {
    if (!logged[from]?.forms.some(([first]) => first === fingerprint || first === alias)) continue
    const walk = new Walk(logged, given, from, next)
    const isProven = walk.replies > 1 || (walk.replies === 1 && walk.position > replyBeforeLast)
    if (isProven && walk.origins.size > (best?.walk.origins.size ?? 0)) best = { from, walk }
  }
  return best
}

/** Many conversations open with the same words, so a shared opening proves little unless the model answered it alike. */
function isSameOpening({ logged, given, position, origins }: Walk): boolean {
  if (position === 0) return false
  if (position === logged.length - 1 || origins.size === given.length) return true
  return hasSameFirstReply(logged, given)
}

export function hasSameFirstReply(logged: readonly Logged[], given: readonly Given[]): boolean {
  const { fingerprint, alias } = given.find(({ words }) => words) ?? {}
  const forms = logged.find(({ isReply }) => isReply)?.forms ?? []
  return forms.some(([form]) => form === fingerprint || form === alias)
}

/**
 * Lines a history up with a log. It is pure, and its caller decides what follows: `sync`, `import` and
 * `compactMessages` all use it.
 */
export function reconcile(logged: readonly Logged[], given: readonly Given[]): Reconciliation {
  const opening = new Walk(logged, given)
  const { position: shared, origins, callIds } = opening
  const at = logged[shared]
  if (!at) return { relation: { kind: 'extends' }, shared, origins, callIds }
  const overlap = opening.replies === 0 ? findOverlap(opening) : undefined
  if (overlap) {
    const { from, walk } = overlap
    const relation = { kind: 'overlaps', dropped: logged.slice(shared, from), at: logged[walk.position] } as const
    return { relation, shared, origins: new Map([...origins, ...walk.origins]), callIds: walk.callIds }
  }
  const kind = opening.replies > 0 || isSameOpening(opening) ? 'diverges' : 'unrelated'
  return { relation: { kind, at }, shared, origins, callIds }
}
