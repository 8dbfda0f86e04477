import {
  type CompactionEngine,
  type CompactionResult,
  type CompactOptions,
  type Decision,
  deadlineOf,
  type Explanation,
  FoldbackError,
  type Hooks,
  hasCode,
  messageOf,
  plural,
  type Session,
  stepsInSpan,
  type Trigger,
  type WithLlm,
  withPauses,
} from '#core'
import type { Overflow } from '#dialects'
import { type Bounds, boundsOf, refused } from '../deciding/learned-limits.js'
import { amountOf, exceeded, loadOf } from '../deciding/load.js'
import { consideredSteps, mustShrink, type PassInput, type PassReason, paceOf } from '../deciding/pass-input.js'
import { NOTHING_TO_COMPACT, type Plan } from '../deciding/plan.js'
import { rangeOf } from '../deciding/range.js'
import { readRefusal } from '../deciding/read-refusal.js'
import { shedMedia } from '../deciding/shed-media.js'
import { MEDIA } from '../shared/tuning.js'
import { backingOff, capError, capReached } from '../summarizing/calls.js'
import type { Dependencies } from './dependencies.js'
import { Drafting } from './drafting.js'
import { isHopeless, pruneDecision, runSummary } from './pass.js'
import { planWithPauses } from './planning.js'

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
    const step = { signal, deadline: deadlineOf(session) }
    return trigger === 'pressure'
      ? this.#onPressure(session, step)
      : this.#onOverflow(session, { kind: 'tokens' }, step)
  }

  async compactNow(session: Session, options: CompactOptions = {}): Promise<CompactionResult> {
    await this.drafting.finished(session, { ...options, deadline: options.deadline ?? deadlineOf(session) })
    await session.recover(options)
    const input = this.#deps.passInput(session.state, requested(options), options)
    return this.#run(session, input, await planWithPauses(input))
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
    const [from, to] = [inRegion.indexOf(true), inRegion.lastIndexOf(true) + 1]
    const range = await withPauses(rangeOf({ ...input, keepRules }, steps, from, to), paceOf(input))
    const plan: Plan =
      range.kept.length < range.steps.length ? { kind: 'summarize', prunes: [], range } : NOTHING_TO_COMPACT
    return this.#run(session, input, plan)
  }

  async beforeStep({ session, ...step }: Hooks['agent/pre-step']): Promise<void> {
    for (const bounds of boundsOf(session.state)) await this.#keepTo(bounds, session, 'pressure', step)
    this.drafting.consider(session, step)
    await this.#onPressure(session, step)
  }

  async afterError({ session, error, ...step }: Hooks['agent/request-error']): Promise<void> {
    const { signal } = step
    const { state } = session
    const refusal = readRefusal(error, state, () => this.#size(session) / this.#deps.policy(state).threshold)
    if (!refusal) return
    const { overflow, bounds, lesson } = refusal
    await session.recover({ signal })
    if (overflow.limit && !overflow.perMinute && overflow.limit < this.#deps.policy(state).window) {
      await session.setHeader({ learnedWindow: overflow.limit }, { signal })
    }
    if (lesson) await session.append(refused(lesson), { signal })
    if (bounds) await this.#keepTo(bounds, session, 'context-overflow', step)
    else await this.#onOverflow(session, overflow, step, overflow.perMinute && overflow.limit)
  }

  #size({ state }: Session): number {
    return this.#deps.scope.get('tokenMeter').measure(state)
  }

  /** Brings the request within limits on pictures, pages and bytes: by removing media, and if need be text too. */
  async #keepTo(
    bounds: Bounds,
    session: Session,
    trigger: 'pressure' | 'context-overflow',
    step: WithLlm,
  ): Promise<void> {
    const { limits } = bounds
    const passed = Object.keys(limits).length > 0 ? exceeded(loadOf(session.state), limits) : []
    if (passed.length === 0) return
    const { state } = session
    const prunes = shedMedia(this.#deps.passInput(state, { trigger: 'pressure' }), bounds)
    if (prunes.length > 0) {
      const which = passed.map((measure) => `${measure}: ${limits[measure]}`).join(', ')
      const reason = `removed media from ${plural(prunes.length, 'message')}, to keep to the provider's limits (${which})`
      const decision = { change: { prunes }, code: 'media-limit', reason }
      const { outcome } = await session.compact({ trigger, planned: state, ...step }, () => decision)
      if (outcome !== 'committed') return
    }
    const load = loadOf(session.state)
    const { bytes = Infinity } = limits
    const room = Math.max(bytes - (amountOf(load, 'bytes') - load.textBytes), MEDIA.claim * bytes)
    if (load.textBytes <= room) return
    // A pass counts tokens, so it is given the window that text of this many bytes would fill.
    const window = Math.ceil((this.#size(session) * room) / load.textBytes)
    await this.#onOverflow(session, { kind: 'bytes' }, step, window)
  }

  /** `window` holds for this one pass. */
  async #onOverflow(session: Session, overflow: Overflow, step: WithLlm, window?: number): Promise<CompactionResult> {
    const { state } = session
    const usual = this.#deps.passInput(state, { trigger: 'context-overflow', overflow }, step)
    const header = { ...state.header, learnedWindow: window }
    const input =
      window && window < usual.policy.window ? { ...usual, policy: this.#deps.policy({ ...state, header }) } : usual
    return this.#run(session, input, await planWithPauses(input))
  }

  async #onPressure(session: Session, step: WithLlm): Promise<CompactionResult> {
    const { threshold, budget } = this.#deps.policy(session.state)
    const size = this.#size(session)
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
    const hasFailed = (await this.drafting.finished(session, step)) === 'failed'
    // The step has waited for this summarizer once, and does not again.
    const input = this.#deps.passInput(
      session.state,
      { trigger: 'pressure' },
      hasFailed ? { ...step, deadline: 0 } : step,
    )
    const plan = await planWithPauses(input)
    const delay = mustShrink(input) ? undefined : this.#reasonToWait(input, plan)
    return this.#run(session, input, delay ? { kind: 'refuse', ...delay } : plan)
  }

  #reasonToWait({ state, options: step }: PassInput, plan: Plan): Explanation | undefined {
    const { options } = this.#deps
    const summarizer = this.#deps.summarizer(step)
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
      const { fallback } = this.#deps
      const summarizer = this.#deps.summarizer(options, fallback)
      const maxCalls = trigger === 'manual' ? undefined : this.#deps.options.maxCalls
      const deadline = summarizer === fallback ? undefined : options.deadline
      return session.compact(bracket, (held) =>
        runSummary({ session, input, purpose: 'pass', summarizer, fallback, maxCalls, deadline }, plan, held),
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

/** Waits until no draft is being written. Playback needs that, to be the same in every run. */
export async function draftsFinished(engine: CompactionEngine): Promise<void> {
  if (engine instanceof Engine) await engine.drafting.allFinished()
}
