import { type Checkpoint, FoldbackError, RETRIEVE_TOOL, respectingHolds, type Summary } from '#core'
import { buildCarrier } from './carrier.js'
import { type Ledger, ledgerOf } from './ledger.js'
import { shortPath } from './ledger-text.js'
import { leavingTokens, type Range } from './plan.js'
import { spanOf } from './select-range.js'
import type { Situation } from './situation.js'

/** The ledger never takes more than this share of the tokens that it helps to stand for. */
const MAX_LEDGER_SHARE = 0.25

export function indexOf(situation: Situation, range: Range): { ledger: Ledger; index: string } {
  const { outcomeOf, writeLedger, policy, counter, state } = situation
  const ledger = ledgerOf(range.steps, range.kept, outcomeOf)
  const free = policy.budget - counter.header(state.header)
  const budget = Math.min(policy.ledger, MAX_LEDGER_SHARE * Math.min(free, leavingTokens(range)))
  return { ledger, index: writeLedger(ledger, { budget, counter, cwd: state.header.cwd }) }
}

/** Wraps a summary for the surface. Its size is taken on the carrier that will be sent, in its reader's tokens. */
export function checkpointOf(
  situation: Situation,
  range: Range,
  summary: Summary,
  ref: string,
): Checkpoint & { ledger: Ledger } {
  const { state, counter, options } = situation
  const { ledger, index } = indexOf(situation, range)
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
