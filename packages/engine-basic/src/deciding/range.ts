// Which steps a summary covers, and which of them stay.
import type { Checkpoint, Draft, PricedStep } from '#core'
import { heldSteps, type Stages } from '#core'
import { savedBy, serveKeepRules, type Trim, trimsOf } from '../keeping/serve-rules.js'
import { ledgerOf } from '../ledger/ledger.js'
import { floorOf } from '../shared/emergency-cut.js'
import { withinHorizon } from '../shared/horizon.js'
import { isCheckpoint, selectRange, tokensOf } from '../shared/steps.js'
import { PLAN } from '../shared/tuning.js'
import { overflowOf, type PassInput } from './pass-input.js'
import { expectedCheckpoint, roomUnder, sharesOf, softRoom } from './room.js'

/** Steps to summarize, as the surface has them now, and those of them that stay. */
export interface Range {
  readonly steps: readonly PricedStep[]
  readonly kept: readonly PricedStep[]
  readonly byRule?: Checkpoint['kept']
  /** Shorter copies of nodes that stay. They are made only together with the summary. */
  readonly trims?: readonly Trim[] | undefined
  /** The tokens that the checkpoint may hold beyond its usual size. */
  readonly setAside?: number | undefined
  /** A summary of exactly these steps that has been paid for already. */
  readonly draft?: Draft | undefined
}

/** The index of the first step of the tail. All before it may be summarized. */
export function tailStart(input: PassInput, steps: readonly PricedStep[]): number {
  const { policy, counter, state } = input
  const newest = steps.at(-1)
  const free = policy.budget - counter.header(state.header) - expectedCheckpoint(input)
  // A step of very many calls may not fit however it is shortened.
  if (newest && newest.tokens > free && newest.exchanges.length > 1 && floorOf(newest.nodes, counter) > free / 2)
    return steps.length
  return selectRange(steps, overflowOf(input) ? 0 : Math.min(policy.retain, PLAN.maxTail * roomUnder(input, steps)))
}

/**
 * The steps from `from` up to `to`, with what the rules and pins keep of them. `cuts` has shorter forms of steps behind
 * the range. Those steps stay in any case, but are offered to the rules, which may keep more of them than the cut does.
 */
export function* rangeOf(
  input: PassInput,
  all: readonly PricedStep[],
  from: number,
  to: number,
  cuts: ReadonlyMap<PricedStep, PricedStep> = new Map(),
): Stages<Range> {
  const { state, outcomeOf, policy, keepRules, counter } = input
  const held = heldSteps(state)
  const steps = all.slice(from, to)
  const tail = all.slice(to)
  const free = steps.filter((step) => !held.has(step.first.origin) && !isCheckpoint(step))
  const staying = [
    ...all.slice(0, to).filter(({ first }) => held.has(first.origin)),
    ...tail.filter((step) => !cuts.has(step)),
  ]
  const near = withinHorizon(steps)
  const shares = sharesOf(
    input,
    all,
    tail.map((step) => cuts.get(step) ?? step),
    ledgerOf(near, near, outcomeOf),
  )
  const { focus } = input.options
  const view = { steps: [...free, ...cuts.keys()], remains: [...cuts.values()], staying, outcomeOf, state, focus }
  const room = { window: policy.window, counter, firm: shares.firm, soft: (firm: number) => softRoom(shares, firm) }
  const { chosen, byRule, trims, tokens } = yield* serveKeepRules(keepRules, view, room)
  for (const [step, cut] of cuts) if (!chosen.has(step.first.origin)) trims.push(...trimsOf('tail', cut, step, counter))
  const kept = steps.filter(({ first }) => chosen.has(first.origin) || held.has(first.origin))
  return { steps, trims, kept, byRule, setAside: Math.min(shares.receipts + shares.facts, shares.firm - tokens) }
}

export function leavingTokens({ steps, kept, trims }: Range): number {
  return tokensOf(steps) - tokensOf(kept) + savedBy(trims)
}
