import type { Block, Counter, Header, MediaBlock, Message, Native, Pace, ReasoningBlock, ToolCall } from '#core'
import { asMedia, memoize, parseJson } from '#core'
import { shownTools } from './deferred-tools.js'
import { countTokens } from './encodings.js'
import type { Family } from './families.js'
import { mediaTokens } from './media.js'
import { partsOf } from './passed-through.js'
import { estimates, SLICE } from './slices.js'

/** Encrypted text cannot be tokenized. Its length, less that of its envelope, is all that there is to go by. */
const ENCRYPTED = { envelope: 350, tokensPerCharacter: 0.2 }

/** What turns text into a number of tokens. */
export type TextCounter = Pick<Counter, 'encoding' | 'text'>

function sum<Item>(items: readonly Item[], tokens: (item: Item) => number): number {
  return items.reduce((total, item) => total + tokens(item), 0)
}

function objectIn(json: string): object | undefined {
  const value = parseJson(json)
  return typeof value === 'object' && value !== null ? value : undefined
}

/** Counts for a family of models, with nothing learned from usage. */
export class FamilyCounter implements Counter {
  readonly encoding: string
  readonly #family: Family
  readonly #text: (text: string) => number
  readonly #estimates: (text: string) => Iterable<number>
  /** The long texts of the one message that `countInSlices` is finishing. */
  #counted: ReadonlyMap<string, number> | undefined

  /** `own` counts text in the place of the family's table and scale. A text of over `enough` tokens is only sampled. */
  constructor(family: Family, own?: TextCounter, enough = Number.POSITIVE_INFINITY) {
    this.encoding = own?.encoding ?? family.encoding
    this.#family = family
    this.#estimates = (text) => estimates(text, (slice) => countTokens(slice, family.encoding), enough / family.scale)
    this.#text = own?.text ?? ((text) => this.#tableTokens(text) * family.scale)
  }

  /** Counts a message as `message` does, but awaits `pace` between the slices of its long texts. */
  async countInSlices(message: Message, pace: Pace): Promise<void> {
    const long: string[] = []
    const collect = (text: string): number => (text.length > SLICE ? long.push(text) : 0)
    new FamilyCounter(this.#family, { encoding: this.encoding, text: collect }).message(message)
    const counted = new Map<string, number>()
    await pace()
    for (const text of long) {
      for (const estimate of this.#estimates(text)) {
        counted.set(text, estimate)
        await pace()
      }
    }
    this.#counted = counted
    try {
      this.message(message)
    } finally {
      this.#counted = undefined
    }
  }

  #tableTokens(text: string): number {
    if (text.length <= SLICE) return countTokens(text, this.#family.encoding)
    return this.#counted?.get(text) ?? [...this.#estimates(text)].at(-1) ?? 0
  }

  text(text: string): number {
    return Math.ceil(this.#text(text))
  }

  readonly message = memoize((message: Message): number => {
    const { framing } = this.#family
    const reasoning = message.blocks.filter((block) => block.type === 'reasoning')
    // Reported reasoning tokens are exact, while the blocks hold only a summary or encrypted text.
    const reported = reasoning.length > 0 && message.role === 'assistant' ? message.usage?.reasoning : undefined
    const content = sum<Block>(message.blocks, (block) => (block.type === 'reasoning' ? 0 : this.#block(block)))
    const frame = message.role === 'tool' ? framing.result : framing.message
    return Math.ceil(frame + content + (reported || sum(reasoning, this.#block)) + this.#sent(message.native))
  })

  readonly header = memoize(({ system = [], tools = [], native }: Header): number => {
    const { framing } = this.#family
    const prompt = typeof system === 'string' ? this.#text(system) : sum(system, this.#block)
    const specs = sum(shownTools(tools), ({ native, ...spec }) => this.#text(JSON.stringify(spec)) + this.#sent(native))
    const frame = framing.request + (prompt && framing.message) + (specs && framing.tools)
    return Math.ceil(frame + prompt + specs + this.#sent(native))
  })

  /** A shortened copy of a message shares most of its blocks with the original, so they too are counted once. */
  readonly #block = memoize((block: Block): number => {
    switch (block.type) {
      case 'text':
        return this.#text(block.text) + this.#sent(block.native)
      case 'reasoning':
        return this.#reasoning(block)
      case 'tool-call':
        return this.#call(block) + this.#sent(block.native)
      case 'media':
        return mediaTokens(block, this.#family, this.#text) + this.#sent(block.native)
      case 'opaque':
        return this.#json(block.value, asMedia(block))
    }
  })

  /** A signature holds the whole reasoning, of which the text is a copy or a summary. The model sees it once. */
  #reasoning({ text, signature, native }: ReasoningBlock): number {
    const encrypted = (signature ? this.#encrypted(signature) : 0) + this.#sent(native)
    return this.#family.framing.message + Math.max(this.#text(text), encrypted)
  }

  #call({ name, arguments: json }: ToolCall): number {
    const { call, argument } = this.#family.framing
    const values = argument && objectIn(json)
    if (!values) return call + this.#text(name) + this.#text(json)
    const tagged = ([key, value]: [string, unknown]): number =>
      argument + this.#text(key) + this.#text(typeof value === 'string' ? value : JSON.stringify(value))
    return call + this.#text(name) + sum(Object.entries(values), tagged)
  }

  /** The provider-specific fields that are sent back to it. */
  #sent(native: Native | undefined): number {
    return native?.sent ? this.#json(native.sent) : 0
  }

  /** What we do not understand counts as its JSON, but for its files and what is encrypted. It may name an `upload`. */
  #json(value: unknown, upload?: MediaBlock): number {
    const { json, encrypted, files } = partsOf(value)
    const priced = files.length === 0 && upload?.mediaType.startsWith('image') ? [upload] : files
    const media = sum(priced, (file) => mediaTokens(file, this.#family, this.#text))
    return this.#text(json) + media + sum(encrypted, (text) => this.#encrypted(text))
  }

  #encrypted({ length }: string): number {
    return Math.max(1, (length - ENCRYPTED.envelope) * ENCRYPTED.tokensPerCharacter * this.#family.scale)
  }
}
