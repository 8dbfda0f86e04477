import type { Header, Limits } from '#core'
import type { Options, SIZES, Sizes } from './options.js'

/** The options, in the tokens of one model. */
export interface Policy extends Limits {
  /** A pass is due once the request is this large. */
  readonly threshold: number
  /** What a pass aims to get under. */
  readonly target: number
  /** What pruning alone must get under. It needs no summary, so by default it may leave more than the target. */
  readonly pruneTarget: number
  readonly retain: number
  readonly ledger: number
  readonly maxSummary: number
  readonly cache: Options['cache']
}

/** The default sizes, tuned by replay: docs/benchmarks.md has the method. */
const DEFAULTS = {
  /** Every step pays for the whole request, so the larger a window is, the smaller the share that is worth filling. */
  threshold: (window: number) => Math.min(0.82 * window, 0.5 * window + 28_000),
  /** A few steps. The working set makes better use of the room than a long tail does. */
  retain: (window: number) => Math.max(0.04 * window, Math.min(0.16 * window, 2500)),
  /** Of the `span` from the tail to the threshold. A summary's price is fixed, so each must free enough to be worth it. */
  kept: (span: number) => Math.max(0.25 * span, 0.72 * span - 19_000),
  ledger: (window: number) => Math.min(0.05 * window, Math.max(600, 0.008 * window), 2000),
  maxSummary: (window: number) => Math.min(0.1 * window, 8192),
}
/** Of the way from the target to the threshold. */
const PRUNE_SLACK = 0.3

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

  const threshold = clamp(given('threshold') ?? DEFAULTS.threshold(window), 1, budget)
  const retain = clamp(given('retain') ?? Math.min(DEFAULTS.retain(window), threshold / 2), 0, threshold)
  const target = clamp(given('target') ?? retain + DEFAULTS.kept(threshold - retain), 0, threshold)
  return {
    ...limits,
    threshold,
    retain,
    target,
    pruneTarget: given('target') === undefined ? target + PRUNE_SLACK * (threshold - target) : target,
    ledger: Math.floor(given('ledger') ?? DEFAULTS.ledger(window)),
    maxSummary: Math.ceil(given('maxSummary') ?? DEFAULTS.maxSummary(window)),
    cache: options.cache,
  }
}

/** The policy for planning a pass before which so many more tokens will arrive. */
export function leavingRoomFor(tokens: number, policy: Policy): Policy {
  const less = (size: number): number => Math.max(0, size - tokens)
  return { ...policy, retain: less(policy.retain), target: less(policy.target), pruneTarget: less(policy.pruneTarget) }
}

/** The length that a summary is asked for. The rest of its cap is room for reasoning, and for running over. */
export function summaryAim(maxTokens: number): number {
  return clamp(0.6 * maxTokens, 1, 2000)
}
