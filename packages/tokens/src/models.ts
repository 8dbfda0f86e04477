import { z } from 'zod'
import { FoldbackError, type Header, type Limits } from '#core'
import type { Encoding } from './encodings.js'
import { FAMILIES, type Family } from './families.js'

/** The tokens reserved for the reply take at most this share of the window. */
const RESERVE_SHARE = 1 / 8

/**
 * Hosts often ask for the longest reply that the model can give, and a cap above this is not meant as a reserve.
 * A provider that does insist on room for all of it says so, and the engine then keeps that room.
 */
const largestReservedCap = (window: number): number => Math.min(0.9 * window, Math.max(0.5 * window, 16_384))

const tokens = z.int().positive()

/** By the exact name in the header. `like` names a known model, for an alias that the table does not know. */
export const overridesSchema = z.record(
  z.string(),
  z.strictObject({ like: z.string().optional(), window: tokens.optional(), maxOutputTokens: tokens.optional() }),
)
export type Overrides = z.infer<typeof overridesSchema>

/** SDKs disagree on the key under which they keep a model's name. */
export interface ModelIdentity {
  readonly model?: string | undefined
  readonly modelName?: string | undefined
  readonly provider?: string | undefined
}

export interface Model {
  readonly family: Family
  /** Where a provider limits input apart from output, this is the limit on input. */
  readonly window?: number | undefined
  readonly maxOutputTokens?: number | undefined
}

type Row = readonly [name: RegExp, family: keyof typeof FAMILIES, window?: number, maxOutputTokens?: number]

/** As of December 2026. The first match counts. A name may have a prefix, as it does on Bedrock or OpenRouter. */
const MODELS: readonly Row[] = [
  [/claude-?(instant|v?2)\b/, 'claude', 100_000, 4096],
  [/claude-3[.-]7/, 'claude', 200_000, 64_000],
  [/claude-3[.-]5/, 'claude', 200_000, 8192],
  [/claude-3/, 'claude', 200_000, 4096],
  [/(opus|sonnet)-4[.-]6\b|claude-4[.-]6/, 'claude', 1_000_000, 128_000],
  [/(opus|sonnet)-(4[.-][7-9]|5)\b|claude-(fable|mythos)/, 'claude47', 1_000_000, 128_000],
  [/(opus|sonnet|haiku)-4\b|claude-4(?![.-][7-9])/, 'claude', 200_000, 64_000],
  [/claude|\b(opus|sonnet|haiku)\b/, 'claude47', 200_000, 64_000],
  [/gpt-5.*-chat/, 'gpt5', 128_000, 16_384],
  [/gpt-5.*-mini/, 'gptMini', 272_000, 128_000],
  [/gpt-5.*-nano/, 'gptNano', 272_000, 128_000],
  [/gpt-5\.([45]|6-(sol|terra|luna))/, 'gpt54', 922_000, 128_000],
  [/gpt-5/, 'gpt5', 272_000, 128_000],
  [/gpt-4\.1-mini/, 'gptMini', 1_047_576, 32_768],
  [/gpt-4\.1-nano/, 'gptNano', 1_047_576, 32_768],
  [/gpt-4\.1/, 'gpt', 1_047_576, 32_768],
  [/gpt-4o-mini/, 'gpt4oMini', 128_000, 16_384],
  [/gpt-4(o|\.5)/, 'gpt', 128_000, 16_384],
  [/gpt-4-(turbo|1106|0125|vision)/, 'gpt3', 128_000, 4096],
  [/gpt-4-32k/, 'gpt3', 32_768, 8192],
  [/gpt-4\b/, 'gpt3', 8192, 8192],
  [/gpt-3\.?5/, 'gpt3', 16_385, 4096],
  [/(^|\/)o1-(mini|preview)/, 'o1', 128_000, 32_768],
  [/(^|\/)o[13]\b/, 'o1', 200_000, 100_000],
  [/(^|\/)o4-mini|codex-mini/, 'o4Mini', 200_000, 100_000],
  [/gemini-3/, 'gemini3', 1_048_576, 65_536],
  [/gemini-2\.5/, 'gemini', 1_048_576, 65_536],
  [/gemini-(1\.5|2\.0)/, 'gemini', 1_048_576, 8192],
  [/gemini/, 'gemini3'],
  [/deepseek-(chat|reasoner)/, 'gpt', 128_000],
  // Whoever serves one of these sets its window. They are here so that they are not taken for their provider's own.
  [/gpt-(\d|oss)|deepseek|llama|qwen|mistral|gemma|glm|kimi|minimax|grok|\bnova-/, 'gpt'],
]

/** For a model whose name is not in the table. Bedrock, Vertex and the routers serve many families, so they are not here. */
const PROVIDERS: readonly Row[] = [
  [/anthropic/, 'claude47'],
  [/gemini|google/, 'gemini3'],
]

function find(rows: readonly Row[], name = ''): Model | undefined {
  const row = rows.find(([pattern]) => pattern.test(name.toLowerCase()))
  // Claude Code's way to ask for the long window of a model that has two.
  return (
    row && { family: FAMILIES[row[1]], window: name.endsWith('[1m]') ? 1_000_000 : row[2], maxOutputTokens: row[3] }
  )
}

export function resolveModel({ model, modelName, provider }: ModelIdentity, overrides: Overrides = {}): Model {
  const own = overrides[model ?? modelName ?? '']
  const known = find(MODELS, own?.like) ?? find(MODELS, model) ?? find(MODELS, modelName) ?? find(PROVIDERS, provider)
  return {
    family: known?.family ?? FAMILIES.gpt,
    window: own?.window ?? known?.window,
    maxOutputTokens: own?.maxOutputTokens ?? known?.maxOutputTokens,
  }
}

/** The encoding in which a model's text is counted: by its name, else by its provider, else `o200k_base`. */
export function encodingFor(identity: ModelIdentity): Encoding {
  return resolveModel(identity).family.encoding
}

/** Infinity if neither the header nor the table gives a window. */
export function windowOf(header: Header, model: Model): number {
  return Math.min(header.window ?? model.window ?? Infinity, header.learnedWindow ?? Infinity)
}

export function limitsOf(header: Header, model: Model): Limits {
  const window = windowOf(header, model)
  if (window === Infinity) {
    const what = header.model === undefined ? 'no model is named' : `model "${header.model}" is not in the table`
    const advice = "give a window (--window, or `window` in the header), or add the model to the meter's `models`"
    throw new FoldbackError('unknown-model', `${what}, so the context window is not known; ${advice}`)
  }
  return { window, budget: window - reserveOf(header, model, window) }
}

function reserveOf({ outputReserve, maxOutputTokens }: Header, model: Model, window: number): number {
  const usual = Math.min(maxOutputTokens ?? model.maxOutputTokens ?? Infinity, Math.floor(window * RESERVE_SHARE))
  if (outputReserve === undefined || outputReserve >= window) return usual
  const isOnlyTheCap = outputReserve === maxOutputTokens
  return isOnlyTheCap && outputReserve > largestReservedCap(window) ? usual : outputReserve
}
