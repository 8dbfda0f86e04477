import { type Checkpoint, FoldbackError, RETRIEVE_TOOL, respectingHolds, type Summary } from '#core'
import type { PassInput } from '../deciding/pass-input.js'
import { leavingTokens, type Range } from '../deciding/plan.js'
import { type Ledger, ledgerOf } from '../ledger/ledger.js'
import { shortPath } from '../ledger/ledger-text.js'
import { spanOf } from '../shared/steps.js'
import { LEDGER } from '../shared/tuning.js'
import { buildCarrier } from './carrier.js'

/** The ledger of a range, and its text, which summarizers are given as `index`. */
export function ledgerFor(input: PassInput, range: Range): { ledger: Ledger; index: string } {
  const { outcomeOf, writeLedger, policy, counter, state } = input
  const ledger = ledgerOf(range.steps, range.kept, outcomeOf)
  const free = policy.budget - counter.header(state.header)
  const budget = Math.min(policy.ledger, LEDGER.maxShare * Math.min(free, leavingTokens(range)))
  return { ledger, index: writeLedger(ledger, { budget, counter, cwd: state.header.cwd }) }
}

/** Makes a checkpoint of a summary. Throws if its whole message is no smaller than the steps that it replaces. */
export function checkpointOf(
  input: PassInput,
  range: Range,
  summary: Summary,
  ref: string,
): Checkpoint & { ledger: Ledger } {
  const { state, counter, options } = input
  const { ledger, index } = ledgerFor(input, range)
  const carrier = buildCarrier({
    summary: summary.text,
    ref,
    index,
    retrieveTool: state.header.tools?.find(({ name }) => name === RETRIEVE_TOOL)?.name,
    outdated: ledger.outdated.map((view) => `${shortPath(view.path, state.header.cwd)} (last change: ref ${view.ref})`),
  })
  const message = { ...carrier, checkpoint: { ref, summary: summary.text, ledger } }
  const [size, leaving] = [counter.message(message), leavingTokens(range)]
  const span = spanOf(range.steps, range.kept)
  if (!span || size >= leaving) {
    throw new FoldbackError(
      'bad-summary',
      `the checkpoint (${size} tokens) is no smaller than what it stands for (${leaving})`,
    )
  }
  return { span: respectingHolds(state, span, options), message, summary, ledger }
}
