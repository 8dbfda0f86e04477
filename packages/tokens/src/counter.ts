import type { Block, Counter, Header, Message, Native } from '#core'
import { countTokens, type Encoding } from './encodings.js'

const MESSAGE_FRAMING = 4
const CALL_FRAMING = 8
const REPLY_PRIMER = 3
const PICTURE = 1600

/** Counts in one encoding, with nothing learned from usage. */
export class PlainCounter implements Counter {
  readonly #counted = new WeakMap<Message | Header, number>()

  constructor(readonly encoding: Encoding) {}

  text(text: string): number {
    return countTokens(text, this.encoding)
  }

  message(message: Message): number {
    return this.#counted.get(message) ?? this.#remember(message, this.#message(message))
  }

  header(header: Header): number {
    return this.#counted.get(header) ?? this.#remember(header, this.#header(header))
  }

  #remember(subject: Message | Header, tokens: number): number {
    this.#counted.set(subject, tokens)
    return tokens
  }

  #message({ blocks, native }: Pick<Message, 'blocks' | 'native'>): number {
    return blocks.reduce((sum: number, block: Block) => sum + this.#block(block), MESSAGE_FRAMING + this.#sent(native))
  }

  #header({ system = [], tools = [], native }: Header): number {
    const blocks = typeof system === 'string' ? [{ type: 'text', text: system } as const] : system
    const prompt = blocks.length > 0 ? this.#message({ blocks }) : 0
    const specs = tools.map(({ native, ...spec }) => this.text(JSON.stringify(spec)) + this.#sent(native))
    return specs.reduce((sum, tokens) => sum + tokens, REPLY_PRIMER + prompt + this.#sent(native))
  }

  #block(block: Block): number {
    if (block.type === 'opaque') return this.text(JSON.stringify(block.value) ?? 'null')
    const sent = this.#sent(block.native)
    if (block.type === 'text') return sent + this.text(block.text)
    if (block.type === 'media') return sent + PICTURE
    if (block.type === 'reasoning') return sent + this.text(block.text) + this.text(block.signature ?? '')
    return sent + CALL_FRAMING + this.text(block.name) + this.text(block.arguments)
  }

  #sent(native: Native | undefined): number {
    return native?.sent ? this.text(JSON.stringify(native.sent)) : 0
  }
}
