import { memoize } from '../base/memoize.js'
import { type Abortable, abortable, pacer } from '../base/waiting.js'
import { FoldbackError } from '../model/errors.js'
import { type Event, type EventData, isMessageEvent, type NewEvent } from '../model/events.js'
import { hashOfRef } from '../shorten/placeholder.js'
import { clipped, merged, type TextRange } from './ranges.js'
import { memoizeByText, Recognizer } from './recognizer.js'
import { inSpelling, unescaped, widened } from './spelling.js'
import { type Finds, Texts, textsOf } from './texts.js'

/** Finds what must never be stored or sent. */
export interface Filter {
  readonly name: string
  /**
   * The ranges of a text that are to be erased. It must give the same for the same text on every worker, since a
   * host's history is compared with the log after filtering. If it fails, nothing is stored.
   */
  find(text: string): readonly TextRange[] | Promise<readonly TextRange[]>
}

const MAX_ROUNDS = 4
const NONE: readonly never[] = []

/** A range that makes no sense would erase nothing, and so let the secret through. */
function checkRanges({ name }: Filter, ranges: readonly TextRange[]): readonly TextRange[] {
  const isRange = (range: TextRange): boolean =>
    Array.isArray(range) && range.every(Number.isInteger) && range[0] <= range[1]
  if (Array.isArray(ranges) && ranges.every(isRange)) return ranges
  throw new FoldbackError(
    'bad-options',
    `filter ${name} must return a list of [start, end], with no end before its start`,
  )
}

/** A scanner goes by what stands around a secret, and an escape such as `\n` looks like a letter to it. */
async function foundBy(filter: Filter, text: string): Promise<TextRange[]> {
  const find = async (view: string) => merged(clipped(checkRanges(filter, await filter.find(view)), 0, view.length))
  const plain = unescaped(text)
  const behindEscapes = plain === text ? [] : inSpelling(text, await find(plain), unescaped)
  return [...widened(text, await find(text)), ...behindEscapes]
}

const finderOf = memoize((filter: Filter) => {
  const known = memoizeByText((): { ranges?: readonly TextRange[] } => ({}))
  return async (text: string): Promise<readonly TextRange[]> => {
    const entry = known(text)
    entry.ranges ??= await foundBy(filter, text)
    return entry.ranges
  }
})

/** An event with other data. A ref holds a hash of a message's data, so the message keeps the hash that it had. */
export function keepingRef<Given extends NewEvent>(event: Given, data: unknown): Given {
  const stamped = event as Event
  if (!isMessageEvent(stamped)) return { ...event, data }
  return { ...event, data: { ...(data as object), originalHash: hashOfRef(stamped.data) } }
}

/** Takes out of what comes in all that filters find, and all that was redacted from a session. */
export class Eraser {
  readonly #filters: readonly Filter[]
  readonly #redactions: readonly EventData<'surface/redact'>[]
  /** What became of each immutable value. */
  readonly #known = new WeakMap<object, object>()
  readonly #recognizers: readonly Recognizer[]

  constructor(filters: readonly Filter[], redactions: readonly EventData<'surface/redact'>[] = NONE) {
    this.#filters = filters
    this.#redactions = redactions
    this.#recognizers = redactions.flatMap(({ recognizer }) => (recognizer ? Recognizer.of(recognizer) : []))
  }

  /** Itself if nothing has changed, so that what it remembers stays. */
  with(filters: readonly Filter[], redactions: readonly EventData<'surface/redact'>[] = NONE): Eraser {
    const isSame =
      redactions === this.#redactions &&
      filters.length === this.#filters.length &&
      filters.every((filter, at) => filter === this.#filters[at])
    return isSame ? this : new Eraser(filters, redactions)
  }

  get isIdle(): boolean {
    return this.#filters.length + this.#recognizers.length === 0
  }

  /** Messages or headers. One that holds nothing to erase comes back as the very object. */
  async each<Value extends object>(
    values: readonly Value[],
    options: Abortable & { isImmutable?: boolean | undefined } = {},
  ): Promise<readonly Value[]> {
    if (this.isIdle) return values
    const erased: Value[] = []
    const pace = pacer(options.signal)
    for (const value of values) {
      const known = options.isImmutable ? this.#known.get(value) : undefined
      const left = (known ?? (await this.#erased(new Texts([value]), options))[0]) as Value
      if (options.isImmutable && !known) this.#known.set(value, left)
      erased.push(left)
      if (!known) await pace()
    }
    return erased
  }

  /** JSON in a provider's own shape. */
  async foreign<Value>(value: Value, options: Abortable = {}): Promise<Value> {
    return this.isIdle ? value : ((await this.#erased(new Texts([value], true), options))[0] as Value)
  }

  /** With `keepsRefs`, the events are another log's, in which refs to them have been given out. */
  async events<Given extends NewEvent>(
    events: readonly Given[],
    options: Abortable & { keepsRefs?: boolean } = {},
  ): Promise<readonly Given[]> {
    if (this.isIdle) return events
    const erased = [...events]
    for (const { positions, texts } of textsOf(events)) {
      for (const [at, data] of (await this.#erased(texts, options)).entries()) {
        const position = positions[at] as number
        const event = events[position] as Given
        if (data !== event.data) erased[position] = options.keepsRefs ? keepingRef(event, data) : { ...event, data }
      }
    }
    return erased
  }

  /** Filters go first, and then redactions in their order: that is how each of them met the text in the log. */
  async #erased<Value>(given: Texts<Value>, { signal }: Abortable): Promise<readonly Value[]> {
    let texts = given
    const erase = (finds: Finds): void => {
      const values = texts.without(finds)
      if (values.some((value, at) => value !== texts.values[at])) texts = new Texts(values, given.isForeign)
    }
    // A host's message is filtered before it is compared with the log, and again as it is stored. Both must agree.
    for (let round = 0, last: Texts<Value> | undefined; round < MAX_ROUNDS && last !== texts; round++) {
      last = texts
      for (const find of this.#filters.map(finderOf)) {
        const found: (readonly TextRange[])[] = []
        for (const { text, isWord } of texts.runs)
          found.push(isWord || !text ? [] : await abortable(find(text), signal))
        erase(texts.inFields(found))
      }
    }
    for (const recognizer of this.#recognizers) erase(recognizer.find(texts))
    return texts.values
  }
}
