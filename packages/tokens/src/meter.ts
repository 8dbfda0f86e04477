import { LRUCache } from 'lru-cache'
import { z } from 'zod'
import type { Abortable, Counter, Header, Limits, Message, Node, Scope, SessionState, TokenMeter } from '#core'
import {
  asLateResult,
  bytesOf,
  definePlugin,
  memoize,
  NO_PAUSES,
  paceFor,
  projected,
  runningFold,
  settled,
  toolCalls,
} from '#core'
import { lastAnchor, reasoningTokens, replyTokens } from './anchor.js'
import { type Calibration, calibrated, calibrationProjection, isCredible, isSameModel, NO_FIT } from './calibration.js'
import { FamilyCounter } from './counter.js'
import { withLoadedTools } from './deferred-tools.js'
import type { Family } from './families.js'
import { hostCounter, hostCounterSchema } from './host-counter.js'
import { limitsOf, type Model, overridesSchema, resolveModel, windowOf } from './models.js'
import { SLICE } from './slices.js'

const optionsSchema = z.strictObject({
  /** Adds models to the table, or corrects it. */
  models: overridesSchema.default({}),
  /** The host's own counter. Its counts are never scaled, and reported usage does not replace them. */
  counter: hostCounterSchema.optional(),
})

/** A text is counted exactly up to at least this many tokens, whatever the window. */
const LEAST_ENOUGH = 2 ** 18

/** A size that is surely too large for the window. It is a power of two, so that sessions with like windows share counts. */
function enoughFor(window: number): number {
  return Math.max(LEAST_ENOUGH, 2 ** Math.ceil(Math.log2(1.5 * window)))
}

function isLong({ blocks }: Message): boolean {
  return blocks.some((block) => block.type !== 'media' && bytesOf(block) > SLICE)
}

/** Counts each request in the tokens of its own model. */
class Meter implements TokenMeter {
  readonly projection = calibrationProjection((header) => this.#window(header))
  readonly #options: z.output<typeof optionsSchema>
  readonly #models = new LRUCache<string, Model>({ max: 256 })
  readonly #counters = new Map<Family, Map<number, Counter>>()
  readonly #counted = new WeakMap<Message, Counter>()
  readonly #sizes = new WeakMap<Counter, RunningSizes>()
  readonly #warned = new WeakSet<Model>()
  readonly #logger: Scope['logger']

  constructor(options: z.output<typeof optionsSchema>, logger: Scope['logger']) {
    this.#options = options
    this.#logger = logger
  }

  limits(header: Header, quietly = false): Limits {
    const model = this.#model(header)
    const limits = limitsOf(header, model)
    if (limits.warning && !quietly && !this.#warned.has(model)) {
      this.#warned.add(model)
      this.#logger.warn({ model: header.model, window: limits.window }, limits.warning)
    }
    return limits
  }

  counter(state: SessionState): Counter {
    return calibrated(this.#plainCounter(state.header), this.#calibration(state)?.fit ?? NO_FIT)
  }

  /** Memoized, since a step measures the same state several times. */
  readonly measure = memoize((state: SessionState) => this.#measure(settled(state)))

  #measure(state: SessionState): number {
    const { fixed, sizes } = this.#sizesOf(state)
    const total = sizes.at(-1) ?? 0
    const calibration = this.#calibration(state)
    if (!calibration) return fixed + total
    const { fit, since } = calibration
    const counter = this.counter(state)
    const tokensFrom = (position: number): number => fit.scale * (total - (sizes[position] ?? 0))
    const tokensBefore = (position: number): number => counter.header(state.header) + fit.scale * (sizes[position] ?? 0)
    const anchor = lastAnchor(state, since, tokensBefore)
    if (anchor) {
      const { position, reply, usage } = anchor
      const sample = { estimate: fixed + (sizes[position] ?? 0), input: usage.input }
      if (isCredible(sample, this.#window(state.header), reasoningTokens(state))) {
        return Math.ceil(usage.input + replyTokens(reply, usage, counter) + tokensFrom(position + 1))
      }
    }
    return Math.ceil(counter.header(state.header) + tokensFrom(0))
  }

  estimate(state: SessionState): number {
    const { fixed, sizes } = this.#sizesOf(settled(state))
    return fixed + (sizes.at(-1) ?? 0)
  }

  async countAhead({ header, nodes }: SessionState, { signal }: Abortable = {}): Promise<void> {
    const counter = this.#plainCounter(header)
    const isCounted = ({ message }: Node): boolean => this.#counted.get(message) === counter
    const fresh = nodes.slice(nodes.findLastIndex(isCounted) + 1)
    const pace = paceFor(fresh, signal)
    for (const { message } of fresh) {
      if (pace !== NO_PAUSES && counter instanceof FamilyCounter && isLong(message))
        await counter.countInSlices(message, pace)
      else counter.message(message)
      this.#counted.set(message, counter)
      const pause = pace()
      if (pause) await pause
    }
  }

  #sizesOf({ header, nodes }: SessionState): { fixed: number; sizes: readonly number[] } {
    const counter = this.#plainCounter(header)
    const sizesOf = this.#sizes.get(counter) ?? runningSizes(counter)
    this.#sizes.set(counter, sizesOf)
    return { fixed: counter.header(header), sizes: withLoadedTools(sizesOf(nodes).sizes, header, nodes, counter) }
  }

  /** Undefined where reported usage does not apply: under a host's counter, or if the header names another model. */
  #calibration(state: SessionState): Calibration | undefined {
    const calibration = projected(state, this.projection)
    return !this.#options.counter && isSameModel(calibration.header, state.header) ? calibration : undefined
  }

  #window(header: Header): number {
    return windowOf(header, this.#model(header))
  }

  #model(header: Header): Model {
    // An alias in a request that was read from Anthropic's format is most likely Anthropic's.
    const { model: name, provider = name && (header.native?.format ?? header.format) } = header
    const key = `${provider}/${name}`
    const known = this.#models.get(key)
    if (known) return known
    const model = resolveModel({ model: name, provider }, this.#options.models)
    this.#models.set(key, model)
    return model
  }

  #plainCounter(header: Header): Counter {
    const model = this.#model(header)
    const { family } = model
    const host = this.#options.counter
    const enough = enoughFor(windowOf(header, model))
    const counters = this.#counters.get(family) ?? new Map<number, Counter>()
    const known = counters.get(host ? 0 : enough)
    if (known) return known
    const counter = host ? hostCounter(host, family) : new FamilyCounter(family, undefined, enough)
    this.#counters.set(family, counters.set(host ? 0 : enough, counter))
    return counter
  }
}

/** The size of a settled surface's messages before each node, and then of them all. */
type RunningSizes = (nodes: readonly Node[]) => { readonly sizes: readonly number[] }

function runningSizes(counter: Counter): RunningSizes {
  return runningFold(
    () => ({ sizes: [0], waiting: 0 }),
    (run, { message }: Node) => {
      // In a settled state each call has its result straight after it, so any further result is a late one.
      const isLate = message.role === 'tool' && run.waiting <= 0
      run.waiting = message.role === 'tool' ? run.waiting - 1 : toolCalls(message).length
      run.sizes.push((run.sizes.at(-1) ?? 0) + counter.message(isLate ? asLateResult(message) : message))
    },
  )
}

/** Provides `ctx.tokenMeter`. */
export const TiktokenMeter = definePlugin({
  name: 'TiktokenMeter',
  provides: ['tokenMeter'],
  options: optionsSchema,
  start(scope, options) {
    const meter = new Meter(options, scope.logger)
    scope.add('projection', meter.projection)
    scope.provide('tokenMeter', meter)
  },
})
