// Choosing what to keep is one turn of the event loop, so it reads a bounded amount. Only a history that arrives all at
// once, or one giant message, is over these bounds. What lies beyond them is still summarized, and entered in the ledger.
import { bytesOf, type Step } from '#core'

const MOST_STEPS = 2000
const MOST_CHARACTERS = 2_000_000
/** Of any one text. */
export const MOST_READ = 400_000

/** The text, or the two ends of a very long one. */
export function readable(text: string): string {
  return text.length <= MOST_READ ? text : `${text.slice(0, MOST_READ / 8)}\n${text.slice(-MOST_READ / 8)}`
}

function readIn({ nodes }: Step): number {
  let size = 0
  for (const { message } of nodes) {
    for (const block of message.blocks) if (block.type !== 'media') size += Math.min(MOST_READ, bytesOf(block))
  }
  return size
}

/** The newest of these steps, as many as are read closely. */
export function withinHorizon<S extends Step>(steps: readonly S[]): readonly S[] {
  let [start, size] = [steps.length, 0]
  while (start > 0 && steps.length - start < MOST_STEPS && size < MOST_CHARACTERS) size += readIn(steps[--start] as S)
  return start === 0 ? steps : steps.slice(start)
}
