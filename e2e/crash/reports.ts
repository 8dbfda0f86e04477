import { digest, type Event, type EventType } from '#core'
import type { PostgresLogOptions } from '#persistence-pg'

/** A moment in a bracket: beside the write of the batch that holds an event of some type, or in the model's call. */
export type Boundary = `${'before' | 'after'} ${EventType}` | 'in the summarizer'

/** What a worker is told to do: take turns for good, or compact one session and signal itself on the way. */
export interface Orders {
  readonly log: PostgresLogOptions
  readonly sessions: readonly string[]
  readonly seed: number
  /** It makes this one fork of its first session, and waits. */
  readonly fork?: { readonly id: string; readonly at: number }
  readonly halt?: { readonly at: Boundary; readonly signal: 'SIGKILL' | 'SIGSTOP'; readonly trigger?: 'pressure' }
}

export interface Acknowledgement {
  readonly session: string
  readonly first: number
  readonly count: number
  readonly digest: string
}

/** A secret that a worker has stored, or has then redacted. */
export type Leak = ({ readonly kind: 'leaked' } | { readonly kind: 'redacted' }) & {
  readonly session: string
  readonly secret: string
}

/** A line of a worker's output. */
export type Report =
  | ({ readonly kind: 'acknowledged'; readonly lock?: 'take' | 'release' | undefined } & Acknowledgement)
  | Leak
  | { readonly kind: 'forked'; readonly id: string }
  | { readonly kind: 'summarizing' }
  | { readonly kind: 'halting' }
  | { readonly kind: 'mishap'; readonly what: string }
  | { readonly kind: 'compacted'; readonly outcome: string; readonly code: string }
  | { readonly kind: 'failed'; readonly error: string }

export function digestOf(events: readonly Event[]): string {
  // A redaction may change an event after it was acknowledged, in just these ways.
  const json = JSON.stringify(events, (key, value) => (key === 'originalHash' || key === 'gap' ? undefined : value))
  return digest(json.replace(/[а-я]|\[redacted\]/g, ''))
}
