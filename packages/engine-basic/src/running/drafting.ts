import {
  type Abortable,
  abortable,
  type Counter,
  hasCode,
  messageOf,
  type Session,
  type SessionState,
  sessionKey,
  stepsOf,
  type WithLlm,
} from '#core'
import { consideredSteps, type PassInput } from '../deciding/pass-input.js'
import { planPass, type Range, stepsCovered, usableDrafts } from '../deciding/plan.js'
import { leavingRoomFor, type Policy } from '../deciding/policy.js'
import { originsOf, priced, tokensOf } from '../shared/steps.js'
import { DRAFT } from '../shared/tuning.js'
import { backingOff, capReached, summaryFailed } from '../summarizing/calls.js'
import { checkpointOf } from '../summarizing/checkpoint.js'
import { logDraft, type SummaryJob, summarizeRange } from '../summarizing/summarize-range.js'
import type { Dependencies } from './dependencies.js'

/** Whether a draft should begin at this size. Past the threshold it still should, for as long as the request fits. */
function isDue({ nodes }: SessionState, size: number, { threshold, budget }: Policy, counter: () => Counter): boolean {
  const ahead = threshold - size
  if (size > budget || ahead > DRAFT.lead.most * threshold) return false
  if (budget - size <= Math.min(DRAFT.burst.tokens, DRAFT.burst.share * budget)) return true
  // What a pass kept is no sign of how fast the request grows.
  const since = priced(
    stepsOf(nodes.slice(nodes.findLastIndex(({ message }) => message.source === 'checkpoint') + 1)),
    counter(),
  )
  const replies = since.filter(({ first }) => first.message.role === 'assistant').length
  return ahead <= Math.max(DRAFT.lead.least * threshold, (DRAFT.repliesAhead * tokensOf(since)) / replies)
}

/** Whether so little has come since the last draft that no new one is needed. It is cheaper to check than a plan. */
function hasFreshDraft(input: PassInput): boolean {
  const { state, policy } = input
  const draft = usableDrafts(input).at(-1)
  if (!draft) return false
  const steps = consideredSteps(input, state)
  const covered = stepsCovered(draft, steps)
  return covered > 0 && tokensOf(steps.slice(covered)) <= DRAFT.freshShare * policy.target
}

/** Writes summaries in the background, so that a pass finds its summary ready. A draft takes no lock. */
export class Drafting {
  readonly #deps: Dependencies
  readonly #running = new Map<string, Promise<void>>()

  constructor(deps: Dependencies) {
    this.#deps = deps
  }

  isRunning(session: Session): boolean {
    return this.#running.has(sessionKey(session))
  }

  async finished(session: Session, { signal }: Abortable): Promise<void> {
    await abortable(this.#running.get(sessionKey(session)), signal)
  }

  async allFinished(): Promise<void> {
    await Promise.all(this.#running.values())
  }

  /** Starts a draft if a pass is near, and would need one. */
  consider(session: Session, { llm }: WithLlm): void {
    const { options, scope } = this.#deps
    const { state } = session
    if (!options.draftAhead || state.bracket || state.undoneAt >= 0) return
    const [size, policy] = [scope.get('tokenMeter').measure(state), this.#deps.policy(state)]
    if (!isDue(state, size, policy, () => scope.get('tokenMeter').counter(state))) return
    const summarizer = this.#deps.summarizer({ llm })
    if (summarizer.free || this.isRunning(session) || backingOff(state) || capReached(state, options.maxCalls)) return
    const now = this.#deps.passInput(state, { trigger: 'pressure' }, { llm })
    // Past the threshold any draft will do: a pass waits while one is written, so new ones would put it off again and again.
    if (size >= policy.threshold ? usableDrafts(now).length > 0 : hasFreshDraft(now)) return
    // What arrives before the threshold is reached will be part of the tail.
    const input = { ...now, policy: leavingRoomFor(Math.max(0, policy.threshold - size), policy) }
    const plan = planPass(input)
    if (plan.kind !== 'summarize' || plan.range.draft) return
    const job = { session, input, summarizer, maxCalls: options.maxCalls, signal: scope.signal }
    const writing = this.#write(job, plan.range).finally(() => this.#running.delete(sessionKey(session)))
    this.#running.set(sessionKey(session), writing)
  }

  async #write(job: SummaryJob, range: Range): Promise<void> {
    const { session, input, signal } = job
    try {
      const summary = await summarizeRange(job, range)
      // Throws if the summary is too long to be of use.
      checkpointOf(input, range, summary, '')
      await logDraft(job, { ...summary, purpose: 'ahead', covers: originsOf(range.steps) })
    } catch (error) {
      if (signal?.aborted || hasCode(error, 'call-cap')) return
      await session
        .append(summaryFailed(messageOf(error)), { signal })
        .catch(() => this.#deps.scope.logger.warn({ session: session.id }, 'a failed draft could not be logged'))
    }
  }
}
