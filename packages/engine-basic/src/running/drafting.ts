import {
  atOnce,
  byDeadline,
  type Counter,
  errorType,
  hasCode,
  messageOf,
  type Patience,
  type Session,
  type SessionState,
  sessionKey,
  stepsOf,
  type WithLlm,
} from '#core'
import { stepsCovered, usableDrafts } from '../deciding/drafts.js'
import { consideredSteps, type PassInput } from '../deciding/pass-input.js'
import { planPass } from '../deciding/plan.js'
import { leavingRoomFor, type Policy } from '../deciding/policy.js'
import type { Range } from '../deciding/range.js'
import { originsOf, priced, tokensOf } from '../shared/steps.js'
import { CALLS, DRAFT } from '../shared/tuning.js'
import { backingOff, capReached, draftDropped, summaryFailed, willLast } from '../summarizing/calls.js'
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
  const growth = tokensOf(since) / replies
  // All that comes after a draft has to stay, so it begins late if there is room above the threshold to finish it in.
  const lead = Math.max(DRAFT.lead.least * threshold, DRAFT.repliesAhead.threshold * growth)
  return ahead <= lead || budget - size <= DRAFT.repliesAhead.budget * growth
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

type Outcome = 'written' | 'failed'

interface Running {
  readonly outcome: Promise<Outcome>
  readonly stop: AbortController
}

/** Writes summaries in the background, so that a pass finds its summary ready. A draft takes no lock. */
export class Drafting {
  readonly #deps: Dependencies
  readonly #running = new Map<string, Running>()
  /** How many steps this engine has seen, and the last. A step's hooks may run more than once. */
  #steps = { count: 0, last: '' }

  constructor(deps: Dependencies) {
    this.#deps = deps
  }

  isRunning(session: Session): boolean {
    return this.#running.has(sessionKey(session))
  }

  /** Waits for the session's draft, if it has one. At the deadline that is stopped, since a pass will outdate it. */
  async finished(session: Session, patience: Patience): Promise<Outcome | undefined> {
    const draft = this.#running.get(sessionKey(session))
    if (!draft) return undefined
    return session.observer.waitFor('draft', () =>
      byDeadline(patience, () => draft.outcome).catch((error) => {
        patience.signal?.throwIfAborted()
        draft.stop.abort(error)
        return draft.outcome
      }),
    )
  }

  async allFinished(): Promise<void> {
    await Promise.all([...this.#running.values()].map(({ outcome }) => outcome))
  }

  /** Starts a draft if a pass is near, and would need one. */
  consider(session: Session, { llm }: WithLlm): void {
    const { options, scope } = this.#deps
    const { state } = session
    const step = `${state.answeredAt} ${sessionKey(session)}`
    if (step !== this.#steps.last) this.#steps = { count: this.#steps.count + 1, last: step }
    if (!options.draftAhead || state.bracket || state.undoneAt >= 0 || !willLast(state, this.#steps.count)) return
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
    const stop = new AbortController()
    const signal = AbortSignal.any([scope.signal, stop.signal])
    const job = { session, input, purpose: 'draft', summarizer, maxCalls: options.maxCalls, signal } as const
    const outcome = session.observer
      .trace({ name: 'foldback.draft', trace: 'apart' }, () => this.#write(job, plan.range))
      .catch((error) => this.#failed(session, error))
      .finally(() => this.#running.delete(sessionKey(session)))
    this.#running.set(sessionKey(session), { outcome, stop })
  }

  async #write(job: SummaryJob, range: Range): Promise<Outcome> {
    const summary = await summarizeRange(job, range)
    // Throws if the summary is too long to be of use.
    atOnce(checkpointOf(job.input, range, summary, ''))
    await logDraft(job, { ...summary, purpose: 'ahead', covers: originsOf(range.steps) })
    job.session.observer.logger.debug({ steps: range.steps.length }, 'draft written')
    return 'written'
  }

  async #failed(session: Session, error: unknown): Promise<Outcome> {
    if (hasCode(error, 'call-cap', 'history-changed')) return 'failed'
    const { logger } = session.observer
    const isDropped = this.#deps.scope.signal.aborted
    logger[isDropped ? 'info' : 'warn']({ error: errorType(error) }, isDropped ? 'draft dropped' : 'draft failed')
    const event = isDropped ? draftDropped(this.#steps.count) : summaryFailed(messageOf(error))
    await session
      .append(event, { signal: AbortSignal.timeout(CALLS.resultWriteMs) })
      .catch(() => logger.warn('a failed draft could not be logged'))
    return 'failed'
  }
}
