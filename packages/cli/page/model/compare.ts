// The client's own request beside ours. The log holds each message as it arrived, so the client's follows from ours.
import type { EntryId } from '../../src/inspect/report.js'
import { entriesOf, type Step, type Timeline } from './timeline.js'

/** A stretch of the two requests. */
export interface Pairing {
  readonly kind: 'same' | 'shortened' | 'summarized' | 'added'
  readonly theirs: EntryId[]
  readonly ours: EntryId[]
}

/** The client's messages for which an entry stands, through any number of checkpoints. */
function originalsOf(timeline: Timeline, id: EntryId): EntryId[] {
  const [found, waiting]: [EntryId[], EntryId[]] = [[], [id]]
  for (let next = waiting.pop(); next !== undefined; next = waiting.pop()) {
    const { behind, shortened, ours } = timeline.entry(next)
    if (behind) for (const each of behind) waiting.push(each)
    else if (!ours) found.push(shortened?.from ?? next)
  }
  return found.sort((a, b) => a - b)
}

function pairingOf(timeline: Timeline, id: EntryId): Pairing {
  const { behind, shortened, ours } = timeline.entry(id)
  const kind = ours ? 'added' : behind ? 'summarized' : shortened ? 'shortened' : 'same'
  return { kind, theirs: originalsOf(timeline, id), ours: [id] }
}

/** In the order of our request. Neighbours that are the same on both sides make one stretch. */
export function compare(timeline: Timeline, { header }: Step, messages: readonly EntryId[]): Pairing[] {
  const pairings: Pairing[] = []
  for (const id of [...entriesOf(header), ...messages]) {
    const [pairing, last] = [pairingOf(timeline, id), pairings.at(-1)]
    if (pairing.kind !== 'same' || last?.kind !== 'same') pairings.push(pairing)
    else for (const side of [last.theirs, last.ours]) side.push(id)
  }
  return pairings
}
