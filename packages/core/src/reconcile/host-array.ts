import { referredTo } from '#dialects'
import { mapPaced, type Pace } from '../base/waiting.js'
import type { Branch } from '../log/branches.js'
import { type Message, toolCalls } from '../model/message.js'
import { EMPTY_REPLY, echoOf, type Part, partsOf } from './fingerprint.js'
import { behind, type HistoryIndex, type KnownCheckpoint, type Original, positionIn } from './history-index.js'
import { hasSameFirstReply, type Reconciliation, type Relation, reconcile } from './reconcile.js'
import type { Given } from './walk.js'

/** How many of the branches that hold one of the array's messages are compared with it. */
const BRANCHES_TRIED = 6
const TRIED_FOR_ONE_PART = 2
/** A host that trims may keep its first exchanges. A gap after more replies than this is an edit, which no summary outlives. */
const OPENING_REPLIES = 2

/** One of the host's messages, with the origins that each of its parts was recognised as. A new part has none. */
export interface HostMessage {
  readonly message: Message
  readonly parts: readonly (Part & { readonly origins: readonly number[] })[]
}

/** How a host's array lines up with the log. */
export interface HostArray {
  readonly messages: readonly HostMessage[]
  readonly relation: Relation
  /** Set if the array goes on from a branch that the log has left. `relation` is then to that branch. */
  readonly branch?: Branch<Original> | undefined
  /** The log's ids for the calls of the shared replies, by the host's ids. */
  readonly callIds: ReadonlyMap<string, string>
  /** Whether the array's first reply is also the log's. */
  readonly sharesFirstReply: boolean
}

function givenParts(message: Message): (Part & Given)[] {
  const calls = toolCalls(message).map(({ id }) => id)
  const answers = message.role === 'tool' ? message.callId : undefined
  const alias = message.role === 'assistant' ? (referredTo(message.blocks) ?? echoOf(message)) : undefined
  return partsOf(message).map((part) => {
    const mayMove = message.role === 'tool' || part.fingerprint === EMPTY_REPLY || part.blocks[0]?.type === 'media'
    return { ...part, calls, answers, alias, mayMove }
  })
}

/** The parts that are checkpoints of this log, each with its seq. */
function checkpointsAmong(parts: readonly Part[], checkpoints: readonly KnownCheckpoint[]): Map<Part, number> {
  const seqs = new Map(checkpoints.flatMap(({ fingerprints, seq }) => fingerprints.map((each) => [each, seq])))
  return new Map(
    parts.flatMap((part) => {
      const seq = seqs.get(part.fingerprint)
      return seq === undefined ? [] : [[part, seq]]
    }),
  )
}

/** The branches that hold a part which `current` did not match. Those of the array's newest parts come first. */
function* branchesWith(
  index: HistoryIndex,
  given: readonly Given[],
  current: Reconciliation,
): Iterable<Branch<Original>> {
  const tried = new Set<number>()
  // A branch that goes on from the matched messages has only later ones.
  const matched = current.origins.get(given.findLast((part) => current.origins.has(part)) as Given)?.[0] ?? -1
  for (const part of given.toReversed()) {
    if (current.origins.has(part)) return
    const alike = [...index.alike(part.fingerprint), ...index.alike(part.alias ?? '')]
    for (const { origin } of alike.slice(-TRIED_FOR_ONE_PART).reverse()) {
      const branch = origin > matched && !index.counts(origin) ? index.leftWith(origin) : undefined
      if (!branch || tried.has(branch.head)) continue
      yield branch
      if (tried.add(branch.head).size === BRANCHES_TRIED) return
    }
  }
}

function hasGap({ relation }: Reconciliation): boolean {
  return relation.kind === 'overlaps'
}

/** More replies count first, then needing no gap, and then more parts. */
function explainsMore(one: Reconciliation, other: Reconciliation): boolean {
  const replies = ({ origins }: Reconciliation): number => [...origins.keys()].filter(({ words }) => words).length
  const gaps = Number(hasGap(other)) - Number(hasGap(one))
  return (replies(one) - replies(other) || gaps || one.origins.size - other.origins.size) > 0
}

interface Divided {
  readonly message: Message
  readonly parts: (Part & Given)[]
}

function divide(message: Message): Divided {
  return { message, parts: givenParts(message) }
}

/**
 * Lines up the end of an array, which opens with the original at `origin`, where all before it is known to agree with
 * the log. Undefined unless that end plainly extends the present branch.
 */
export async function lineUpEnd(
  index: HistoryIndex,
  end: readonly Message[],
  origin: number,
  pace: Pace,
): Promise<HostArray | undefined> {
  const [from, divided] = [positionIn(index.originals, origin), await mapPaced(end, divide, pace)]
  const given = divided.flatMap(({ parts }) => parts)
  if (from < 0 || checkpointsAmong(given, index.checkpoints).size > 0) return undefined
  const found = reconcile(index.originals.slice(from), given)
  const { relation, origins, callIds } = found
  if (relation.kind !== 'extends' || [...branchesWith(index, given, found)].length > 0) return undefined
  const messages = divided.map(({ message, parts }) => ({
    message,
    parts: parts.map((part) => ({ ...part, origins: origins.get(part) ?? [] })),
  }))
  return { messages, relation, callIds, sharesFirstReply: true }
}

/**
 * Lines up a host's array with the branch of the log that holds most of it. The array may be a request that Foldback
 * once wrote, checkpoints and all.
 */
export async function lineUp(index: HistoryIndex, array: readonly Message[], pace: Pace): Promise<HostArray> {
  const divided = await mapPaced(array, divide, pace)
  const fromUser = divided.flatMap(({ message, parts }) => (message.role === 'user' ? parts : []))
  const checkpoints = checkpointsAmong(fromUser, index.checkpoints)
  const hidden = behind(checkpoints.values(), index.checkpoints)
  const given = divided.flatMap(({ parts }) => parts).filter((part) => !checkpoints.has(part))
  const against = (originals: readonly Original[], openingReplies = OPENING_REPLIES): Reconciliation => {
    const found = reconcile(
      originals.filter(({ origin }) => !hidden.has(origin)),
      given,
      openingReplies,
    )
    // A checkpoint of this log proves whose conversation it is.
    const isOurs = found.relation.kind === 'unrelated' && checkpoints.size > 0
    return isOurs ? { ...found, relation: { kind: 'diverges', at: found.relation.at } } : found
  }

  let best: Reconciliation & Pick<HostArray, 'branch'> = against(index.originals)
  // Where messages repeat, another branch can look like this one with a gap, so the search goes by the gapless match.
  for (const branch of branchesWith(index, given, hasGap(best) ? against(index.originals, 0) : best)) {
    const other = against(branch.items)
    if (other.relation.kind !== 'unrelated' && explainsMore(other, best)) best = { ...other, branch }
  }
  const { relation, origins, callIds, branch } = best
  const originsOf = (part: Part): readonly number[] => origins.get(part) ?? [checkpoints.get(part) ?? []].flat()
  const withOrigins = ({ message, parts }: Divided): HostMessage => ({
    message,
    parts: parts.map((part) => ({ ...part, origins: originsOf(part) })),
  })
  const messages = await mapPaced(divided, withOrigins, pace)
  return { messages, relation, branch, callIds, sharesFirstReply: hasSameFirstReply(index.originals, given) }
}
