import { pacer, stepsOf } from '#core'
import type { PassInput } from '../deciding/pass-input.js'
import { type Plan, planInStages } from '../deciding/plan.js'
import { knownAction } from '../ledger/actions.js'

/** Plans a pass with pauses for the event loop. A whole history may have arrived at once, so its steps are read first. */
export async function planWithPauses(input: PassInput): Promise<Plan> {
  const { state, meter, outcomeOf, options } = input
  const pace = pacer(options.signal)
  await meter.countAhead?.(state, options)
  for (const step of stepsOf(state.nodes)) {
    for (const exchange of step.exchanges) knownAction(step, exchange, outcomeOf(exchange))
    await pace()
  }
  for (const stages = planInStages(input); ; ) {
    const { done, value } = stages.next()
    await pace()
    if (done) return value
  }
}
