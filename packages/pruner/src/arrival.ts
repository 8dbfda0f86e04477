import { type Hook, heldSteps, type Lookup, type Node, type Pruner, type SessionState, stepsOf, textSize } from '#core'
import { unseenNodes } from './selection.js'

export interface Giant {
  /** No shorter text is ever cut, so most steps are done without counting a token. */
  readonly thresholdChars: number
  readonly giantRatio: number
  /** Overrules the ratio. */
  readonly giantTokens?: number | undefined
}

function unheld(state: SessionState, nodes: readonly Node[]): Node[] {
  const held = heldSteps(state)
  return stepsOf(state.nodes).flatMap((step) =>
    held.has(step.first.origin) ? [] : step.nodes.filter((node) => nodes.includes(node)),
  )
}

/** Shortens giant results before they are first sent, when that costs neither the cache nor any thinking. */
export function shortenOnArrival(pruner: Pruner, giant: Giant, lookup: Lookup): Hook<'agent/pre-step'> {
  return async ({ session, signal }) => {
    const { state } = session
    const long = unseenNodes(state).filter(
      ({ message }) => message.role === 'tool' && textSize(message) > giant.thresholdChars,
    )
    const meter = long.length > 0 && lookup.optional('tokenMeter')
    if (!meter) return
    const { window } = meter.limits(state.header)
    const limit = giant.giantTokens ?? Math.floor(giant.giantRatio * window)
    const counter = meter.counter(state)
    const giants = long.filter(({ message }) => counter.message(message) > limit)
    if (giants.length === 0) return
    const utilization = meter.measure(state) / window
    const prunes = pruner.prune({ state, candidates: unheld(state, giants), counter, utilization })
    if (prunes.length === 0) return
    const reason = `${prunes.length === 1 ? 'a new result was' : `${prunes.length} new results were`} over ${limit} tokens`
    await session.compact({ trigger: 'arrival', planned: state, signal }, () => ({
      code: 'pruned',
      reason,
      change: { prunes },
    }))
  }
}
