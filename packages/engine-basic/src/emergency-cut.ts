import { type Counter, type Message, type Node, offload, type Prune, type Removal } from '#core'

/** Code points kept of each text in the gentlest round. Every further round keeps two thirds of the one before. */
const MOST_KEPT = 262_144
const MEDIA_BELOW = 2048
const LAST_ROUND: Removal = { text: { head: 0, tail: 0 }, arguments: { head: 0, tail: 0 }, media: true, opaque: true }

function* rounds(): Iterable<Removal> {
  for (let kept = MOST_KEPT; kept > 100; kept = Math.floor((kept * 2) / 3)) {
    const ends = { head: Math.ceil(kept * 0.75), tail: Math.floor(kept * 0.25) }
    yield { text: ends, arguments: ends, media: kept < MEDIA_BELOW }
  }
}

/** The fewest tokens to which nodes can be cut. */
export function floorOf(nodes: readonly Node[], counter: Counter): number {
  return nodes.reduce((sum, node) => sum + counter.message(offload(node, LAST_ROUND) ?? node.message), 0)
}

/**
 * Shortens the longest texts first, until `wanted` tokens are free. It strips nodes bare, reasoning and all,
 * only while the `needed` tokens are not.
 */
export function emergencyCut(
  nodes: readonly Node[],
  { wanted, needed }: { wanted: number; needed: number },
  counter: Counter,
): Prune[] {
  const cuts = new Map<Node, Message>()
  const sizeOf = (node: Node): number => counter.message(cuts.get(node) ?? node.message)
  let freed = 0
  for (const removal of [...rounds(), LAST_ROUND]) {
    for (const node of nodes.toSorted((a, b) => sizeOf(b) - sizeOf(a))) {
      if (freed >= (removal === LAST_ROUND ? needed : wanted)) break
      const message = offload(node, removal)
      const gain = message ? sizeOf(node) - counter.message(message) : 0
      if (!message || gain <= 0) continue
      cuts.set(node, message)
      freed += gain
    }
  }
  return [...cuts].map(([{ origin }, message]) => ({ origin, message, strategy: 'emergency-cut' }))
}
