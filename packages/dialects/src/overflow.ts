import { statusIn, wordsOf } from './error-text.js'
import type { Measure } from './request-limits.js'
import {
  COUNTED_OUTPUT,
  HINT_OF_SIZE,
  LOOK_ALIKES,
  OTHER_CAUSES,
  OVER_ALLOWANCE,
  TOO_MANY_TOKENS,
  TOO_MUCH_ELSE,
} from './wordings.js'

/** A provider's word that a request was too large. */
export interface Overflow {
  /** `bytes` is a limit on the body, or on its pictures or pages. Removing media is the likeliest way to meet it. */
  readonly kind: 'tokens' | 'bytes'
  /** In tokens. */
  readonly limit?: number
  /** The size of the prompt alone, if the provider gave it. */
  readonly promptTokens?: number
  /** The cap on the reply, if the provider counted it against `limit`. */
  readonly outputTokens?: number
  /** Set if `limit` is an account's allowance of tokens a minute, and so says nothing of the model's window. */
  readonly perMinute?: true
  /** For `bytes`: which limit was passed, and its value if the provider gave it. Absent for a bare "too large". */
  readonly exceeded?: { readonly measure: Measure; readonly limit?: number }
}

function numberOf(digits: string | undefined): number {
  return Number(digits?.replaceAll(',', ''))
}

function tooManyTokens(words: string): Overflow | undefined {
  const match = TOO_MANY_TOKENS.map(([, pattern]) => pattern.exec(words)).find(Boolean)
  if (!match) return undefined
  const limit = numberOf(match.groups?.limit)
  const promptTokens = numberOf(match.groups?.prompt)
  const outputTokens = numberOf(COUNTED_OUTPUT.map((pattern) => pattern.exec(words)?.[1]).find(Boolean))
  return {
    kind: 'tokens',
    ...(limit ? { limit } : {}),
    ...(promptTokens ? { promptTokens } : {}),
    ...(outputTokens ? { outputTokens } : {}),
  }
}

function tooMuchElse(words: string): Overflow | undefined {
  for (const [, pattern, measure] of TOO_MUCH_ELSE) {
    const match = pattern.exec(words)
    if (!match) continue
    const { limit: digits, megabytes } = match.groups ?? {}
    const limit = megabytes ? Math.floor(Number(megabytes) * 2 ** 20) : numberOf(digits)
    if (!Number.isNaN(limit)) return { kind: 'bytes', exceeded: { measure, limit } }
    return measure === 'bytes' ? { kind: 'bytes' } : { kind: 'bytes', exceeded: { measure } }
  }
  return undefined
}

/** Reads an error of any SDK, through its causes. Undefined unless a smaller request would cure it. */
export function classifyOverflow(error: unknown): Overflow | undefined {
  const words = wordsOf(error)
  const allowance = OVER_ALLOWANCE.exec(words)?.groups
  if (allowance) {
    const limit = numberOf(allowance.limit)
    return numberOf(allowance.requested) > limit ? { kind: 'tokens', limit, perMinute: true } : undefined
  }
  if (LOOK_ALIKES.some((pattern) => pattern.test(words))) return undefined
  const overflow = tooManyTokens(words) ?? tooMuchElse(words)
  const { limit = Infinity, promptTokens = 0, outputTokens = 0 } = overflow ?? {}
  // The prompt is not at fault if the cap on the reply fills the window by itself.
  return outputTokens >= limit && promptTokens <= limit ? undefined : overflow
}

/** A refusal that may be an overflow in words that we do not know. `hinted` is set if its words speak of size. */
export interface Suspicion {
  readonly kind: Overflow['kind']
  readonly hinted: boolean
}

/** For an error that `classifyOverflow` does not take: a 400 or 413 that names no other cause. */
export function suspectOverflow(error: unknown): Suspicion | undefined {
  const words = wordsOf(error)
  const status = statusIn(words)
  if (status !== 400 && status !== 413) return undefined
  const isExplained = [...LOOK_ALIKES, OVER_ALLOWANCE, ...COUNTED_OUTPUT].some((pattern) => pattern.test(words))
  if (isExplained) return undefined
  const hinted = HINT_OF_SIZE.test(words)
  if (status === 413) return { kind: hinted ? 'tokens' : 'bytes', hinted }
  return OTHER_CAUSES.some((pattern) => pattern.test(words)) ? undefined : { kind: 'tokens', hinted }
}
