import { type Event, isKnown, type NewEvent } from '../model/events.js'
import { LINK_EVENT } from '../model/link.js'
import { erasedIn, type Field } from './fields.js'
import { clipped, merged, type TextRange } from './ranges.js'

/** For each field, the ranges that go. */
export type Finds = readonly (readonly TextRange[])[]

/** Events that hold only ids and hashes. */
const NO_TEXT = new Set(['surface/redact', LINK_EVENT])

/** The texts of values that are read together: one message, one header, or the chunks of one stream. */
export class Texts<Value> {
  readonly fields: Field[] = []
  /** The lanes, and the fields in none. */
  readonly runs: { readonly text: string; readonly isWord: boolean; readonly members: readonly number[] }[]

  /** `isForeign` tells a value that is not in one of our own shapes. */
  constructor(
    readonly values: readonly Value[],
    readonly isForeign = false,
  ) {
    for (const value of values) erasedIn(value, isForeign, (field) => void this.fields.push(field))
    const lanes = new Map<string | number, number[]>()
    for (const [at, { lane = at }] of this.fields.entries()) lanes.get(lane)?.push(at) ?? lanes.set(lane, [at])
    this.runs = [...lanes.values()].map((members) => {
      const fields = members.map((at) => this.fields[at] as Field)
      return { text: fields.map(({ text }) => text).join(''), isWord: fields.every(({ isWord }) => isWord), members }
    })
  }

  /** Shares out among the fields what was found in each of `runs`. */
  inFields(found: Finds): Finds {
    const finds: TextRange[][] = this.fields.map(() => [])
    for (const [run, { members }] of this.runs.entries()) {
      const ranges = merged(found[run] ?? [])
      let offset = 0
      for (const at of ranges.length > 0 ? members : []) {
        const { length } = (this.fields[at] as Field).text
        const own = clipped(ranges, offset, offset + length)
        finds[at] = own
        // Joined again, the chunks of a stream give one marker. A message's parts each get one, as none may be empty.
        const [first] = own
        if (first && this.values.length > 1 && ranges.some(([start, end]) => start < offset && end > offset))
          own[0] = [-1, first[1]]
        offset += length
      }
    }
    return finds
  }

  without(finds: Finds): readonly Value[] {
    if (finds.every((ranges) => ranges.length === 0)) return this.values
    let next = 0
    return this.values.map((value) => erasedIn(value, this.isForeign, () => finds[next++]))
  }
}

/** The texts of each event's data, but of all the chunks as one. Each comes with the positions of its events. */
export function* textsOf(events: readonly NewEvent[]): Iterable<{ positions: number[]; texts: Texts<unknown> }> {
  const chunks: number[] = []
  for (const [position, event] of events.entries()) {
    if (event.type === 'assistant/chunk') chunks.push(position)
    else if (!NO_TEXT.has(event.type))
      yield { positions: [position], texts: new Texts([event.data], !isKnown(event as Event)) }
  }
  if (chunks.length > 0) yield { positions: chunks, texts: new Texts(chunks.map((at) => events[at]?.data)) }
}
