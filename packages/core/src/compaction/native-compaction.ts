import type { NewEvent } from '../model/events.js'
import { textOf } from '../model/message.js'
import { stepsOf } from '../model/pairing.js'
import type { NativeCompaction } from '../model/transcript.js'
import { refTo } from '../shorten/placeholder.js'
import type { SessionState } from '../surface/state.js'
import type { Span } from '../surface/surface.js'
import { changeEvents, originsInSpan, respectingHolds } from './change.js'
import { endEvent } from './recovery.js'

/** A harness may cut anywhere, so its span shrinks to the whole steps that lie within it. */
function spanOf(
  state: SessionState,
  compaction: NativeCompaction,
  origins: ReadonlyMap<number, number>,
): Span | undefined {
  const { from = 0, through = Number.POSITIVE_INFINITY, keep = [] } = compaction
  const entries = new Map([...origins].map(([entry, origin]) => [origin, entry]))
  const steps = stepsOf(state.nodes)
  const within = steps.map(({ nodes }) =>
    nodes.every(({ origin, message }) => {
      const entry = entries.get(origin) ?? from
      // An earlier checkpoint has no entry of its own. It belongs to any span that begins at the start.
      return (from === 0 && message.source === 'checkpoint') || (entry >= from && entry <= through)
    }),
  )
  const span = steps.slice(within.indexOf(true), within.lastIndexOf(true) + 1)
  const start = span[0]?.first.seq
  const end = span.at(-1)?.nodes.at(-1)?.seq
  if (start === undefined || end === undefined) return undefined
  const kept = state.nodes.filter(({ origin }) => keep.includes(entries.get(origin) ?? -1))
  return respectingHolds({ ...state, open: [] }, { start, end, keep: kept.map(({ seq }) => seq) })
}

/**
 * A harness's compaction as a bracket of ours, as far as that harness got with it.
 * `origins` gives the seq at which each entry of the transcript arrived.
 */
export function nativeBracket(
  state: SessionState,
  compaction: NativeCompaction,
  origins: ReadonlyMap<number, number>,
  { id, format }: { id: string; format: string },
): NewEvent[] {
  const start: NewEvent = { type: 'compaction/start', data: { id, trigger: 'native', owner: format } }
  if (compaction.torn === 'started') return [start]
  const text = textOf(compaction.message)
  const checkpoint = { ref: refTo(state.head + 1, start.data as object), summary: text }
  const message = { ...compaction.message, source: 'checkpoint', checkpoint } as const
  const span = spanOf(state, compaction, origins)
  if (!span)
    return [
      start,
      endEvent(id, {
        outcome: 'skipped',
        code: 'nothing-to-compact',
        reason: 'what it summarized is not in the transcript',
      }),
    ]

  const summary = { text, summarizer: format }
  const replacement = changeEvents(state, { checkpoint: { span, message, summary } }, id)
  const batch = [
    ...replacement,
    endEvent(id, { outcome: 'committed', code: 'native', reason: `${format} compacted here` }),
  ]
  const { covers, shadows } = originsInSpan(state.nodes, span)
  const landed = { summarized: [], replaced: replacement, whole: batch }[compaction.torn ?? 'whole']
  return [start, { type: 'compaction/summary', data: { id, ...summary, covers, shadows, batch } }, ...landed]
}
