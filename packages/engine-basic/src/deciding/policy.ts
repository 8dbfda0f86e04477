import type { Header, Limits } from '#core'
import { DEFAULT_SIZES, SUMMARY } from '../shared/tuning.js'
import type { Options, SIZES, Sizes } from './options.js'

/** The options, in the tokens of one model. */
export interface Policy extends Limits {
  /** A pass is due once the request is this large. */
  readonly threshold: number
  /** What a pass aims to get under. */
  readonly target: number
  /** What pruning alone must get under. It needs no summary, so by default it may leave more than the target. */
  readonly pruneTarget: number
  /** The most that the tail of recent steps holds. */
  readonly retain: number
  readonly ledger: number
  /** Unless its size was given, the ledger takes more for receipts and facts, and what the keep rules leave. */
  readonly ledgerGrows: boolean
  readonly maxSummary: number
  readonly cache: Options['cache']
}

function clamp(value: number, least: number, most: number): number {
  return Math.floor(Math.min(most, Math.max(least, value)))
}

export function policyFor(options: Options, { model = '' }: Header, limits: Limits): Policy {
  const { window, budget } = limits
  const layers: Sizes[] = [(Object.hasOwn(options.models, model) && options.models[model]) || {}, options]
  const given = (size: (typeof SIZES)[number]): number | undefined =>
    layers
      .map(
        ({ [`${size}Tokens` as const]: tokens, [`${size}Ratio` as const]: ratio }) =>
          tokens ?? (ratio && ratio * window),
      )
      .find((value) => value !== undefined)

  const threshold = clamp(given('threshold') ?? DEFAULT_SIZES.threshold(window), 1, budget)
  const retain = clamp(given('retain') ?? DEFAULT_SIZES.retain(window, threshold), 0, threshold)
  const target = clamp(given('target') ?? retain + DEFAULT_SIZES.kept(threshold - retain), 0, threshold)
  return {
    ...limits,
    threshold,
    retain,
    target,
    pruneTarget: given('target') === undefined ? DEFAULT_SIZES.pruneTarget(target, threshold) : target,
    ledger: Math.floor(given('ledger') ?? DEFAULT_SIZES.ledger(window)),
    ledgerGrows: given('ledger') === undefined,
    maxSummary: Math.ceil(given('maxSummary') ?? DEFAULT_SIZES.maxSummary(window)),
    cache: options.cache,
  }
}

/** The policy for planning a pass ahead of time, when `tokens` more will arrive before it runs. */
export function leavingRoomFor(tokens: number, policy: Policy): Policy {
  const less = (size: number): number => Math.max(0, size - tokens)
  return { ...policy, retain: less(policy.retain), target: less(policy.target), pruneTarget: less(policy.pruneTarget) }
}

/** The length that a summary is asked to have, given its cap. */
export function summaryAim(maxTokens: number): number {
  return clamp(SUMMARY.aimShare * maxTokens, 1, SUMMARY.maxAimTokens)
}
