import {
  type Checkpoint,
  FoldbackError,
  heldSteps,
  type PricedStep,
  RETRIEVE_TOOL,
  respectingHolds,
  type Stages,
  type Summary,
} from '#core'
import { consideredSteps, type PassInput } from '../deciding/pass-input.js'
import { leavingTokens, type Range } from '../deciding/range.js'
import { sharesOf } from '../deciding/room.js'
import { factsOf, writeFacts } from '../ledger/facts.js'
import { ledgerInStages } from '../ledger/ledger.js'
import { shortPath } from '../ledger/ledger-text.js'
import type { Ledger } from '../ledger/schema.js'
import { endsTurn, isHuman, spanOf, textIn, tokensOf, withCopies } from '../shared/steps.js'
import { FACTS, LEDGER } from '../shared/tuning.js'
import { buildCarrier, type CarrierParts } from './carrier.js'

interface WrittenLedger {
  readonly ledger: Ledger
  /** Its text. */
  readonly index: string
  /** The steps that will stand beside the checkpoint, as they will be. */
  readonly beside: readonly PricedStep[]
  /** The tokens that are left for facts. */
  readonly left: number
}

/** The ledger of a range. It gets its usual size, what its receipts need, and what the keep rules left of the room. */
function* ledgerFor(input: PassInput, range: Range): Stages<WrittenLedger> {
  const { outcomeOf, writeLedger, policy, counter, state } = input
  const trims = new Map(range.trims?.map(({ origin, message }) => [origin, message]))
  const kept = range.kept.map((step) => withCopies(step, trims, counter))
  const all = consideredSteps(input, state)
  const inRange = new Set(range.steps.map(({ first }) => first.origin))
  const tail = all.filter(({ first }) => !inRange.has(first.origin)).map((step) => withCopies(step, trims, counter))
  const ledger = yield* ledgerInStages(range.steps, kept, outcomeOf, tail)
  yield

  const shares = sharesOf(input, all, tail, ledger)
  const held = heldSteps(state)
  const spent = tokensOf(kept.filter(({ first }) => !held.has(first.origin)))
  const receipts = Math.max(0, Math.min(shares.receipts, shares.firm - spent))
  const facts = Math.max(0, Math.min(shares.facts, shares.firm - spent - receipts))
  const unspent = policy.ledgerGrows ? Math.max(0, shares.aimed - spent - receipts - facts) : 0

  const replaced = Math.min(policy.budget - counter.header(state.header), leavingTokens(range))
  const most = (receipts > 0 ? LEDGER.maxAssuredShare : LEDGER.maxShare) * replaced
  const budget = Math.min(policy.ledger + receipts + unspent, most)
  const index = writeLedger(ledger, { budget, counter, cwd: state.header.cwd })
  const left = policy.ledgerGrows ? policy.ledger + receipts + unspent + facts - counter.text(index) : 0
  return { ledger, index, beside: [...kept, ...tail], left: Math.min(left, FACTS.maxShare * replaced) }
}

/** What a summarizer is shown of the ledger. Its request pays for that in full, so it gets only the usual size. */
export function* indexFor({ outcomeOf, writeLedger, policy, counter, state }: PassInput, range: Range): Stages<string> {
  const budget = Math.min(
    policy.ledger,
    LEDGER.maxShare * Math.min(policy.budget - counter.header(state.header), leavingTokens(range)),
  )
  return writeLedger(yield* ledgerInStages(range.steps, range.kept, outcomeOf), {
    budget,
    counter,
    cwd: state.header.cwd,
  })
}

function stepsAfter(input: PassInput, { steps }: Range): PricedStep[] {
  const all = consideredSteps(input, input.state)
  return all.slice(all.findIndex(({ first }) => first.origin === steps.at(-1)?.first.origin) + 1)
}

/** The steps whose output is cut, and so leaves the request just as the range's does. */
function cutAmong(later: readonly PricedStep[], { trims = [] }: Range): PricedStep[] {
  const cut = new Set(trims.map(({ origin }) => origin))
  return later.filter(({ nodes }) => nodes.some(({ origin }) => cut.has(origin)))
}

/** Kept messages of the user's have lost their replies, so the checkpoint must say which of them are still open. */
function requestsIn({ turns = [] }: Ledger, { kept }: Range, later: readonly PricedStep[]): CarrierParts['requests'] {
  const shown = new Set(kept.filter(isHuman).map(({ first }) => first.origin))
  if (!turns.some(({ origin, reply }) => shown.has(origin) && reply !== undefined)) return undefined
  return {
    open: [...new Set(turns.flatMap(({ start, reply }) => (reply === undefined ? start : [])))].slice(
      -LEDGER.routineLines,
    ),
    answeredLater: later.some(endsTurn),
  }
}

/** Makes a checkpoint of a summary. Throws if its whole message is no smaller than what it replaces. */
export function* checkpointOf(
  input: PassInput,
  range: Range,
  summary: Summary,
  ref: string,
): Stages<Checkpoint & { ledger: Ledger }> {
  const { state, counter, options, outcomeOf, policy } = input
  const { index, beside, left, ...written } = yield* ledgerFor(input, range)
  yield
  const later = stepsAfter(input, range)
  const facts = policy.ledgerGrows
    ? factsOf([...range.steps, ...cutAmong(later, range)], later, outcomeOf, state.head)
    : []
  const ledger = { ...written.ledger, facts }
  const visible = [summary.text, index, ...beside.map(textIn)].join('\n')
  const carrier = buildCarrier({
    summary: summary.text,
    ref,
    index,
    facts: writeFacts(facts, visible, state.head, { budget: left, counter, cwd: state.header.cwd }),
    requests: requestsIn(ledger, range, later),
    retrieveTool: state.header.tools?.find(({ name }) => name === RETRIEVE_TOOL)?.name,
    outdated: ledger.outdated.map((view) => `${shortPath(view.path, state.header.cwd)} (last change: ref ${view.ref})`),
  })
  const message = { ...carrier, checkpoint: { ref, summary: summary.text, ledger } }
  const [size, leaving] = [counter.message(message), leavingTokens(range)]
  yield
  const span = spanOf(range.steps, range.kept)
  if (!span || size >= leaving) {
    throw new FoldbackError(
      'bad-summary',
      `the checkpoint (${size} tokens) is no smaller than what it stands for (${leaving})`,
    )
  }
  return { span: respectingHolds(state, span, options), message, summary, kept: range.byRule, ledger }
}
