import {
  type CompactionEngine,
  type CompactionResult,
  type CompactOptions,
  type Decision,
  type Explanation,
  FoldbackError,
  type Hooks,
  hasCode,
  messageOf,
  type Session,
  stepsInSpan,
  type Trigger,
} from '#core'
import { classifyOverflow, type Overflow } from '#dialects'
import { consideredSteps, isRequested, mustShrink, type PassInput, type PassReason } from '../deciding/pass-input.js'
import { NOTHING_TO_COMPACT, type Plan, planPass, rangeOf } from '../deciding/plan.js'
import { backingOff, capError, capReached } from '../summarizing/calls.js'
import type { Dependencies } from './dependencies.js'
import { Drafting } from './drafting.js'
import { isHopeless, pruneDecision, runSummary } from './pass.js'

function skipped(trigger: Trigger, { code, reason }: Explanation): CompactionResult {
  return { trigger, outcome: 'skipped', code, reason }
}

function requested({ cause }: CompactOptions): PassReason {
  return { trigger: cause === undefined ? 'manual' : 'agent' }
}

/** Decides when a pass is due, has it planned, and runs the plan. */
export class Engine implements CompactionEngine {
  readonly drafting: Drafting
  readonly #deps: Dependencies

  constructor(deps: Dependencies) {
    this.#deps = deps
    this.drafting = new Drafting(deps)
  }

  async compactIfNeeded(
    session: Session,
    trigger: 'pressure' | 'context-overflow',
    signal?: AbortSignal,
  ): Promise<CompactionResult> {
    await session.recover({ signal })
    return trigger === 'pressure'
      ? this.#onPressure(session, signal)
      : this.#onOverflow(session, { kind: 'tokens' }, signal)
  }

  async compactNow(session: Session, options: CompactOptions = {}): Promise<CompactionResult> {
    await this.drafting.finished(session, options)
    await session.recover(options)
    const input = this.#deps.passInput(session.state, requested(options), options)
    return this.#run(session, input, planPass(input))
  }

  async compactRegion(
    session: Session,
    start: number,
    end: number,
    options: CompactOptions = {},
  ): Promise<CompactionResult> {
    await session.recover(options)
    const input = this.#deps.passInput(session.state, requested(options), options)
    const region = new Set(regionOf(session, start, end))
    const steps = consideredSteps(input, input.state)
    const inRegion = steps.map(({ first }) => region.has(first.origin))
    // The caller chose these steps, so only pinned steps stay, and what the rules marked `inRegions` choose.
    const keepRules = input.keepRules.filter(({ inRegions }) => inRegions)
    const range = rangeOf({ ...input, keepRules }, steps, inRegion.indexOf(true), inRegion.lastIndexOf(true) + 1)
    const plan: Plan =
      range.kept.length < range.steps.length ? { kind: 'summarize', prunes: [], range } : NOTHING_TO_COMPACT
    return this.#run(session, input, plan)
  }

  async beforeStep({ session, signal }: Hooks['agent/pre-step']): Promise<void> {
    this.drafting.consider(session)
    await this.#onPressure(session, signal)
  }

  async afterError({ session, error, signal }: Hooks['agent/request-error']): Promise<void> {
    const overflow = classifyOverflow(error)
    if (!overflow) return
    await session.recover({ signal })
    if (overflow.limit && overflow.limit < this.#deps.policy(session.state).window) {
      await session.setHeader({ learnedWindow: overflow.limit }, { signal })
    }
    await this.#onOverflow(session, overflow, signal)
  }

  async #onOverflow(session: Session, overflow: Overflow, signal: AbortSignal | undefined): Promise<CompactionResult> {
    const input = this.#deps.passInput(session.state, { trigger: 'context-overflow', overflow }, { signal })
    return this.#run(session, input, planPass(input))
  }

  async #onPressure(session: Session, signal: AbortSignal | undefined): Promise<CompactionResult> {
    const { threshold, budget } = this.#deps.policy(session.state)
    const size = this.#deps.scope.get('tokenMeter').measure(session.state)
    if (size < threshold) {
      return skipped('pressure', {
        code: 'below-threshold',
        reason: `${size} tokens are below the threshold of ${threshold}`,
      })
    }
    if (size <= budget && this.drafting.isRunning(session)) {
      return skipped('pressure', {
        code: 'drafting',
        reason: 'the summary is being written, and the request still fits',
      })
    }
    await this.drafting.finished(session, { signal })
    const input = this.#deps.passInput(session.state, { trigger: 'pressure' }, { signal })
    const plan = planPass(input)
    const delay = mustShrink(input) ? undefined : this.#reasonToWait(input, plan)
    return this.#run(session, input, delay ? { kind: 'refuse', ...delay } : plan)
  }

  #reasonToWait({ state }: PassInput, plan: Plan): Explanation | undefined {
    const { summarizer, options } = this.#deps
    if (state.undoneAt >= 0)
      return { code: 'undone', reason: 'the last compaction was undone, and the request still fits' }
    if (plan.kind !== 'summarize' || plan.range.draft || summarizer.free) return undefined
    if (backingOff(state))
      return { code: 'summary-failed', reason: 'the last summary failed, so the next waits some steps' }
    if (capReached(state, options.maxCalls)) return { code: 'call-cap', reason: capError(options.maxCalls).message }
    return undefined
  }

  async #run(session: Session, input: PassInput, plan: Plan): Promise<CompactionResult> {
    const { state, options } = input
    const { trigger } = input.reason
    const bracket = { ...options, trigger, planned: state, threshold: input.policy.threshold }
    if (plan.kind === 'summarize' && !isHopeless(input, plan)) {
      const { summarizer, fallback } = this.#deps
      const maxCalls = isRequested(input) || summarizer.free ? undefined : this.#deps.options.maxCalls
      return session.compact(bracket, (held) =>
        runSummary({ session, input, summarizer, fallback, maxCalls }, plan, held),
      )
    }
    const decision: Decision =
      plan.kind === 'refuse'
        ? { outcome: 'skipped', code: plan.code, reason: plan.reason }
        : pruneDecision(input, plan.prunes)
    // The same refusal is logged only once, unless the agent asked and waits for the answer.
    const repeated = 'outcome' in decision && trigger !== 'agent' && state.lastBracket?.code === decision.code
    return repeated ? skipped(trigger, decision) : session.compact(bracket, () => decision)
  }
}

/** The origins of the steps from node `start` to node `end`. */
function regionOf({ id, state }: Session, start: number, end: number): number[] {
  try {
    return stepsInSpan(state.nodes, { start, end }).map(({ first }) => first.origin)
  } catch (error) {
    if (!hasCode(error, 'invalid-event')) throw error
    throw new FoldbackError(
      'bad-options',
      `cannot compact nodes ${start} to ${end} of session "${id}": ${messageOf(error)}`,
    )
  }
}
