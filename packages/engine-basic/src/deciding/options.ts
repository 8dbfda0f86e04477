import { z } from 'zod'
import type { KeepRule, Summarizer } from '#core'
import type { LedgerWriter } from '../ledger/ledger-text.js'
import { CALLS, DEFAULT_CACHE } from '../shared/tuning.js'

const ratio = z.number().min(0).max(1)
const tokens = z.int().nonnegative()

/** Each size is a share of the window or a number of tokens. */
const sizeShape = {
  thresholdRatio: ratio.positive().optional(),
  thresholdTokens: tokens.positive().optional(),
  targetRatio: ratio.optional(),
  targetTokens: tokens.optional(),
  retainRatio: ratio.optional(),
  retainTokens: tokens.optional(),
  ledgerRatio: ratio.optional(),
  ledgerTokens: tokens.optional(),
  maxSummaryRatio: ratio.positive().optional(),
  maxSummaryTokens: tokens.positive().optional(),
}

export const SIZES = ['threshold', 'target', 'retain', 'ledger', 'maxSummary'] as const
export type Sizes = z.infer<z.ZodObject<typeof sizeShape>>

function checkSizes(sizes: Sizes, issues: z.RefinementCtx): void {
  for (const size of SIZES) {
    if (sizes[`${size}Ratio`] !== undefined && sizes[`${size}Tokens`] !== undefined) {
      issues.addIssue(`give ${size}Ratio or ${size}Tokens, not both`)
    }
  }
  for (const unit of ['Ratio', 'Tokens'] as const) {
    for (const size of ['target', 'retain'] as const) {
      if ((sizes[`${size}${unit}`] ?? 0) >= (sizes[`threshold${unit}`] ?? Number.POSITIVE_INFINITY)) {
        issues.addIssue(`${size}${unit} must be below threshold${unit}`)
      }
    }
  }
}

function withMethod<T>(method: string): z.ZodType<T, T> {
  return z.custom<T>(
    (value) => typeof value === 'object' && value !== null && typeof Reflect.get(value, method) === 'function',
    `expected an object with a ${method} method`,
  )
}

const prompt = z.string().trim().min(1).optional()

export const optionsSchema = z
  .strictObject({
    ...sizeShape,
    /** Sizes for one model, by its name in the header. */
    models: z.record(z.string(), z.strictObject(sizeShape).superRefine(checkSizes)).default({}),
    /** False leaves only manual calls. */
    auto: z.boolean().default(true),
    /** By default `ctx.llm` if a plugin provides it, and otherwise the extractive summarizer. */
    summarizer: withMethod<Summarizer>('summarize').optional(),
    prompts: z.strictObject({ fresh: prompt, update: prompt }).default({}),
    /** What stays word for word. Earlier rules are served first. Plugins' rules join these by their `order`. */
    keep: z.array(withMethod<KeepRule>('choose')).optional(),
    writeLedger: z.custom<LedgerWriter>((value) => typeof value === 'function', 'expected a function').optional(),
    /** Writes a model's summary in the background as pressure nears the threshold. */
    draftAhead: z.boolean().default(true),
    /** Guards the bill: the most summary calls that one session makes by itself in any such period. */
    maxCalls: z
      .strictObject({ count: z.int().min(0).max(CALLS.maxCount), perMs: z.int().nonnegative() })
      .default(CALLS.defaultCap),
    /** A pass that could wait is made only if it pays for the cache that it loses within this many requests. */
    cache: z
      .strictObject({
        readPrice: z.number().positive().default(DEFAULT_CACHE.readPrice),
        writePrice: z.number().positive().default(DEFAULT_CACHE.writePrice),
        paybackRequests: z.number().positive().default(DEFAULT_CACHE.paybackRequests),
      })
      .prefault({}),
  })
  .superRefine(checkSizes)

export type EngineOptions = z.input<typeof optionsSchema>
export type Options = z.output<typeof optionsSchema>
