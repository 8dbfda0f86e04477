// What a host sent to a provider, or the provider answered, is known to suit that provider, so it is kept as it is.
// What a harness recorded, or a caller built, is repaired. A hint on each message, tool and system block tells which.
import { type Block, type Conversation, type Fields, type Message, type Native, placeholderRef } from '#core'
import { withoutCredentials } from './credentials.js'
import { defined } from './json.js'
import { type HasNative, type Hints, hintsOf, withHints } from './native.js'

export type Provenance = NonNullable<Hints['given']>

/** Fields that writers make themselves. Another spelling of one is a matter of form, and tells the model nothing new. */
const STRUCTURAL = new Set(
  `type role content text refusal id status name function custom tool_calls function_call tool_call_id call_id
  tool_use_id is_error input arguments action operation output summary thinking signature data encrypted_content
  source image_url input_audio file file_data file_url key lengths json response_metadata`.split(/\s+/),
)
/** Fields of a response that providers do not take back. */
const OUTPUT_ONLY = /^(?:annotations|audio|created_by|index|logprobs|parsed(?:_\w+)?)$/

/** Fields that we do not know become `sent`, so that they are counted, and stay with a message that is shortened. */
function withUnknownSent(native: Native, given: Provenance): Native {
  const { keys, ...hints } = hintsOf({ native })
  if (!keys) return native
  const isSent = ([key, value]: [string, unknown]): boolean =>
    value !== null && !STRUCTURAL.has(key) && !(given === 'reply' && OUTPUT_ONLY.test(key))
  const entries = Object.entries(keys)
  if (!entries.some(isSent)) return native
  const rest = entries.filter((entry) => !isSent(entry))
  const unsent: Fields = rest.length > 0 ? { ...hints, keys: Object.fromEntries(rest) } : hints
  const sent = { ...native.sent, ...Object.fromEntries(entries.filter(isSent)) }
  return defined({ format: native.format, sent, unsent: Object.keys(unsent).length > 0 ? unsent : undefined })
}

/** Prepares what a codec has just read for the log, in place. A recording has no provenance. */
export class Intake {
  readonly #format: string
  readonly #given: Provenance | undefined

  constructor(format: string, given: Provenance | undefined) {
    this.#format = format
    this.#given = given
  }

  conversation({ header, messages }: Conversation): void {
    if (header.native) header.native = withoutCredentials(header.native)
    if (header.native) this.#mark(header)
    for (const tool of header.tools ?? []) {
      const hadCredentials = withoutCredentials(tool.native) !== tool.native
      this.#mark(this.#take(tool))
      if (hadCredentials) tool.native = withHints(this.#format, tool, { needsHost: true }).native
    }
    for (const block of Array.isArray(header.system) ? header.system : [])
      if (block.native) this.#mark(this.#take(block))
    for (const message of messages) this.message(message)
  }

  /** A reply that no repair would touch needs no hint. */
  message(message: Message, needsHint = true): void {
    const blocks: readonly Block[] = message.blocks
    for (const block of blocks) if (block.type !== 'opaque') this.#take(block)
    this.#take(message)
    if (needsHint)
      this.#mark(
        message,
        blocks.some(({ type }) => type === 'reasoning'),
      )
  }

  #take<T extends { native?: Native | undefined }>(item: T): T {
    if (!item.native) return item
    const clean = withoutCredentials(item.native)
    item.native = this.#given ? withUnknownSent(clean, this.#given) : clean
    return item
  }

  #mark(item: { native?: Native | undefined }, reasoned = false): void {
    if (!this.#given) return
    const { native } = item
    const hints = reasoned ? { given: this.#given, reasoned } : { given: this.#given }
    item.native = native
      ? { ...native, unsent: { ...native.unsent, ...hints } }
      : { format: this.#format, unsent: hints }
  }
}

/** Undefined for what came in another format. */
export function provenanceOf(item: HasNative, format: string): Provenance | undefined {
  return item.native?.format === format ? hintsOf(item).given : undefined
}

/** Whether we have shortened the message, or taken its reasoning, since it was read. */
export function wasEdited(message: Message): boolean {
  const hasReasoning = message.blocks.some(({ type }) => type === 'reasoning')
  return placeholderRef(message) !== undefined || (hintsOf(message).reasoned === true && !hasReasoning)
}
