import { type Event, FoldbackError, nameOfKey } from '#core'

/** Readers rely on it to bound their search for the row that holds a seq, so it can never be lowered. */
export const MAX_EVENTS_PER_ROW = 512
const MAX_PACKED_LENGTH = 256 * 1024

/** Names a session in every statement about its rows. */
export interface Identity {
  readonly id: string
  /** Tells a session from an earlier or later one of the same id. */
  readonly incarnation: string
}

/** A stored row, with the events from seq `first` to `last`. Its body is one event as JSON, or an array of chunks. */
export interface Row {
  readonly first: number
  readonly last: number
  readonly type: string
  readonly body: string
  /** The earlier rows of which it repeats parts: see delta.ts. They are read with it, and so are their bases in turn. */
  readonly bases: readonly number[]
}

interface Run {
  readonly first: number
  readonly type: string
  readonly texts: string[]
  length: number
}

/** One row an event, except that consecutive chunks share one. */
export function pack(events: readonly Event[]): Row[] {
  const runs: Run[] = []
  for (const event of events) {
    const text = JSON.stringify(event)
    const run = runs.at(-1)
    const hasRoom = run && run.texts.length < MAX_EVENTS_PER_ROW && run.length + text.length <= MAX_PACKED_LENGTH
    if (hasRoom && run.type === 'assistant/chunk' && event.type === run.type) {
      run.texts.push(text)
      run.length += text.length
    } else {
      runs.push({ first: event.seq, type: event.type, texts: [text], length: text.length })
    }
  }
  return runs.map(({ first, type, texts }) => ({
    first,
    last: first + texts.length - 1,
    type,
    body: texts.length === 1 ? texts.join() : `[${texts.join()}]`,
    bases: [],
  }))
}

/** Undefined if the row does not hold the events that it says it holds. */
export function unpack({ first, last, body }: Row): Event[] | undefined {
  try {
    const events: Event[] = first === last ? [JSON.parse(body)] : JSON.parse(body)
    const whole = events.length === last - first + 1 && events.every(({ seq }, index) => seq === first + index)
    return whole ? events : undefined
  } catch {
    return undefined
  }
}

export function damaged(session: string, seq: number): FoldbackError {
  const what = `event ${seq} of session "${nameOfKey(session).id}" is missing or damaged in the database`
  return new FoldbackError('invalid-event', `${what}; restore it from a backup`)
}
