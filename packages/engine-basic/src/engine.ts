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
import { backingOff, capError, capReached } from './calls.js'
import { Drafting } from './drafting.js'
import { isHopeless, pruneDecision, runSummary } from './pass.js'
import { NOTHING_TO_COMPACT, type Plan, planPass, rangeOf } from './plan.js'
import type { Setting } from './setting.js'
import { mustShrink, type Situation, stepsInAccount } from './situation.js'

function skipped(trigger: Trigger, { code, reason }: Explanation): CompactionResult {
  return { trigger, outcome: 'skipped', code, reason }
}

function manual({ cause }: CompactOptions): Trigger {
  return cause === undefined ? 'manual' : 'agent'
}

/** Decides when a pass is due, has it planned, and runs the plan. */
export class Engine implements CompactionEngine {
  readonly drafting: Drafting
  readonly #setting: Setting

  constructor(setting: Setting) {
    this.#setting = setting
    this.drafting = new Drafting(setting)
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
    const situation = this.#setting.situation(session.state, options)
    return this.#run(session, manual(options), situation, planPass(situation, true))
  }

  async compactRegion(
    session: Session,
    start: number,
    end: number,
    options: CompactOptions = {},
  ): Promise<CompactionResult> {
    await session.recover(options)
    const situation = this.#setting.situation(session.state, options)
    const region = new Set(regionOf(session, start, end))
    const steps = stepsInAccount(situation, situation.state)
    const inRegion = steps.map(({ first }) => region.has(first.origin))
    // The caller chose these steps, so only the user's words and pins stay.
    const keepRules = situation.keepRules.filter(({ name }) => name === 'user-words')
    const range = rangeOf({ ...situation, keepRules }, steps, inRegion.indexOf(true), inRegion.lastIndexOf(true) + 1)
    const plan: Plan =
      range.kept.length < range.steps.length ? { kind: 'summarize', prunes: [], range } : NOTHING_TO_COMPACT
    return this.#run(session, manual(options), situation, plan)
  }

  async beforeStep({ session, signal }: Hooks['agent/pre-step']): Promise<void> {
    this.drafting.consider(session)
    await this.#onPressure(session, signal)
  }

  async afterError({ session, error, signal }: Hooks['agent/request-error']): Promise<void> {
    const overflow = classifyOverflow(error)
    if (!overflow) return
    await session.recover({ signal })
    if (overflow.limit && overflow.limit < this.#setting.policy(session.state).window) {
      await session.setHeader({ learnedWindow: overflow.limit }, { signal })
    }
    await this.#onOverflow(session, overflow, signal)
  }

  async #onOverflow(session: Session, overflow: Overflow, signal: AbortSignal | undefined): Promise<CompactionResult> {
    const situation = this.#setting.situation(session.state, { signal }, overflow)
    return this.#run(session, 'context-overflow', situation, planPass(situation, false))
  }

  async #onPressure(session: Session, signal: AbortSignal | undefined): Promise<CompactionResult> {
    const { threshold, budget } = this.#setting.policy(session.state)
    const size = this.#setting.scope.get('tokenMeter').measure(session.state)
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
    const situation = this.#setting.situation(session.state, { signal })
    const plan = planPass(situation, false)
    const delay = mustShrink(situation) ? undefined : this.#reasonToWait(situation, plan)
    return this.#run(session, 'pressure', situation, delay ? { kind: 'refuse', ...delay } : plan)
  }

  #reasonToWait({ state }: Situation, plan: Plan): Explanation | undefined {
    const { summarizer, options } = this.#setting
    if (state.undoneAt >= 0)
      return { code: 'undone', reason: 'the last compaction was undone, and the request still fits' }
    if (plan.kind !== 'summarize' || plan.range.draft || summarizer.free) return undefined
    if (backingOff(state))
      return { code: 'summary-failed', reason: 'the last summary failed, so the next waits some steps' }
    if (capReached(state, options.maxCalls)) return { code: 'call-cap', reason: capError(options.maxCalls).message }
    return undefined
  }

  async #run(session: Session, trigger: Trigger, situation: Situation, plan: Plan): Promise<CompactionResult> {
    const { state, options } = situation
    const bracket = { ...options, trigger, planned: state, threshold: situation.policy.threshold }
    const automatic = trigger === 'pressure' || trigger === 'context-overflow'
    if (plan.kind === 'summarize' && !isHopeless(situation, plan)) {
      const {
        summarizer,
        fallback,
        options: { maxCalls },
      } = this.#setting
      const beforeCall = (): void => {
        if (automatic && !summarizer.free && capReached(session.state, maxCalls)) throw capError(maxCalls)
      }
      return session.compact(bracket, (held) =>
        runSummary({ session, situation, summarizer, fallback, beforeCall }, plan, held),
      )
    }
    const decision: Decision =
      plan.kind === 'refuse'
        ? { outcome: 'skipped', code: plan.code, reason: plan.reason }
        : pruneDecision(situation, plan.prunes)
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
