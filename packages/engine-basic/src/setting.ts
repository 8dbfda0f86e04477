import type { KeepRule } from '#core'
import { type CompactOptions, digest, type Header, type Scope, type SessionState, type Summarizer } from '#core'
import type { Overflow } from '#dialects'
import { effectReader } from '#effects'
import { extractiveSummarizer } from './extractive.js'
import { writeLedger } from './ledger-text.js'
import { modelSummarizer } from './model-summarizer.js'
import type { Options } from './options.js'
import { type Policy, policyFor } from './policy.js'
import type { Situation } from './situation.js'
import { userWords } from './user-words.js'
import { workingSet } from './working-set.js'

/** The engine's options and the other plugins, looked up at each use so that the order of installing is free. */
export class Setting {
  readonly #policies = new WeakMap<Header, Policy>()
  readonly #keepRules: readonly KeepRule[]

  constructor(
    readonly scope: Scope,
    readonly options: Options,
  ) {
    this.#keepRules = options.keep ?? [userWords(), workingSet()]
  }

  get fallback(): Summarizer {
    return extractiveSummarizer(effectReader(this.scope.all('toolRule')))
  }

  get summarizer(): Summarizer {
    const { scope, options } = this
    const llm = scope.optional('llm')
    return options.summarizer ?? (llm ? modelSummarizer(llm, scope.get('tokenMeter'), options) : this.fallback)
  }

  policy({ header }: SessionState): Policy {
    const limits = this.scope.get('tokenMeter').limits(header)
    const known = this.#policies.get(header)
    if (known?.window === limits.window && known.budget === limits.budget) return known
    const policy = policyFor(this.options, header, limits)
    this.#policies.set(header, policy)
    return policy
  }

  situation(state: SessionState, options: CompactOptions = {}, overflow?: Overflow): Situation {
    const { scope, summarizer } = this
    const meter = scope.get('tokenMeter')
    const read = effectReader(scope.all('toolRule'))
    return {
      state,
      options,
      overflow,
      meter,
      counter: meter.counter(state),
      policy: this.policy(state),
      pruners: scope.all('pruner'),
      keepRules: this.#keepRules,
      outcomeOf: (exchange) => read(exchange, state.header.cwd),
      writeLedger: this.options.writeLedger ?? writeLedger,
      recipe: digest([summarizer.name, summarizer.recipe?.(state.header), options.focus]).slice(0, 16),
    }
  }
}
