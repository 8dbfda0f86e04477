import { type Attributes, createNoopMeter, type MeterProvider, metrics } from '@opentelemetry/api'
import { memoize } from '../base/memoize.js'

export const SCOPE = 'foldback'

/** The boundaries that the GenAI conventions advise, and finer ones for what takes no model. */
const SECONDS = Array.from({ length: 14 }, (_, power) => 0.01 * 2 ** power)
const FINE_SECONDS = [0.0005, 0.001, 0.0025, 0.005, ...SECONDS]

const HISTOGRAMS = {
  'gen_ai.client.inference.duration': SECONDS,
  'gen_ai.execute_tool.duration': SECONDS,
  'foldback.step.duration': SECONDS,
  'foldback.prepare.duration': FINE_SECONDS,
  'foldback.pass.duration': FINE_SECONDS,
  'foldback.summary.duration': SECONDS,
  'foldback.wait.duration': FINE_SECONDS,
  'foldback.retrieval.duration': FINE_SECONDS,
  'foldback.log.duration': FINE_SECONDS,
}

export type Duration = keyof typeof HISTOGRAMS

const instrumentsOf = memoize((provider: MeterProvider) => {
  const meter = provider.getMeter(SCOPE)
  if (meter === createNoopMeter()) return null
  const histograms = Object.entries(HISTOGRAMS).map(
    ([name, explicitBucketBoundaries]) =>
      [name, meter.createHistogram(name, { unit: 's', advice: { explicitBucketBoundaries } })] as const,
  )
  return { meter, histograms: new Map(histograms) }
})

/** Looked up at each use: unlike a tracer, a meter that was taken before the SDK started would stay silent for good. */
function instruments(): ReturnType<typeof instrumentsOf> {
  return instrumentsOf(metrics.getMeterProvider())
}

export function isMeasuring(): boolean {
  return instruments() !== null
}

export function recordDuration(name: Duration, ms: number, dimensions: Attributes): void {
  instruments()
    ?.histograms.get(name)
    ?.record(ms / 1000, dimensions)
}

/** The SDK gives the same counter for the same name. */
export function countTokens(name: string, tokens: number | undefined, dimensions: Attributes): void {
  if (tokens && tokens > 0) instruments()?.meter.createCounter(name, { unit: '{token}' }).add(tokens, dimensions)
}
