import { type Counter, type Message, type Node, offload, type Prune, type Removal } from '#core'
import { EMERGENCY_CUT } from './tuning.js'

const LAST_ROUND: Removal = { text: { head: 0, tail: 0 }, arguments: { head: 0, tail: 0 }, media: true, opaque: true }

/** Ever harsher cuts. Each keeps two thirds of the text that the one before kept. */
function* rounds(): Iterable<Removal> {
  const { mostKept, leastKept, headShare, mediaBelow } = EMERGENCY_CUT
  for (let kept = mostKept; kept > leastKept; kept = Math.floor((kept * 2) / 3)) {
    const ends = { head: Math.ceil(kept * headShare), tail: Math.floor(kept * (1 - headShare)) }
    yield { text: ends, arguments: ends, media: kept < mediaBelow }
  }
}

/** The fewest tokens to which nodes can be cut. */
export function floorOf(nodes: readonly Node[], counter: Counter): number {
  return nodes.reduce((sum, node) => sum + counter.message(offload(node, LAST_ROUND) ?? node.message), 0)
}

/**
 * Shortens the longest texts first, until `wanted` tokens are free. The last round leaves only placeholders,
 * so it runs only until the `needed` tokens are free.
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
