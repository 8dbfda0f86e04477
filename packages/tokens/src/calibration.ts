import { type Counter, type Header, isEvent, type Projection } from '#core'
import { mayBeSummed } from './anchor.js'

/** Our own count is trusted as much as the usage of this many tokens, or of this share of a small window. */
const PRIOR = { tokens: 1000, share: 1 / 32 }
/** One request cannot tell a tokenizer's scale from a fixed overhead, so it weighs less than the growth between two. */
const WHOLE_REQUEST_WEIGHT = 0.1
const MAX_RATIOS = 32
/** No tokenizer is off by more than this, not even one that makes a token of each byte. */
const MAX_SCALE = 5
/** The largest fixed overhead that is believed, as a share of the window. With more, no compaction could make room. */
const MAX_OVERHEAD = 1 / 2
/** Usage under this share of our count is taken for silent truncation. */
const TRUNCATED = 0.7

/** A request's size by our own count, and by the provider's. */
export interface Sample {
  readonly estimate: number
  readonly input: number
}

/** The provider's tokens for each of ours, and the number of tokens that showed it. */
type Ratio = readonly [ratio: number, weight: number]

/** A straight line from our count to the provider's, through the last credible sample. */
export interface Fit extends Sample {
  readonly scale: number
  /** The newest ratios. `scale` is their median, since one prompt that a gateway adds would skew a mean. */
  readonly ratios: readonly Ratio[]
}

export const NO_FIT: Fit = { estimate: 0, input: 0, scale: 1, ratios: [] }

/** The tokens in each request that we cannot see, such as a prompt that the provider adds. */
function overheadOf({ input, scale, estimate }: Fit): number {
  return Math.max(0, input - scale * estimate)
}

function weightedMedian(ratios: readonly Ratio[]): number {
  let half = ratios.reduce((sum, [, weight]) => sum + weight, 0) / 2
  for (const [ratio, weight] of ratios.toSorted(([a], [b]) => a - b)) {
    half -= weight
    if (half <= 0) return ratio
  }
  return 1
}

/**
 * False for the usage of a truncated prompt, and for the round numbers of mocks and proxies. `uncounted` is the
 * most tokens that the provider may rightly have left out.
 */
export function isCredible({ estimate, input }: Sample, window: number, uncounted = 0): boolean {
  return input + uncounted >= TRUNCATED * estimate && input <= MAX_SCALE * estimate + MAX_OVERHEAD * window
}

/** The ratio of the growth since the last sample. There is none after a compaction, or if the provider dropped text. */
function ratiosOf(last: Sample, { estimate, input }: Sample): Ratio[] {
  const added = estimate - last.estimate
  const ratio = (input - last.input) / added
  const weight = last.estimate === 0 ? added * WHOLE_REQUEST_WEIGHT : added
  return added > 0 && ratio >= TRUNCATED && ratio <= MAX_SCALE ? [[ratio, weight]] : []
}

function refit(fit: Fit, sample: Sample, window: number): Fit {
  if (!isCredible(sample, window)) return fit
  const ratios = [...fit.ratios, ...ratiosOf(fit, sample)].slice(-MAX_RATIOS)
  const median = weightedMedian([[1, Math.min(PRIOR.tokens, PRIOR.share * window)], ...ratios])
  return { ...sample, scale: Math.max(median, (sample.input - MAX_OVERHEAD * window) / sample.estimate), ratios }
}

export function calibrated(counter: Counter, fit: Fit): Counter {
  if (fit.estimate === 0) return counter
  return {
    encoding: counter.encoding,
    text: (text) => Math.ceil(fit.scale * counter.text(text)),
    message: (message) => Math.round(fit.scale * counter.message(message)),
    header: (header) => Math.round(fit.scale * counter.header(header) + overheadOf(fit)),
  }
}

/** What usage has shown about one model. */
export interface Calibration {
  /** The part of the header that says which model it is, and how large a request it takes. */
  readonly header: Pick<Header, 'model' | 'provider' | 'window' | 'learnedWindow'>
  /** The seq at which the session took up that model. A reply to an earlier request was another model's. */
  readonly since: number
  readonly fit: Fit
}

export function isSameModel(a: Header, b: Header): boolean {
  return a.model === b.model && a.provider === b.provider
}

/** Fits our count to the provider's from the `estimate` and `usage` logged with each reply, so it tokenizes nothing. */
export function calibrationProjection(windowOf: (header: Header) => number): Projection<Calibration> {
  return {
    name: 'tokens/calibration',
    version: 2,
    initial: { header: {}, since: -1, fit: NO_FIT },
    apply(value, event) {
      if (isEvent(event, 'request/header')) {
        const { model, provider, window, learnedWindow } = event.data
        // Drops undefined fields, so that the state equals one that is read back from a snapshot.
        const header: Header = JSON.parse(JSON.stringify({ model, provider, window, learnedWindow }))
        if (!isSameModel(value.header, header)) return { header, since: event.seq, fit: NO_FIT }
        // A smaller window leaves less room for overhead.
        const { fit } = value
        return { ...value, header, fit: isCredible(fit, windowOf(header)) ? refit(fit, fit, windowOf(header)) : NO_FIT }
      }
      if (!isEvent(event, 'assistant/message') || event.surfaceOp !== 'append') return value
      const { usage, estimate, basis } = event.data
      if (!usage || !estimate || basis === undefined || basis < value.since || mayBeSummed(event.data)) return value
      return { ...value, fit: refit(value.fit, { estimate, input: usage.input }, windowOf(value.header)) }
    },
  }
}
