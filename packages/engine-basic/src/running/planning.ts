import { NO_PAUSES, refOf, stepsOf, withPauses } from '#core'
import { type PassInput, paceOf } from '../deciding/pass-input.js'
import { type Plan, planInStages, planPass } from '../deciding/plan.js'
import { knownAction } from '../ledger/actions.js'

/** Plans a pass with pauses for the event loop. A whole history may have arrived at once, so its steps are read first. */
export async function planWithPauses(input: PassInput): Promise<Plan> {
  const { state, meter, outcomeOf, options } = input
  await meter.countAhead?.(state, options)
  const pace = paceOf(input)
  if (pace === NO_PAUSES) return planPass(input)
  for (const step of stepsOf(state.nodes)) {
    for (const exchange of step.exchanges) knownAction(step, exchange, outcomeOf(exchange))
    await pace()
    // A ref is a hash of its whole message, and is remembered.
    for (const node of step.nodes) refOf(node)
    await pace()
  }
  const plan = await withPauses(planInStages(input), pace)
  await pace()
  return plan
}
