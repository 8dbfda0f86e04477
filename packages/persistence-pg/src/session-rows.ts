import type { Event } from '#core'
import { withRepeats } from './delta.js'
import { Repeats } from './repeats.js'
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

/** Turns one session's events into rows and back, and remembers what later rows may repeat. */
export class SessionRows {
  #repeats = new Repeats()
  /** What is remembered is as it was stored at this head, after this redaction. */
  #head = -1
  #rewrittenAt = -1

  pack(events: readonly Event[]): Packed {
    const plain = pack(events)
    // A redaction moves the head, so one may lie among events that were not read here.
    if ((events[0]?.seq ?? 0) - 1 > this.#head) this.forget()
    const before = this.#repeats
    const after = plain.some(Repeats.mayHave) ? before.copy() : before
    return {
      rows: plain.map((row) => after.without(row)),
      stored: () => {
        if (this.#repeats === before) this.#repeats = after
        this.#head = Math.max(this.#head, events.at(-1)?.seq ?? -1)
      },
    }
  }

  forget(): void {
    this.#repeats = new Repeats()
  }

  /** Each row with its events, or with none if it is damaged. It works only as far as it is read. */
  *unpack({
    head,
    rewrittenAt,
    rows,
    bases,
  }: Reading): Iterable<{ row: Row; length: number; events?: Event[] | undefined }> {
    if (rewrittenAt > this.#rewrittenAt) this.forget()
    this.#rewrittenAt = Math.max(this.#rewrittenAt, rewrittenAt)
    this.#head = Math.max(this.#head, head)
    const needed = new Set(rows.flatMap((row) => row.bases))
    const sources = new Map([...bases, ...rows].filter(({ last }) => needed.has(last)).map((row) => [row.last, row]))
    const texts = new Map<number, string | undefined>()
    const textOf = (row: Row): string | undefined => {
      if (texts.has(row.last)) return texts.get(row.last)
      const text = withRepeats(row.body, (seq) => {
        const base = seq < row.first ? sources.get(seq) : undefined
        return base && textOf(base)
      })
      if (needed.has(row.last)) texts.set(row.last, text)
      const toRead = row.bases.reduce((sum, seq) => sum + (sources.get(seq)?.body.length ?? 0), row.body.length)
      if (text !== undefined && rewrittenAt === this.#rewrittenAt) this.#repeats.learn({ ...row, text, toRead })
      return text
    }
    for (const row of rows) {
      const body = textOf(row) ?? ''
      yield { row, length: body.length, events: unpack({ ...row, body }) }
    }
  }
}
