import { readFile } from 'node:fs/promises'
import { Context, MemoryLog, type NativeCompaction, type Session, type TranscriptEntry } from '#core'
import { readTranscript } from '#formats'
import { TiktokenMeter } from '#tokens'

/** One recorded request: the size that the meter foresaw, and the size that the provider reported. */
export interface Prediction {
  /** What the meter had to go on. `rewritten` follows a compaction that the recording harness made. */
  readonly kind: 'first' | 'rewritten' | 'next'
  readonly predicted: number
  readonly actual: number
  /** The reported size of the request before it. */
  readonly previous: number
  /** How much it grew by our own count, with nothing learned from usage. */
  readonly estimatedGrowth: number
}

/** Leaves on the surface what the harness's compaction left. */
async function compactAs(session: Session, compaction: NativeCompaction, before: readonly TranscriptEntry[]) {
  const { message, from = 0, through = before.length, keep = [] } = compaction
  const stays = (position: number) => position < from || position > through || keep.includes(position)
  const kept = before.flatMap((entry, position) => (entry.kind === 'message' && stays(position) ? entry.message : []))
  await session.append({ type: 'surface/revert', data: { to: -1, later: 'drop', reason: 'compacted', surface: [] } })
  await session.append([message, ...kept])
}

/** Lives through a transcript as a session would: the meter sees each usage only after it has made its prediction. */
export async function replay(path: string): Promise<Prediction[]> {
  const transcript = await readTranscript(await readFile(path))
  const entries = 'entries' in transcript ? transcript.entries : []
  const ctx = new Context()
  await ctx.plugin(MemoryLog)
  await ctx.plugin(TiktokenMeter)
  const meter = ctx.tokenMeter
  const session = await ctx.sessions.open('replay')
  const predictions: Prediction[] = []
  let kind: Prediction['kind'] = 'first'
  let last = { actual: 0, estimate: 0 }

  for (const [position, entry] of entries.entries()) {
    if (entry.kind === 'header') await session.setHeader(entry.header)
    else if (entry.kind === 'compaction') {
      await compactAs(session, entry, entries.slice(0, position))
      kind = 'rewritten'
    } else if (entry.message.role === 'assistant' && entry.message.usage?.input) {
      const { state } = session
      const [actual, estimate] = [entry.message.usage.input, meter.estimate?.(state) ?? 0]
      const growth = { previous: last.actual, estimatedGrowth: estimate - last.estimate }
      predictions.push({ kind, predicted: meter.measure(state), actual, ...growth })
      await session.appendReply(entry.message, state.head)
      kind = 'next'
      last = { actual, estimate }
    } else await session.append(entry.message)
  }
  await ctx.dispose()
  return predictions
}
