/** What a provider allows in one request, beside its tokens. Sizes of files are those of their base64. */
export interface RequestLimits {
  /** The whole body. */
  readonly bytes?: number
  readonly pictures?: number
  /** Of all its PDFs together. */
  readonly pages?: number
  readonly picturesAndPages?: number
  /** Of each picture. */
  readonly pictureBytes?: number
  /** The longer side of each picture, in pixels. */
  readonly pictureEdge?: number
  /** The same, once a request holds more than `FEW_PICTURES`. */
  readonly edgeAmongMany?: number
}

export type Measure = keyof RequestLimits

export const FEW_PICTURES = 20

const MB = 2 ** 20

/** Anthropic documents 2,000 pixels among many pictures, but has been seen to take up to 3,000 on its newer models. */
const CLAUDE = {
  bytes: 32 * MB,
  pictures: 600,
  pages: 600,
  pictureBytes: 10 * MB,
  pictureEdge: 8000,
  edgeAmongMany: 3000,
}

type Row = readonly [model: RegExp, limits: RequestLimits, upToWindow?: number]

/**
 * As of December 2026. The first match counts. A row holds the most that any host of the model takes, so a request
 * over it is sure to be refused. Stricter hosts, such as Bedrock and Azure, are learned from their refusals.
 */
const LIMITS: readonly Row[] = [
  [
    /claude-(?:3|(?:opus|sonnet|haiku)-4(?![.-][6-9]\b))(?!.*\[1m\])/,
    { ...CLAUDE, pictures: 100, pages: 100, edgeAmongMany: 2000 },
    200_000,
  ],
  [/claude/, CLAUDE],
  [/gpt-\d|(?:^|\/)o[134]\b/, { bytes: 512 * MB, pictures: 1500 }],
  [/gemini/, { pictures: 3600 }],
]

/** Only the model's name decides: an alias may stand for any model, whichever API serves it. */
export function knownLimits({ model = '', window = 0 }: { model?: string; window?: number }): RequestLimits {
  const name = model.toLowerCase()
  return LIMITS.find(([pattern, , upTo = Infinity]) => window <= upTo && pattern.test(name))?.[1] ?? {}
}
