import { type Abortable, abortable, type Draft, hasCode, messageOf, type Session, type SessionState } from '#core'
import { backingOff, capError, capReached, summaryFailed } from './calls.js'
import { checkpointOf } from './checkpoint.js'
import { planPass, type Range, stepsCovered } from './plan.js'
import { leavingRoomFor, type Policy } from './policy.js'
import { tokensOf } from './select-range.js'
import type { Setting } from './setting.js'
import { type Situation, stepsInAccount } from './situation.js'
import { logDraft, originsOf, type SummaryJob, summarizeRange } from './summarize-range.js'

/** A draft begins about this many replies before the threshold is reached, within bounds that are shares of it. */
const REPLIES_AHEAD = 5
const [LEAST_LEAD, MOST_LEAD] = [0.05, 0.25]
/** A few large results in a row can bring this much, and the draft should be done before they use up the budget. */
const [BURST_TOKENS, BURST_SHARE] = [10_000, 0.18]

/** Whether a draft should begin at this size. Past the threshold it still should, for as long as the request fits. */
function isDue({ nodes }: SessionState, size: number, { threshold, budget }: Policy): boolean {
  const ahead = threshold - size
  if (size > budget || ahead > MOST_LEAD * threshold) return false
  if (budget - size <= Math.min(BURST_TOKENS, BURST_SHARE * budget)) return true
  const replies = nodes.reduce((count, { message }) => count + (message.role === 'assistant' ? 1 : 0), 0)
  return ahead <= Math.max(LEAST_LEAD * threshold, (REPLIES_AHEAD * size) / replies)
}

function lastDraft({ state, recipe }: Situation): Draft | undefined {
  return state.drafts.findLast((draft) => draft.recipe === recipe && draft.purpose !== 'part')
}

/** A draft with so little behind it will do, and to see that takes no plan. */
function hasFreshDraft(situation: Situation): boolean {
  const { state, policy } = situation
  const draft = lastDraft(situation)
  if (!draft) return false
  const steps = stepsInAccount(situation, state)
  const covered = stepsCovered(draft, steps)
  return covered > 0 && tokensOf(steps.slice(covered)) <= policy.target / 2
}

/** Writes summaries in the background, so that a pass finds its summary ready. A draft takes no lock. */
export class Drafting {
  readonly #setting: Setting
  readonly #running = new Map<string, Promise<void>>()

  constructor(setting: Setting) {
    this.#setting = setting
  }

  isRunning({ id }: Session): boolean {
    return this.#running.has(id)
  }

  async finished({ id }: Session, { signal }: Abortable): Promise<void> {
    await abortable(this.#running.get(id), signal)
  }

  async allFinished(): Promise<void> {
    await Promise.all(this.#running.values())
  }

  /** Starts a draft if a pass is near, and would need one. */
  consider(session: Session): void {
    const { options, scope } = this.#setting
    const { state } = session
    if (!options.draftAhead || state.bracket || state.undoneAt >= 0) return
    const [size, policy] = [scope.get('tokenMeter').measure(state), this.#setting.policy(state)]
    if (!isDue(state, size, policy)) return
    const { summarizer } = this.#setting
    if (summarizer.free || this.isRunning(session) || backingOff(state) || capReached(state, options.maxCalls)) return
    const now = this.#setting.situation(state)
    // Past the threshold, a pass does not wait for one draft after another.
    if (size >= policy.threshold ? lastDraft(now) : hasFreshDraft(now)) return
    // What arrives meanwhile will be part of the tail.
    const situation = { ...now, policy: leavingRoomFor(Math.max(0, policy.threshold - size), policy) }
    const plan = planPass(situation, false)
    if (plan.kind !== 'summarize' || plan.range.draft) return
    const beforeCall = (): void => {
      if (capReached(session.state, options.maxCalls)) throw capError(options.maxCalls)
    }
    const writing = this.#write({ session, situation, summarizer, beforeCall, signal: scope.signal }, plan.range)
    this.#running.set(
      session.id,
      writing.finally(() => this.#running.delete(session.id)),
    )
  }

  async #write(job: SummaryJob, range: Range): Promise<void> {
    const { session, situation, signal } = job
    try {
      const summary = await summarizeRange(job, range)
      checkpointOf(situation, range, summary, '')
      await logDraft(job, { ...summary, purpose: 'ahead', covers: originsOf(range.steps) })
    } catch (error) {
      if (signal?.aborted || hasCode(error, 'call-cap')) return
      await session
        .append(summaryFailed(messageOf(error)), { signal })
        .catch(() => this.#setting.scope.logger.warn({ session: session.id }, 'a failed draft could not be logged'))
    }
  }
}
