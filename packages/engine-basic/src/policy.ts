import type { Header, Limits } from '#core'
import type { Options, SIZES, Sizes } from './options.js'

/** The options, in the tokens of one model. */
export interface Policy extends Limits {
  /** A pass is due once the request is this large. */
  readonly threshold: number
  /** What a pass aims to get under. */
  readonly target: number
  readonly retain: number
  readonly ledger: number
  readonly maxSummary: number
  readonly cache: Options['cache']
}

const THRESHOLD_RATIO = 0.8
const RETAIN_RATIO = 0.16
/** How far the target lies from the retained tail towards the threshold. */
const TARGET_SHARE = 0.6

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

  const threshold = clamp(given('threshold') ?? THRESHOLD_RATIO * window, 1, budget)
  const retain = clamp(given('retain') ?? Math.min(RETAIN_RATIO * window, threshold / 2), 0, threshold)
  return {
    ...limits,
    threshold,
    retain,
    target: clamp(given('target') ?? retain + TARGET_SHARE * (threshold - retain), 0, threshold),
    ledger: Math.floor(given('ledger') ?? Math.min(0.05 * window, 1200)),
    maxSummary: Math.ceil(given('maxSummary') ?? Math.min(0.1 * window, 8192)),
    cache: options.cache,
  }
}

/** The length that a summary is asked for. The rest of its cap is room for reasoning, and for running over. */
export function summaryAim(maxTokens: number): number {
  return clamp(0.6 * maxTokens, 1, 2000)
}
