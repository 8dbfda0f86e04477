import { randomUUID } from 'node:crypto'
import type { Abortable } from '../base/waiting.js'
import { keepingRef } from '../erase/eraser.js'
import type { Field } from '../erase/fields.js'
import type { Pieces } from '../erase/pieces.js'
import { merged, replaced } from '../erase/ranges.js'
import { Recognizer } from '../erase/recognizer.js'
import { widened } from '../erase/spelling.js'
import { type Finds, type Texts, textsOf } from '../erase/texts.js'
import { FoldbackError, hasCode } from '../model/errors.js'
import {
  checkEvent,
  checkUnderstood,
  type Event,
  isEvent,
  isMessageEvent,
  type NewEvent,
  rewroteHistory,
  type StoredRecognizer,
  stamp,
} from '../model/events.js'
import { LINK_EVENT } from '../model/link.js'
import { MAX_LABEL_LENGTH } from '../model/names.js'
import { REDACTED } from '../model/notes.js'
import type { SessionLog } from './log.js'
import { freeze } from './replay.js'

/** What to erase, and what the event that records it will say. */
export interface Order {
  readonly pieces: Pieces
  readonly by: string
  /** Without it, nothing is stored by which the text is known again. */
  readonly recognizer: StoredRecognizer | undefined
}

export interface Extent {
  /** In how many places the text or a piece of it stood, and in how many events. */
  readonly places: number
  readonly events: number
}

/** What has been read of a log. */
class Findings {
  head = -1
  isTelling = false
  /** Whether an earlier redaction of the same text is on record. */
  isKnown = false
  openBracket: string | undefined
  /** The chunks of the last stream, which may go on. */
  chunks: Event[] = []
  readonly links: Event[] = []
  readonly changed = new Map<number, { event: Event; places: number }>()

  constructor(readonly recognizer: Recognizer | undefined) {}
}

/** Erases a text from one session's log. It reads without a lock, and writes once, at the head that it has read. */
export class Redaction {
  readonly #log: SessionLog
  readonly #order: Order
  readonly #labels: Record<string, string | null> = {}
  readonly #labelsTell: boolean
  #found: Findings
  /** The last rewrite that is known to have been done before `found` was read. */
  #rewrittenAt = -1

  constructor(log: SessionLog, order: Order, labels: Readonly<Record<string, string>> = {}) {
    this.#log = log
    this.#order = order
    this.#found = this.#nothingFound()
    for (const [key, value] of Object.entries(labels)) {
      const ranges = order.pieces.find(value)
      if (order.pieces.isWholeIn(key)) this.#labels[key] = null
      else if (ranges.length > 0)
        this.#labels[key] = replaced(value, ranges, REDACTED.write()).slice(0, MAX_LABEL_LENGTH).toWellFormed()
    }
    this.#labelsTell = Object.keys(this.#labels).some(
      (key) => this.#labels[key] === null || this.#tell(labels[key] ?? '', order.pieces.find(labels[key] ?? '')),
    )
  }

  get extent(): Extent {
    const changed = [...this.#found.changed.values()]
    const places = changed.reduce((sum, { places }) => sum + places, Object.keys(this.#labels).length)
    return { places, events: changed.length }
  }

  /** The events by which the session lists those that are linked to it. */
  get links(): readonly Event[] {
    return this.#found.links
  }

  /** Whether the session holds more of the text than a common word. */
  get isTelling(): boolean {
    return this.#found.isTelling || this.#labelsTell
  }

  /** Reads what has not been read. */
  async search({ signal }: Abortable): Promise<void> {
    for await (const page of this.#log.read({ from: this.#found.head + 1, signal })) {
      if (this.#isTorn(page)) {
        this.#found = this.#nothingFound()
        return this.search({ signal })
      }
      for (const event of page) this.#take(event)
    }
    this.#erase(this.#found.chunks)
  }

  /** Another redaction may have come while the earlier pages were read. Writing those back would undo it. */
  #isTorn(page: readonly Event[]): boolean {
    const seq = page.findLast(rewroteHistory)?.seq ?? -1
    if (seq <= this.#rewrittenAt) return false
    this.#rewrittenAt = seq
    return this.#found.changed.size + this.#found.chunks.length > 0
  }

  /** Writes what `search` has found, having caught up with any other writer. False if there was nothing to write. */
  async commit({ signal }: Abortable): Promise<boolean> {
    const log = this.#log
    if (!log.rewrite) throw cannotRedact()
    for (;;) {
      const { head, changed, recognizer, isKnown, openBracket } = this.#found
      const { extent } = this
      if (extent.places === 0 && (isKnown || !recognizer)) return false
      const record = { type: 'surface/redact', data: { by: this.#order.by, ...extent, recognizer: recognizer?.stored } }
      // Ending the bracket fences off its owner, whose summary was made from the text.
      const added: NewEvent[] = [
        ...(openBracket !== undefined && extent.events > 0 ? [endOf(openBracket)] : []),
        record,
      ]
      const events = freeze(JSON.parse(JSON.stringify(stamp(added, head, Date.now()))))
      const rewrite = {
        events: [...changed.values()].map(({ event }) => event).sort((a, b) => a.seq - b.seq),
        labels: this.#labels,
        batch: { id: randomUUID(), events, leaseMs: 0 },
      }
      if ((await log.rewrite(rewrite, { signal })) === 'appended') return true
      await this.search({ signal })
      if (this.#found.head <= head)
        throw new FoldbackError('history-changed', `the log no longer ends at or after event ${head}; redact again`)
    }
  }

  #nothingFound(): Findings {
    const { recognizer } = this.#order
    return new Findings(recognizer && new Recognizer({ ...recognizer, masks: [] }))
  }

  #take(event: Event): void {
    const found = this.#found
    checkUnderstood(event)
    found.head = event.seq
    if (isEvent(event, 'compaction/start')) found.openBracket = event.data.id
    else if (isEvent(event, 'compaction/end')) found.openBracket = undefined
    else if (event.type === LINK_EVENT) found.links.push(event)
    else if (isEvent(event, 'assistant/message')) this.#erase(found.chunks.splice(0))
    else if (isEvent(event, 'surface/redact') && event.data.recognizer)
      found.isKnown ||= Recognizer.of(event.data.recognizer).isOf(this.#order.pieces)
    if (isEvent(event, 'assistant/chunk')) found.chunks.push(event)
    else this.#erase([event])
  }

  /** Takes one event, or the chunks of one stream. */
  #erase(events: readonly Event[]): void {
    const { changed, recognizer } = this.#found
    for (const { positions, texts } of textsOf(events)) {
      const { finds, places } = this.#find(texts)
      let uncounted = places
      for (const [at, data] of texts.without(finds).entries()) {
        const event = events[positions[at] as number] as Event
        if (data === event.data) continue
        changed.set(event.seq, { event: checked(keepingRef(event, data)), places: uncounted })
        uncounted = 0
        if (isMessageEvent(event) || isEvent(event, 'request/header')) recognizer?.learn(texts, finds)
      }
    }
  }

  #find(texts: Texts<unknown>): { finds: Finds; places: number } {
    const { pieces } = this.#order
    const found = texts.runs.map(({ text, isWord }) => (isWord && !pieces.isWholeIn(text) ? [] : pieces.find(text)))
    this.#found.isTelling ||= texts.runs.some(({ text }, run) => this.#tell(text, found[run] ?? []))
    let places = found.flat().length
    const finds = texts.inFields(found).map((ranges, at) => {
      const { text, isWord } = texts.fields[at] as Field
      const all = merged([...ranges, ...widened(text, isWord ? [] : pieces.atEnds(text))])
      places += Math.max(0, all.length - ranges.length)
      return all
    })
    return { finds, places }
  }

  #tell(text: string, ranges: Finds[number]): boolean {
    return ranges.some(([start, end]) => this.#order.pieces.isTelling(text.slice(start, end)))
  }
}

export function cannotRedact(): FoldbackError {
  const advice = 'use PostgresLog or MemoryLog, or give the sessions of yours a "rewrite"'
  return new FoldbackError('missing-service', `the installed log cannot redact; ${advice}`)
}

function endOf(id: string): NewEvent {
  const reason = 'a text was redacted while the compaction was under way'
  return { type: 'compaction/end', data: { id, outcome: 'interrupted', code: 'history-changed', reason } }
}

/** The schema's own complaint is not passed on, since it may quote the text. */
function checked(event: Event): Event {
  try {
    return freeze(checkEvent(event))
  } catch (error) {
    if (!hasCode(error, 'invalid-event')) throw error
    const why = 'the event is damaged, or the text is a word of the format itself'
    throw new FoldbackError('invalid-event', `event ${event.seq} cannot be redacted: ${why}`)
  }
}
