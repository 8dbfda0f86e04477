import { type Event, isEvent } from '#core'
import { withRepeats } from './delta.js'
import { type Cost, costOf, Repeats, type Stored } from './repeats.js'
import { pack, type Row, unpack } from './rows.js'

/** What one statement saw of a session. */
export interface Reading {
  readonly head: number
  readonly rewrittenAt: number
  /** Those that were asked for, in order. */
  readonly rows: readonly Row[]
  /** Other rows, which those repeat. */
  readonly bases: readonly Row[]
}

/** Rows to store, and what to call once they are. */
export interface Packed {
  readonly rows: readonly Row[]
  stored(): void
}

/** The seqs of the messages from which the event may quote at length: a summary's, if its pass keeps excerpts. */
export function quotedBy(event: Event): readonly number[] {
  if (!isEvent(event, 'compaction/summary')) return []
  const { batch, covers } = event.data
  return batch.some(({ type }) => type === 'compaction/prune') ? covers : []
}

/** The rows that each hold one of these events alone, whether they are stored already or about to be. */
function among(seqs: readonly number[], earlier: readonly Stored[], rows: readonly Row[]): Stored[] {
  const wanted = new Set(seqs)
  return [...earlier, ...rows.filter(({ first, last }) => first === last)].filter(({ last }) => wanted.has(last))
}

/** Turns one session's events into rows and back, and remembers what later rows may repeat. */
export class SessionRows {
  #repeats = new Repeats()
  /** What is remembered is as it was stored at this head, after this redaction. */
  #head = -1
  #rewrittenAt = -1

  /** `earlier` are stored rows that the events may quote, in order. */
  pack(events: readonly Event[], earlier: readonly Stored[]): Packed {
    const plain = pack(events)
    const first = events[0]?.seq ?? 0
    // A redaction moves the head, so one may lie among events that were not read here.
    if (first - 1 > this.#head) this.#repeats = new Repeats()
    const before = this.#repeats
    const after = plain.some(Repeats.mayHave) ? before.copy() : before
    const rows: Row[] = []
    for (const row of plain) {
      const quoted = quotedBy(events[row.first - first] as Event)
      rows.push(after.without(row, quoted.length > 0 ? among(quoted, earlier, rows) : []))
    }
    return {
      rows,
      stored: () => {
        if (this.#repeats === before) this.#repeats = after
        this.#head = Math.max(this.#head, events.at(-1)?.seq ?? -1)
      },
    }
  }

  /** Each row with its events, or with none if it is damaged. It works only as far as it is read. */
  *unpack({
    head,
    rewrittenAt,
    rows,
    bases,
  }: Reading): Iterable<{ row: Row; length: number; events?: Event[] | undefined }> {
    if (rewrittenAt > this.#rewrittenAt) this.#repeats = new Repeats()
    this.#rewrittenAt = Math.max(this.#rewrittenAt, rewrittenAt)
    this.#head = Math.max(this.#head, head)
    const needed = new Set([...bases, ...rows].flatMap((row) => row.bases))
    const sources = new Map([...bases, ...rows].filter(({ last }) => needed.has(last)).map((row) => [row.last, row]))
    const texts = new Map<number, string | undefined>()
    const costs = new Map<number, Cost>()
    const textOf = (row: Row): string | undefined => {
      if (texts.has(row.last)) return texts.get(row.last)
      const text = withRepeats(row.body, (seq) => {
        const base = seq < row.first ? sources.get(seq) : undefined
        return base && textOf(base)
      })
      const cost = costOf(
        row,
        row.bases.flatMap((seq) => costs.get(seq) ?? []),
      )
      if (needed.has(row.last)) {
        texts.set(row.last, text)
        costs.set(row.last, cost)
      }
      if (text !== undefined && rewrittenAt === this.#rewrittenAt) this.#repeats.learn({ ...row, text, cost })
      return text
    }
    for (const row of rows) {
      const body = textOf(row) ?? ''
      yield { row, length: body.length, events: unpack({ ...row, body }) }
    }
  }
}
