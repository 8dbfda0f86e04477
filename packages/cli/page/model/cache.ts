// A provider's cache holds the start of the last request: its tools, then its system prompt, then its messages.
import type { Change, EntryId } from '../../src/inspect/report.js'
import type { Step, Timeline } from './timeline.js'

/** The shortest lifetime of a cache at Anthropic and OpenAI, and a usual least size for one. */
const LIFETIME_MS = 5 * 60_000
const LEAST_TOKENS = 1024
/** Caches end at marks or in blocks, so a read this near to what it could be is a full one. */
const NEAR = 0.9

export type Miss =
  | { readonly why: 'first' | 'model' | 'tools' | 'system' | 'order' | 'short' | 'unused' | 'unknown' }
  | { readonly why: 'change'; readonly change: Change }
  | { readonly why: 'idle'; readonly ms: number }

export interface CacheUse {
  /** Whether `read` and `input` are the provider's figures. If not, they are what a warm cache could give. */
  readonly reported: boolean
  readonly read: number
  readonly input: number
  /** Why less was read than all of the request before. */
  readonly miss: Miss | undefined
}

function isSame(a: readonly EntryId[], b: readonly EntryId[]): boolean {
  return a.length === b.length && a.every((id, index) => id === b[index])
}

/** How much of the request before this one begins with, and why that is not all of it. */
function reusable(step: Step, before: Step | undefined): { tokens: number; miss?: Miss } {
  const { header, changes, displaced, sharedTokens } = step
  if (!before) return { tokens: 0, miss: { why: 'first' } }
  if (header.model !== before.header.model) return { tokens: 0, miss: { why: 'model' } }
  if (!isSame(header.tools, before.header.tools)) return { tokens: 0, miss: { why: 'tools' } }
  if (!isSame(header.system, before.header.system)) return { tokens: header.toolTokens, miss: { why: 'system' } }
  const tokens = header.toolTokens + header.systemTokens + sharedTokens
  if (displaced === undefined) return { tokens }
  // A checkpoint may also go in front of messages that all stay.
  const change = changes.find(({ gone }) => gone.includes(displaced)) ?? changes.find(({ rewritten }) => rewritten > 0)
  return { tokens, miss: change ? { why: 'change', change } : { why: 'order' } }
}

/** Why a provider read less than a request shares with the one before. */
function shortfall({ frame, changes }: Step, before: Step, shared: number): Miss {
  // The log holds earlier requests as they are after a redaction, not as they were sent.
  const redaction = changes.find(({ kind }) => kind === 'redaction')
  if (redaction) return { why: 'change', change: redaction }
  const ms = (frame.time ?? 0) - (before.frame.time ?? 0)
  if (shared < LEAST_TOKENS) return { why: 'short' }
  if (ms > LIFETIME_MS) return { why: 'idle', ms }
  const isUsed = [frame, before.frame].some(({ usage }) => usage?.cacheRead || usage?.cacheWrite)
  return { why: isUsed ? 'unknown' : 'unused' }
}

export function cacheUseAt({ steps }: Timeline, step: Step): CacheUse {
  const before = steps[step.index - 1]
  const { tokens, miss } = reusable(step, before)
  const { usage } = step.frame
  if (usage?.cacheRead === undefined) return { reported: false, read: tokens, input: step.tokens, miss }
  const { cacheRead: read, input } = usage
  const expected = before?.frame.usage?.input ?? (tokens * input) / step.tokens
  const isShort = before && read < NEAR * Math.min(expected, input)
  return { reported: true, read, input, miss: miss ?? (isShort ? shortfall(step, before, expected) : undefined) }
}
