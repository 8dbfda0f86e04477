import { type Header, isEvent, type Limits, type NewEvent, type Projection, projected, type SessionState } from '#core'
import { knownLimits, type Measure, type RequestLimits } from '#dialects'
import { REFUSALS } from '../shared/tuning.js'

/** What one refusal showed. A smaller window is not here: that is the header's `learnedWindow`. */
export interface Lesson {
  /** Limits that the provider stated. */
  readonly limits?: RequestLimits | undefined
  /** Limits that we put somewhat under what it refused. */
  readonly guesses?: RequestLimits | undefined
  /** The cap on the reply, which the provider counted against its window. */
  readonly outputTokens?: number | undefined
  /** Set if we only suspected an overflow. */
  readonly suspected?: true | undefined
}

interface Learned extends Lesson {
  /** The part of the header for which the lessons hold. */
  readonly header: Pick<Header, 'model' | 'provider' | 'window' | 'learnedWindow'>
  /** When the last one was learned. */
  readonly time: number
  /** Whether the request that is being tried has been refused already. */
  readonly refused: boolean
}

const REFUSED = 'engine-basic/refused'

export function refused(lesson: Lesson): NewEvent {
  return { type: REFUSED, data: JSON.parse(JSON.stringify(lesson)) }
}

function strictest(a: RequestLimits = {}, b: RequestLimits = {}): RequestLimits {
  const lower = (Object.keys(b) as Measure[]).filter((measure) => (b[measure] ?? Infinity) < (a[measure] ?? Infinity))
  return { ...a, ...Object.fromEntries(lower.map((measure) => [measure, b[measure]])) }
}

const NOTHING: Learned = { header: {}, time: 0, refused: false }

function asOf(time: number, learned: Learned): Learned {
  return time - learned.time > REFUSALS.rememberedMs ? { ...NOTHING, header: learned.header } : learned
}

/** Folded from the log, so that no other worker, and no restart, has to be refused to learn the same. */
export const learnedLimits: Projection<Learned> = {
  name: 'engine-basic/limits',
  version: 1,
  initial: NOTHING,
  apply(learned, event) {
    if (event.type === REFUSED) {
      const lesson: Lesson = Object(event.data)
      const before = asOf(event.time, learned)
      const [limits, guesses] = [strictest(before.limits, lesson.limits), strictest(before.guesses, lesson.guesses)]
      return { ...before, ...lesson, limits, guesses, time: event.time, refused: true }
    }
    if (isEvent(event, 'request/header')) {
      const { model, provider, window, learnedWindow } = event.data
      const before = learned.header
      const isLifted = window !== before.window || (before.learnedWindow !== undefined && !learnedWindow)
      const holds = model === before.model && provider === before.provider && !isLifted
      // Drops undefined fields, so that the state equals one that is read back from a snapshot.
      const header = JSON.parse(JSON.stringify({ model, provider, window, learnedWindow }))
      return { ...(holds ? learned : NOTHING), header }
    }
    if (!learned.refused || !('surfaceOp' in event) || event.surfaceOp !== 'append' || event.data.source === 'engine')
      return learned
    const { suspected: _, ...lasting } = learned
    return { ...lasting, refused: false }
  },
}

export function lessonsOf(state: SessionState): Learned {
  return asOf(Date.now(), projected(state, learnedLimits))
}

/** Limits to keep a request to. A guess is not worth a picture that the model has not seen, so it may spare those. */
export interface Bounds {
  readonly limits: RequestLimits
  readonly sparesUnseen?: boolean
}

/** What is sure for the session's model or was stated by its provider, and then what we have guessed. */
export function boundsOf(state: SessionState): Bounds[] {
  const { limits, guesses = {} } = lessonsOf(state)
  return [{ limits: strictest(knownLimits(state.header), limits) }, { limits: guesses, sparesUnseen: true }]
}

/** The meter's limits, with room for the whole cap on the reply if the provider has insisted on that. */
export function withOutputCounted(state: SessionState, { window, budget }: Limits): Limits {
  const { outputTokens } = lessonsOf(state)
  const cap = outputTokens && (state.header.maxOutputTokens ?? outputTokens)
  return { window, budget: cap && cap < window ? Math.min(budget, window - cap) : budget }
}
