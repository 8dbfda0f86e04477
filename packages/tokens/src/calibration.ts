import { type Counter, type Header, isEvent, type Projection } from '#core'

/** Our own count is trusted as much as the usage of this many tokens. */
const PRIOR_WEIGHT = 1000
/** One request cannot tell a scale from an overhead. At this size it is thought as likely to be either. */
const EVEN_ODDS = 5000
/** The most that one request alone may move the scale. */
const FIRST_STEP = 0.5
/** No tokenizer is off by more than this, not even one that makes a token of each byte. */
const MAX_SCALE = 5
/** Usage, or its growth, under this share of what we expect is taken for silent truncation. */
const TRUNCATED = 0.7

/** A request's size by our own count, and by the provider's. */
export interface Sample {
  readonly estimate: number
  readonly input: number
}

/** A straight line from our count to the provider's, through the last sample that it believed. */
export interface Fit extends Sample {
  readonly scale: number
  /** The tokens behind `scale`. */
  readonly weight: number
}

export const NO_FIT: Fit = { estimate: 0, input: 0, scale: 1, weight: 0 }

/** What each request costs that we cannot see, such as a prompt that a gateway adds. */
function overheadOf({ input, scale, estimate }: Fit): number {
  return input - scale * estimate
}

/**
 * False for the usage of a truncated prompt, and for the zeros and round numbers of mocks and proxies. `excused` is what
 * the provider may rightly have left out.
 */
export function isCredible(fit: Fit, { estimate, input }: Sample, window: number, excused = 0): boolean {
  const added = estimate - fit.estimate
  const keptUp = added < 0 || input + excused - fit.input >= TRUNCATED * fit.scale * added
  const isPossible = input > 0 && input <= MAX_SCALE * estimate + window / 2
  return isPossible && keptUp && input + excused >= TRUNCATED * fit.scale * estimate
}

export function refit(fit: Fit, sample: Sample, window: number): Fit {
  if (!isCredible(fit, sample, window)) return fit
  if (fit.weight === 0) {
    const share = 1 / (1 + (EVEN_ODDS / sample.estimate) ** 2)
    const scale = 1 + share * Math.min(FIRST_STEP, sample.input / sample.estimate - 1)
    return { ...sample, scale, weight: PRIOR_WEIGHT }
  }
  const [added, reported] = [sample.estimate - fit.estimate, sample.input - fit.input]
  // After a compaction the scale is the prior for what follows, which may be text of another kind.
  if (added < 0) return { ...sample, scale: fit.scale, weight: PRIOR_WEIGHT }
  const weight = fit.weight + added
  return { ...sample, scale: Math.min(MAX_SCALE, fit.scale + (reported - fit.scale * added) / weight), weight }
}

export function calibrated(counter: Counter, fit: Fit): Counter {
  if (fit.weight === 0) return counter
  return {
    encoding: counter.encoding,
    text: (text) => Math.ceil(fit.scale * counter.text(text)),
    message: (message) => Math.round(fit.scale * counter.message(message)),
    header: (header) => Math.max(0, Math.round(fit.scale * counter.header(header) + overheadOf(fit))),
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

/** It reads only the two figures that a reply records, so it tokenizes nothing. */
export function calibrationProjection(windowOf: (header: Header) => number): Projection<Calibration> {
  return {
    name: 'tokens/calibration',
    version: 1,
    initial: { header: {}, since: -1, fit: NO_FIT },
    apply(value, event) {
      if (isEvent(event, 'request/header')) {
        const { model, provider, window, learnedWindow } = event.data
        const header = { model, provider, window, learnedWindow }
        return isSameModel(value.header, header) ? { ...value, header } : { header, since: event.seq, fit: NO_FIT }
      }
      if (!isEvent(event, 'assistant/message') || event.surfaceOp !== 'append') return value
      const { usage, estimate, basis } = event.data
      if (!usage || !estimate || basis === undefined || basis < value.since) return value
      return { ...value, fit: refit(value.fit, { estimate, input: usage.input }, windowOf(value.header)) }
    },
  }
}
