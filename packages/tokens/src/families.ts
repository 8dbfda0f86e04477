import type { Encoding } from './encodings.js'
import { byDetail, byGeminiTiles, byPatches, byTiles, type PictureRule } from './pictures.js'

/** The tokens that a provider's template puts around each part of a request. */
export interface Framing {
  readonly request: number
  readonly message: number
  readonly call: number
  readonly result: number
  /** Around each argument, where a call is shown to the model as tagged values and not as the JSON that we hold. */
  readonly argument?: number
  /** The provider's own instructions, once there are tools. */
  readonly tools: number
}

/** How a line of models counts, as far as is known before any usage is reported. */
export interface Family {
  readonly encoding: Encoding
  /** The model's tokens for each of the encoding's. */
  readonly scale: number
  readonly framing: Framing
  readonly picture: PictureRule
  readonly pdfPage: number
}

// Scales and framing are fitted to the usage in recorded sessions; docs/counting.md has the method.
const gpt: Family = {
  encoding: 'o200k_base',
  scale: 1,
  framing: { request: 3, message: 4, call: 8, result: 9, tools: 16 },
  picture: byTiles(85, 170),
  pdfPage: 2300,
}

const claude: Family = {
  encoding: 'claude',
  scale: 1.09,
  framing: { request: 3, message: 4, call: 32, result: 13, argument: 16, tools: 320 },
  picture: byPatches({ patch: 28, maxPatches: 1568, maxEdge: 1568 }),
  pdfPage: 2300,
}

const inPatches = (price: number): Family => ({ ...gpt, picture: byPatches({ patch: 32, maxPatches: 1536, price }) })

/** From GPT-5.4 a picture may be seen at its `original` size, up to these limits. */
function inDetail(auto: 'high' | 'original', maxPatches: number, maxEdge: number): Family {
  const within = (maxPatches: number, maxEdge: number) => byPatches({ patch: 32, maxPatches, maxEdge, price: 1.2 })
  const rules = { low: within(256, 512), high: within(2500, 2048), original: within(maxPatches, maxEdge) }
  return { ...gpt, picture: byDetail(rules, auto) }
}

export const FAMILIES = {
  gpt,
  gpt3: { ...gpt, encoding: 'cl100k_base' },
  gpt4oMini: { ...gpt, picture: byTiles(2833, 5667) },
  gpt5: { ...gpt, picture: byTiles(70, 140) },
  gpt52: inPatches(1.2),
  gpt54: inDetail('high', 10_000, 6000),
  gpt55: inDetail('original', 10_000, 6000),
  /** And later. They do not scale a picture down, and refuse one above these limits. */
  gpt56: inDetail('original', 30_000, 65_535),
  gptMini: inPatches(1.62),
  gptNano: inPatches(2.46),
  o1: { ...gpt, picture: byTiles(75, 150) },
  o4Mini: inPatches(1.72),
  claude,
  /** From 4.7, Claude has a finer tokenizer and sees larger pictures. */
  claude47: {
    ...claude,
    scale: 1.39,
    framing: { ...claude.framing, call: 52, result: 8 },
    picture: byPatches({ patch: 28, maxPatches: 4784, maxEdge: 2576 }),
  },
  gemini: { ...gpt, picture: byGeminiTiles, pdfPage: 560 },
  gemini3: { ...gpt, picture: () => 1120, pdfPage: 560 },
} satisfies Record<string, Family>
