// Where text lies in an event, a message or a header. It walks any JSON, so a field that is added later is covered.
import { type Fields, isFields, parseJson } from '../base/json.js'
import { REDACTED } from '../model/notes.js'
import { codePoints, firstCodePoints } from '../shorten/middle-slice.js'
import { clipped, replaced, type TextRange } from './ranges.js'

/** One text. */
export interface Field {
  readonly text: string
  /** Texts of one lane read on from each other, as the parts of a message and the chunks of a stream do. */
  readonly lane: string | undefined
  /** Set on a word that may be a format's own, such as a key or a role. It goes only if it holds all of the text. */
  readonly isWord: boolean
}

/** Under these keys stands JSON of a provider's or a plugin's, in which no key means what it does in ours. */
const FOREIGN = new Set('sent unsent value chunk ledger parameters'.split(' '))
/** Ids tie events together, and nothing reads a signature. Media is read only if it is text. */
const KEPT = new Set('id callId calls ref originalHash recipe draft signature data'.split(' '))
const WORDS = new Set(
  `type kind role source format stop outcome purpose trigger code strategy rule status did as given form object mediaType media_type
  model provider summarizer finish_reason stop_reason required absent pluginTools`.split(/\s+/),
)
const WORD = /^[a-z]{1,20}(?:[A-Z][a-z]{1,20}|[_./-][a-z]{1,20}){0,5}$/
const TEXT_MEDIA = /^text\/|[/+](?:json|xml|yaml)$/
const JSON_VALUE = /"[^"\\]*(?:\\.[^"\\]*)*"|[^\s"{}[\],:]+/g
const MARKER = REDACTED.write()

/** Says which ranges of a field go. Fields come in the same order in each walk of one value. */
export type Choose = (field: Field) => readonly TextRange[] | undefined

interface Place {
  readonly key: string
  readonly parent: string
  /** The indexes by which a stream tells its blocks and calls apart. */
  readonly index: string
  readonly isForeign: boolean
}

/** Arguments that were JSON stay so: where a range cuts across its syntax, each value that it touches goes whole. */
function erasedInArguments(json: string, ranges: readonly TextRange[]): string {
  const erased = replaced(json, ranges, MARKER)
  if (parseJson(erased) !== undefined || parseJson(json) === undefined) return erased
  return json.replace(JSON_VALUE, (value, at: number) =>
    clipped(ranges, at, at + value.length).length > 0 ? JSON.stringify(MARKER) : value,
  )
}

class Walk {
  /** The ranges of the last text that changed. */
  #ranges: readonly TextRange[] = []

  constructor(readonly choose: Choose) {}

  value(value: unknown, place: Place): unknown {
    if (typeof value === 'string') return this.#text(value, place)
    if (Array.isArray(value)) return this.#list(value, place)
    if (isFields(value)) return this.#fields(value, place)
    if (typeof value !== 'number' || !place.isForeign || Math.abs(value) < 1000) return value
    return this.choose({ text: String(value), lane: undefined, isWord: false })?.length ? MARKER : value
  }

  #text(text: string, { key, parent, index, isForeign }: Place): string {
    const isWord = (WORDS.has(key) || (key === 'name' && !isForeign)) && WORD.test(text)
    const ranges = this.choose({ text, lane: isWord ? undefined : `${index} ${parent}.${key}`, isWord })
    if (!ranges?.length) return text
    this.#ranges = ranges
    return key === 'arguments' && index === '' ? erasedInArguments(text, ranges) : replaced(text, ranges, MARKER)
  }

  /** A provider refuses a signed item that has changed, so such an item goes whole. */
  #list(items: readonly unknown[], place: Place): readonly unknown[] {
    const next = items.map((item) => this.value(item, place))
    if (next.every((item, at) => item === items[at])) return items
    return next.filter((item, at) => item === items[at] || !(place.isForeign && isFields(item) && item.signature))
  }

  #fields(fields: Fields, place: Place): Fields {
    const { isForeign } = place
    const own = fields.index ?? fields.output_index
    const index = typeof own === 'number' ? `${place.index}/${own}` : place.index
    let changed = false
    const entries = Object.entries(fields).map(([key, value]): [string, unknown] => {
      const inner = { key, parent: place.key, index, isForeign: isForeign || FOREIGN.has(key) }
      const name = isForeign ? this.#key(key) : key
      const next = isForeign || !isKept(key, value) ? this.value(value, inner) : this.#media(fields, key, inner)
      changed ||= name !== key || next !== value
      return [name, next]
    })
    if (!changed) return fields
    const next = Object.fromEntries(entries)
    return isForeign ? next : this.#mended(fields, next)
  }

  #key(key: string): string {
    const ranges = this.choose({ text: key, lane: undefined, isWord: WORD.test(key) })
    return ranges?.length ? replaced(key, ranges, MARKER) : key
  }

  #media(block: Fields, key: string, place: Place): unknown {
    const value = block[key]
    if (key !== 'data' || typeof value !== 'string' || !TEXT_MEDIA.test(`${block.mediaType}`)) return value
    const text = Buffer.from(value, 'base64').toString()
    const erased = this.#text(text, place)
    return erased === text ? value : Buffer.from(erased).toString('base64')
  }

  /** Brings up to date what one of our own objects says about its text. */
  #mended(was: Fields, now: Fields): Fields {
    if (was.type === 'reasoning' && was.signature) {
      const { signature: _, ...unsigned } = now
      return { ...unsigned, altered: true }
    }
    if (typeof was.preview !== 'string' || typeof was.gap !== 'number') return now
    const head = firstCodePoints(was.preview, was.gap)
    return { ...now, gap: codePoints(replaced(head, clipped(this.#ranges, 0, head.length), MARKER)) }
  }
}

function isKept(key: string, value: unknown): boolean {
  return KEPT.has(key) && !isFields(value)
}

/** The value with the chosen ranges erased. It is the very value if nothing was chosen, and else shares the rest. */
export function erasedIn<Value>(value: Value, isForeign: boolean, choose: Choose): Value {
  return new Walk(choose).value(value, { key: '', parent: '', index: '', isForeign }) as Value
}
