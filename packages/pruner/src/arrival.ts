import {
  type Hook,
  heldSteps,
  type Lookup,
  type Node,
  type Pruner,
  type SessionState,
  stepsOf,
  textSize,
  unseenNodes,
} from '#core'

export interface GiantLimits {
  /** A shorter result is never cut. This is checked first, so most steps count no tokens. */
  readonly thresholdChars: number
  readonly giantRatio: number
  /** Overrules the ratio. */
  readonly giantTokens?: number | undefined
}

/** Leaves out the nodes of steps that no compaction may touch, such as pinned ones. */
function outsideHeldSteps(state: SessionState, nodes: readonly Node[]): Node[] {
  const held = heldSteps(state)
  return stepsOf(state.nodes).flatMap((step) =>
    held.has(step.first.origin) ? [] : step.nodes.filter((node) => nodes.includes(node)),
  )
}

/** Shortens giant results before they are first sent, when a change loses no cached prefix and invalidates no thinking. */
export function shortenOnArrival(pruner: Pruner, giant: GiantLimits, lookup: Lookup): Hook<'agent/pre-step'> {
  return async ({ session, ...step }) => {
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
    const prunes = pruner.prune({ state, candidates: outsideHeldSteps(state, giants), counter, utilization })
    if (prunes.length === 0) return
    const reason = `${prunes.length === 1 ? 'a new result was' : `${prunes.length} new results were`} over ${limit} tokens`
    await session.compact({ trigger: 'arrival', planned: state, ...step }, () => ({
      code: 'pruned',
      reason,
      change: { prunes },
    }))
  }
}
