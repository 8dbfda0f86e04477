import type { Event, EventData, EventOf } from '../model/events.js'
import type { Header } from '../model/header.js'
import type { Surface } from './surface.js'

/** A compaction that has started and not ended. */
export interface OpenBracket extends EventData<'compaction/start'> {
  readonly seq: number
  readonly summary?: EventData<'compaction/summary'> | undefined
  /** Set if the log has its replacement but no end. We write those two in one batch, so only an imported log has this. */
  readonly replaced?: true | undefined
}

export interface EndedBracket extends EventData<'compaction/end'>, Pick<OpenBracket, 'trigger' | 'cause'> {
  readonly seq: number
  readonly time: number
}

/** Summary text that has been paid for and is not on the surface. */
export type Draft = EventOf<'compaction/draft'>['data']

/** A bracket's summary, for a later pass to use: without what its own pass made of it. */
export function asDraft({ batch: _batch, kept: _kept, ...summary }: EventOf<'compaction/summary'>['data']): Draft {
  return { ...summary, purpose: 'ahead' }
}

/** Whether the last message that a draft covers is on this surface. If not, the draft is of no use on this branch. */
export function endsOn({ nodes }: Surface, { covers }: Draft): boolean {
  return nodes.some(({ origin }) => origin === covers.at(-1))
}

/** The fold of a session's events up to `head`. Every field ending in `At` is a seq, or -1 for never. */
export interface SessionState extends Surface {
  readonly head: number
  readonly header: Header
  /** The origins of the pinned nodes. */
  readonly pins: readonly number[]
  readonly bracket?: OpenBracket | undefined
  readonly lastBracket?: EndedBracket | undefined
  readonly drafts: readonly Draft[]
  /** Replies with an origin up to this seq are shown without their reasoning. */
  readonly reasoningDroppedThrough: number
  /** The last change of any kind to what the model sees. */
  readonly changedAt: number
  /** The last replace, pin or revert. A plan made before it is void. */
  readonly editedAt: number
  /** The last change to what a reply had already seen. The usage and thinking of replies up to it no longer hold. */
  readonly rewrittenAt: number
  /** The last reply or rewind. A reply to a request from before it is refused. */
  readonly answeredAt: number
  /** The last undo, unless a compaction has been committed since. */
  readonly undoneAt: number
  /** The last redaction that changed an event. Whatever was made from an earlier state may hold the text. */
  readonly redactedAt?: number
  /** The redactions whose texts are erased from all that comes in, oldest first. */
  readonly redactions?: readonly EventData<'surface/redact'>[]
  /** The value of each plugin's projection, by its name. */
  readonly projections: Readonly<Record<string, unknown>>
}

/** A plugin's own folded state. It is plain JSON, so that snapshots can hold it; raise `version` when `apply` changes. */
export interface Projection<Value = unknown> {
  readonly name: string
  readonly version: number
  readonly initial: Value
  apply(value: Value, event: Event): Value
}

export function projected<Value>(state: SessionState, { name, initial }: Projection<Value>): Value {
  return Object.hasOwn(state.projections, name) ? (state.projections[name] as Value) : initial
}

/** Whether a redaction has come since the event `seq`. */
export function isRedactedSince({ redactedAt = -1 }: SessionState, seq: number): boolean {
  return redactedAt > seq
}

export const emptyState: SessionState = {
  head: -1,
  header: {},
  nodes: [],
  open: [],
  pins: [],
  drafts: [],
  reasoningDroppedThrough: -1,
  changedAt: -1,
  editedAt: -1,
  rewrittenAt: -1,
  answeredAt: -1,
  undoneAt: -1,
  projections: {},
}
