import {
  type CompactOptions,
  type Counter,
  digest,
  type Header,
  type Scope,
  type SessionState,
  type Summarizer,
  type WithLlm,
} from '#core'
import { declaredRules, effectReader, outcomesIn } from '#effects'
import { withOutputCounted } from '../deciding/learned-limits.js'
import type { Options } from '../deciding/options.js'
import type { PassInput, PassReason } from '../deciding/pass-input.js'
import { type Policy, policyFor } from '../deciding/policy.js'
import { defaultKeepRules } from '../keeping/default-rules.js'
import { inServingOrder } from '../keeping/serve-rules.js'
import { writeLedger } from '../ledger/ledger-text.js'
import { extractiveSummarizer } from '../summarizing/extractive.js'
import { modelSummarizer } from '../summarizing/model-summarizer.js'

/** A pass prices the same lines of its ledger and its excerpts several times. */
function remembering(counter: Counter): Counter {
  const sizes = new Map<string, number>()
  return {
    encoding: counter.encoding,
    header: (header) => counter.header(header),
    message: (message) => counter.message(message),
    text(text) {
      const size = sizes.get(text) ?? counter.text(text)
      sizes.set(text, size)
      return size
    },
  }
}

/** The engine's options and the other plugins, looked up at each use so that the order of installing is free. */
export class Dependencies {
  readonly #policies = new WeakMap<Header, Policy>()

  constructor(
    readonly scope: Scope,
    readonly options: Options,
  ) {}

  get fallback(): Summarizer {
    return extractiveSummarizer(effectReader(this.scope.all('toolRule')))
  }

  summarizer({ llm = this.scope.optional('llm') }: WithLlm = {}, fallback?: Summarizer): Summarizer {
    const { scope, options } = this
    return (
      options.summarizer ?? (llm ? modelSummarizer(llm, scope.get('tokenMeter'), options) : (fallback ?? this.fallback))
    )
  }

  policy(state: SessionState): Policy {
    const { header } = state
    const limits = withOutputCounted(state, this.scope.get('tokenMeter').limits(header))
    const known = this.#policies.get(header)
    if (known?.window === limits.window && known.budget === limits.budget) return known
    const policy = policyFor(this.options, header, limits)
    this.#policies.set(header, policy)
    return policy
  }

  passInput(state: SessionState, reason: PassReason, options: CompactOptions = {}): PassInput {
    const { scope } = this
    const summarizer = this.summarizer(options)
    const meter = scope.get('tokenMeter')
    return {
      state,
      options,
      reason,
      meter,
      counter: remembering(meter.counter(state)),
      policy: this.policy(state),
      pruners: scope.all('pruner'),
      keepRules: inServingOrder(this.options.keep ?? defaultKeepRules(), scope.all('keepRule')),
      outcomeOf: outcomesIn(state, effectReader([...scope.all('toolRule'), ...declaredRules(state)])),
      writeLedger: this.options.writeLedger ?? writeLedger,
      recipe: digest([summarizer.name, summarizer.recipe?.(state.header), options.focus]).slice(0, 16),
    }
  }
}
