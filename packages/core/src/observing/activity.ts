import {
  type Attributes,
  type Context,
  context,
  INVALID_SPAN_CONTEXT,
  isSpanContextValid,
  type Span,
  type SpanKind,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api'
import { kindOf } from '../model/errors.js'
import { type Duration, isMeasuring, recordDuration, SCOPE } from './instruments.js'

export interface Operation {
  readonly name: string
  readonly kind?: SpanKind
  readonly duration?: Duration
  /** Attributes with few values, for both the span and the metric. */
  readonly dimensions?: Attributes
  /** For the span alone. */
  readonly attributes?: Attributes
  /**
   * `apart` outlives its cause, so it has a trace of its own, linked to that. `within` has a span only inside another,
   * so that polling does not fill a backend with traces.
   */
  readonly trace?: 'apart' | 'within'
}

const NO_SPAN = trace.wrapSpanContext(INVALID_SPAN_CONTEXT)

/** An error's class: its HTTP status, code or name. Its message may quote the conversation, and is never recorded. */
export function errorType(error: unknown): string {
  const { status, statusCode } = Object(error)
  return Number.isInteger(status ?? statusCode) ? String(status ?? statusCode) : kindOf(error)
}

function startSpan({ name, kind, dimensions, attributes, trace: where }: Operation, parent: Context): Span {
  const cause = trace.getSpanContext(parent)
  if (where === 'within' && !cause) return NO_SPAN
  const apart = where === 'apart' && { root: true, links: cause ? [{ context: cause }] : [] }
  return trace
    .getTracer(SCOPE)
    .startSpan(name, { kind, attributes: { ...dimensions, ...attributes }, ...apart }, parent)
}

/** One operation under way, as a span and a duration. With no SDK registered it does nothing. */
export class Activity {
  readonly #span: Span
  readonly #context: Context | undefined
  readonly #duration: Duration | undefined
  readonly #startedAt = performance.now()
  #dimensions: Attributes | undefined
  #ended = false

  constructor(operation: Operation) {
    const parent = context.active()
    this.#span = startSpan(operation, parent)
    this.#context = isSpanContextValid(this.#span.spanContext()) ? trace.setSpan(parent, this.#span) : undefined
    this.#duration = isMeasuring() ? operation.duration : undefined
    this.#dimensions = operation.dimensions
  }

  get isIdle(): boolean {
    return !this.#context && !this.#duration
  }

  get dimensions(): Attributes {
    return this.#dimensions ?? {}
  }

  get elapsedMs(): number {
    return performance.now() - this.#startedAt
  }

  /** Makes this the parent of what `work` starts. */
  run<T>(work: () => T): T {
    return this.#context ? context.with(this.#context, work) : work()
  }

  /** `attributes` is called only if the span is being recorded. */
  describe(attributes: () => Attributes): void {
    if (!this.#ended && this.#span.isRecording()) this.#span.setAttributes(attributes())
  }

  classify(dimensions: Attributes): void {
    if (this.#ended || this.isIdle) return
    this.#dimensions = { ...this.#dimensions, ...dimensions }
    this.#span.setAttributes(dimensions)
  }

  /** Marks it as failed, by the error's type. */
  fail(type: string): void {
    this.classify({ 'error.type': type })
    if (!this.#ended) this.#span.setStatus({ code: SpanStatusCode.ERROR })
  }

  /** Only the first call counts. */
  end(failure?: { readonly error: unknown }): void {
    if (this.#ended) return
    if (failure) this.fail(errorType(failure.error))
    this.#ended = true
    this.#span.end()
    if (this.#duration) recordDuration(this.#duration, this.elapsedMs, this.dimensions)
  }
}

/** Runs `work` as an operation, which ends when that settles. */
export function traced<T>(operation: Operation, work: (activity: Activity) => Promise<T>): Promise<T> {
  const activity = new Activity(operation)
  return activity.isIdle ? work(activity) : toItsEnd(activity, work)
}

async function toItsEnd<T>(activity: Activity, work: (activity: Activity) => Promise<T>): Promise<T> {
  try {
    return await activity.run(() => work(activity))
  } catch (error) {
    activity.end({ error })
    throw error
  } finally {
    activity.end()
  }
}
