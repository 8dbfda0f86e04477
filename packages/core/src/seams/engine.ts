import type { Abortable } from '../base/waiting.js'
import type { EventData } from '../model/events.js'
import type { Node } from '../model/pairing.js'
// biome-ignore lint/style/noRestrictedImports: an engine is handed the session that it compacts
import type { Session } from '../session/session.js'
import type { WithLlm } from './llm.js'

/**
 * Why a compaction ran. `arrival` shortens a result before it is first sent, `agent` is the model's own wish, and
 * `native` was made by the harness from which a transcript came.
 */
export type Trigger = 'pressure' | 'context-overflow' | 'manual' | 'agent' | 'arrival' | 'native'

export interface CompactOptions extends WithLlm {
  /** What this one summary should dwell on. */
  focus?: string | undefined
  /** Origins of the first nodes of steps to ignore: they are not summarized or shortened, and fill no retained tail. */
  ignore?: readonly number[] | undefined
  /** Lets the ignored steps go behind the checkpoint, if there is one. */
  dropIgnored?: boolean | undefined
  /** The seq of the tool result that accepted the agent's request for this compaction. */
  cause?: number | undefined
}

/** What a summary that a pruner asks for is made under. With these it is logged, and counted against `maxCalls`. */
export interface RefineOptions extends WithLlm {
  session?: Session | undefined
}

/** What happened, also when nothing did. `id` is missing if nothing was logged. */
export interface CompactionResult extends Omit<EventData<'compaction/end'>, 'id'> {
  readonly id?: string
  readonly trigger: Trigger
}

export interface CompactionEngine {
  compactIfNeeded(
    session: Session,
    trigger: 'pressure' | 'context-overflow',
    signal?: AbortSignal,
  ): Promise<CompactionResult>
  compactNow(session: Session, options?: CompactOptions): Promise<CompactionResult>
  /** `start` and `end` are the seqs of the first and last node of a span. */
  compactRegion(session: Session, start: number, end: number, options?: CompactOptions): Promise<CompactionResult>
}

/** A compaction that has been written and not made. */
export interface Preview {
  readonly id: string
  readonly summary: string
  readonly goes: readonly Node[]
  readonly stays: readonly Node[]
  readonly tokens: { readonly before: number; readonly after: number }
}

export interface Previews {
  /** Logs a summary and changes nothing. Undefined if there is nothing to compact. */
  create(session: Session, options?: Pick<CompactOptions, 'focus' | 'signal'>): Promise<Preview | undefined>
  /** Commits exactly the previewed summary, or fails with `history-changed`. Later messages are no obstacle. */
  apply(session: Session, id: string, options?: Abortable): Promise<CompactionResult>
}
