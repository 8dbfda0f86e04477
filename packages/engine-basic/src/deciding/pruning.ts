import { type KeepRule, type PricedStep, type Prune, type SessionState, type Stages, withChange } from '#core'
import { untrimmed } from '../keeping/serve-rules.js'
import { withinHorizon } from '../shared/horizon.js'
import { PLAN } from '../shared/tuning.js'
import { overflowOf, type PassInput, shortenable, sizeNow } from './pass-input.js'
import { rangeOf } from './range.js'

/** What the pruners would shorten, outside the `spared` steps. Each sees the others' work so far. Nothing is logged. */
export function runPruners(input: PassInput, spared: readonly PricedStep[]): Prune[] {
  const { state, pruners, counter, policy } = input
  const origins = new Set(spared.flatMap(({ nodes }) => nodes.map(({ origin }) => origin)))
  const utilization = sizeNow(input) / policy.window
  const prunes: Prune[] = []
  let pruned: SessionState = state
  for (const pruner of pruners) {
    const candidates = shortenable(input, pruned).filter(({ origin }) => !origins.has(origin))
    const sizes = new Map(candidates.map(({ origin, message }) => [origin, counter.message(message)]))
    const own = pruner
      .prune({ state: pruned, candidates, counter, utilization })
      .filter(({ origin, message }) => counter.message(message) < (sizes.get(origin) ?? 0))
    pruned = withChange(pruned, { prunes: own })
    for (const prune of own) prunes.push(prune)
  }
  return prunes
}

/** Pruners leave alone what these rules could keep whole, and the newest step, which the model has not yet seen. */
export function* prunesSparing(
  input: PassInput,
  steps: readonly PricedStep[],
  rules: readonly KeepRule[],
): Stages<Prune[]> {
  if (overflowOf(input)) return runPruners(input, [])
  const newest = steps.slice(-1).filter(({ tokens }) => tokens <= PLAN.giantStep * input.policy.threshold)
  const near = withinHorizon(steps)
  yield
  const { kept } = yield* rangeOf({ ...input, keepRules: rules.map(untrimmed) }, near, 0, near.length - 1)
  yield
  return runPruners(input, [...kept, ...newest])
}
