import { FoldbackError } from '../model/errors.js'
import { stepsOf } from '../model/pairing.js'
import type { TokenMeter } from '../seams/meter.js'
import type { SessionState } from '../surface/state.js'
import { heldSteps } from './change.js'

export function fits(meter: TokenMeter, state: SessionState): boolean {
  return meter.measure(state) <= meter.limits(state.header).budget
}

/** Says how far a request is over its budget, and what in it cannot shrink. */
export function doesNotFit(id: string, meter: TokenMeter, state: SessionState): FoldbackError {
  const { window, budget } = meter.limits(state.header)
  const counter = meter.counter(state)
  const held = heldSteps(state)
  const parts = { pinned: 0, other: 0 }
  for (const { first, nodes } of stepsOf(state.nodes)) {
    for (const { message } of nodes) parts[held.has(first.origin) ? 'pinned' : 'other'] += counter.message(message)
  }
  const { lastBracket } = state
  const sizes = [
    `system prompt and tools take ${counter.header(state.header)}`,
    ...(parts.pinned > 0 ? [`pinned messages ${parts.pinned}`] : []),
    `other messages ${parts.other}`,
  ]
  const why = lastBracket ? `the last compaction said: ${lastBracket.reason}` : 'no compaction has run'
  return new FoldbackError(
    'does-not-fit',
    `session "${id}" needs ${meter.measure(state)} tokens, but a window of ${window} leaves ${budget} for the request ` +
      `(${sizes.join(', ')}; ${why}); use a larger window, or shorten what cannot be compacted`,
  )
}
