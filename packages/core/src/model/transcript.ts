import { z } from 'zod'
import { parse } from './errors.js'
import type { Event } from './events.js'
import type { Header } from './header.js'
import type { Message, UserMessage } from './message.js'
import type { Labels } from './names.js'

/** A compaction that the recording harness made. Its numbers are positions in the transcript's entries. */
export interface NativeCompaction {
  readonly kind: 'compaction'
  /** What the harness put in the place of the history. */
  readonly message: UserMessage
  /** The first and the last entry that it replaced. By default, everything before it. */
  readonly from?: number | undefined
  readonly through?: number | undefined
  /** Entries in that span that stayed. */
  readonly keep?: readonly number[] | undefined
  /** How far a compaction got that the harness never finished. */
  readonly torn?: 'started' | 'summarized' | 'replaced' | undefined
}

export type TranscriptEntry = { readonly time?: number | undefined } & (
  | { readonly kind: 'message'; readonly message: Message }
  /** Fields that change from here on. */
  | { readonly kind: 'header'; readonly header: Header }
  | NativeCompaction
)

/** A conversation as another program recorded it. A result never stands before its call. */
export interface Transcript {
  readonly format: string
  readonly entries: readonly TranscriptEntry[]
  /** What was left out or repaired, each in one line with its count. */
  readonly warnings: readonly string[]
}

/** A session's own events, as `foldback log` prints them. */
export interface LogExport {
  readonly format: 'foldback'
  readonly events: readonly Event[]
  /** What the catalogue held of the session. The command's `import` applies them; `session.import` does not. */
  readonly tenant?: string | undefined
  readonly labels?: Labels | undefined
  readonly parent?: { readonly id: string; readonly relation: 'link' | 'sub-agent' } | undefined
  readonly warnings: readonly string[]
}

const hasBlocks = z.object({ role: z.string(), blocks: z.array(z.object({ type: z.string() })) })
const exportOutline = z.object({ events: z.array(z.object({ seq: z.int(), type: z.string() })) })
const transcriptOutline = z.object({
  entries: z.array(
    z.discriminatedUnion('kind', [
      z.object({ kind: z.enum(['message', 'compaction']), message: hasBlocks }),
      z.object({ kind: z.literal('header'), header: z.object({}) }),
    ]),
  ),
})

/** Checks as much of a source as an import reads. The log checks each event in full as it is stored. */
export function checkOutline(source: Transcript | LogExport): void {
  const outline = 'events' in Object(source) ? exportOutline : transcriptOutline
  parse<unknown>(outline, source, 'bad-input', 'import takes what readTranscript gives')
}
