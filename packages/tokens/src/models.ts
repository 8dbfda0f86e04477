import { z } from 'zod'
import { FoldbackError, type Header, type Limits } from '#core'
import { OTHER_MAKERS } from '#dialects'
import type { Encoding } from './encodings.js'
import { FAMILIES, type Family } from './families.js'
import { type Window, windowFor } from './windows.js'

/** The tokens reserved for the reply take at most this share of the window. */
const RESERVE_SHARE = 1 / 8

/**
 * Hosts often ask for the longest reply that the model can give, and a cap above this is not meant as a reserve.
 * A provider that does insist on room for all of it says so, and the engine then keeps that room.
 */
const largestReservedCap = (window: number): number => Math.min(0.9 * window, Math.max(0.5 * window, 16_384))

const ADVICE = "give a window (--window, or `window` in the header), or add the model to the meter's `models`"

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

export interface Model extends Partial<Omit<Window, 'window'>> {
  readonly family: Family
  readonly window?: number | undefined
  /** Set if the window is a limit on input alone, so that a reply takes nothing from it. */
  readonly outputApart?: boolean
}

type Row = readonly [name: RegExp, family: keyof typeof FAMILIES]

/** The first match counts. A name may have a prefix, as it does on Bedrock or OpenRouter. */
const MODELS: readonly Row[] = [
  [/claude-?(instant|v?2)\b|claude-3|(opus|sonnet|haiku)-4\b(?![.-][7-9]\b)|claude-4(?![.-][7-9])/, 'claude'],
  [/claude|\b(opus|sonnet|haiku)\b/, 'claude47'],
  [/gpt-(4\.1|5).*-mini/, 'gptMini'],
  [/gpt-(4\.1|5).*-nano/, 'gptNano'],
  [/gpt-5\.[23]\b/, 'gpt52'],
  [/gpt-5\.4\b/, 'gpt54'],
  [/gpt-5\.5\b/, 'gpt55'],
  [/gpt-5(\.1)?\b(?!\.\d)/, 'gpt5'],
  [/gpt-4o-mini/, 'gpt4oMini'],
  [/gpt-4(o|\.[15])/, 'gpt'],
  [/gpt-(4\b|3\.?5)/, 'gpt3'],
  [/gpt-(\d|daybreak)/, 'gpt56'],
  [/(^|\/)o[13]\b/, 'o1'],
  [/(^|\/)o4-mini|codex-mini/, 'o4Mini'],
  [/gemini-[12]\b/, 'gemini'],
  [/gemini/, 'gemini3'],
  // Their own tokenizers are not installed. They are here so that they are not taken for their provider's own models.
  [OTHER_MAKERS, 'gpt'],
]

/** For a model whose name is not in the table. Bedrock, Vertex and the routers serve many families, so they are not here. */
const PROVIDERS: readonly Row[] = [
  [/anthropic/, 'claude47'],
  [/gemini|google/, 'gemini3'],
]

const OUTPUT_APART = /gpt-([5-9]|daybreak)(?!.*chat)|gemini/i

/** Longer than any real name, with its path. A caller chooses the name, and matching it is quadratic. */
const LONGEST_NAME = 256

function familyIn(rows: readonly Row[], name = ''): Family | undefined {
  const row = rows.find(([pattern]) => pattern.test(name.toLowerCase()))
  return row && FAMILIES[row[1]]
}

export function resolveModel({ model, modelName, provider }: ModelIdentity, overrides: Overrides = {}): Model {
  const own = overrides[model ?? modelName ?? '']
  const names = [own?.like, model, modelName].flatMap((name) => name?.slice(-LONGEST_NAME) ?? [])
  const family = names.map((name) => familyIn(MODELS, name)).find(Boolean) ?? familyIn(PROVIDERS, provider)
  const known = names.map(windowFor).find(Boolean)
  return {
    family: family ?? FAMILIES.gpt,
    window: own?.window ?? known?.window,
    maxOutputTokens: own?.maxOutputTokens ?? known?.maxOutputTokens,
    assumed: own?.window ? undefined : known?.assumed,
    outputApart: !own?.window && names.some((name) => OUTPUT_APART.test(name)),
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
    throw new FoldbackError('unknown-model', `${what}, so the context window is not known; ${ADVICE}`)
  }
  const limits = { window, budget: window - reserveOf(header, model, window) }
  if (!model.assumed || header.window !== undefined || window !== model.window) return limits
  const what = `model "${header.model}" is not in the table, so a window of ${window} is assumed, as is safe for its family`
  return { ...limits, warning: `${what}; ${ADVICE}` }
}

function reserveOf({ outputReserve, maxOutputTokens }: Header, model: Model, window: number): number {
  const usual = Math.min(maxOutputTokens ?? model.maxOutputTokens ?? Infinity, Math.floor(window * RESERVE_SHARE))
  if (outputReserve === undefined || outputReserve >= window) return usual
  const isOnlyTheCap = outputReserve === maxOutputTokens
  const needsNoRoom = (model.outputApart && window === model.window) || outputReserve > largestReservedCap(window)
  return isOnlyTheCap && needsNoRoom ? usual : outputReserve
}
