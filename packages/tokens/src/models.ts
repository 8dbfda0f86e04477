import { FoldbackError, type Header, type Limits } from '#core'

/** The reserve takes at most this share of the window. */
const RESERVE_SHARE = 1 / 8

const MODELS = [
  { match: /gpt-5/, window: 272_000, maxOutputTokens: 128_000 },
  { match: /gpt-4\.1/, window: 1_047_576, maxOutputTokens: 32_768 },
  { match: /gpt-4o/, window: 128_000, maxOutputTokens: 16_384 },
  { match: /claude/, window: 200_000, maxOutputTokens: 64_000 },
]

export function limitsOf(header: Header): Limits {
  const model = MODELS.find(({ match }) => match.test(header.model ?? ''))
  const window = Math.min(header.window ?? model?.window ?? Infinity, header.learnedWindow ?? Infinity)
  if (window === Infinity) {
    const what = header.model ? `the context window of model "${header.model}" is not known` : 'no model is named'
    throw new FoldbackError('unknown-model', `${what}; give a window`)
  }
  const output = header.maxOutputTokens ?? model?.maxOutputTokens ?? Infinity
  const reserve = header.outputReserve ?? Math.min(output, Math.floor(window * RESERVE_SHARE))
  return { window, budget: Math.max(0, window - reserve) }
}
