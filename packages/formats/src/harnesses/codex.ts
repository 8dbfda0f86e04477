import {
  type AssistantMessage,
  type Block,
  type ContentBlock,
  type Fields,
  isFields,
  type Message,
  type Transcript,
  textOf,
  toolCalls,
  userMessage,
} from '#core'
import { text } from '../content.js'
import { asCount, asFields, asList, asText, defined } from '../json.js'
import { addTo, pushAll } from '../lists.js'
import { readHostItem, readReplyItem } from '../openai-responses/read.js'
import type { Tally } from '../tally.js'
import { followingForks } from './codex-forks.js'
import { type Harness, leniently, Recorder, type RecordReader, timeOf } from './harness.js'

const FORMAT = 'codex'
const RECORD_TYPES: readonly unknown[] = ['session_meta', 'response_item', 'turn_context', 'event_msg', 'compacted']
/** Items that Codex keeps among the others and never sends. */
const BOOKKEEPING: readonly unknown[] = ['ghost_snapshot', 'other']
const NO_SUMMARY = '[Codex compacted the history here. Its summary is not in the transcript.]'

/** Codex has no error flag on results. A failure shows in the text before a command's output, or in JSON after it. */
const FAILED_AT_START =
  /^(?:apply_patch verification failed|\w+(?: \w+)? failed: |aborted\b|Script failed\n|failed (?:to|in) )/
const EXIT_CODE = /^(?:Process exited with code|Exit code:) (-?\d+)$/m
const EXIT_CODE_AT_END = /"metadata":\{"exit_code":(-?\d+)[^{}]*\}\}$/

function hasFailed(output: string): boolean {
  const preamble = output.slice(0, Math.max(0, output.indexOf('\nOutput:')))
  const code = (EXIT_CODE.exec(preamble) ?? EXIT_CODE_AT_END.exec(output.slice(-200)))?.[1]
  return code === undefined ? FAILED_AT_START.test(output) : code !== '0'
}

/** Matches a message in a compaction's `replacement_history` to the earlier message that it repeats. */
function fingerprint({ role, content }: Fields): string {
  return `${asText(role)}\n${asList(content)
    .map((part) => asText(asFields(part).text) ?? '')
    .join('')}`
}

function isContent(block: Block): block is ContentBlock {
  return block.type !== 'reasoning' && block.type !== 'tool-call'
}

class CodexReader implements RecordReader {
  readonly #recorder: Recorder
  #time: number | undefined
  #model: string | undefined
  #hasMeta = false
  #system: string | undefined
  /** The last reply, and its position while more items may join it. */
  #reply: AssistantMessage | undefined
  #openAt: number | undefined
  #totalTokens: unknown
  /** The message items that a compaction could keep, each with the positions of its entries. */
  #keepable: { readonly item: Fields; readonly positions: number[] }[] = []
  /** The position at which each of the person's turns began. */
  readonly #turns: number[] = []

  constructor(private readonly tally: Tally) {
    this.#recorder = new Recorder(FORMAT, tally)
  }

  add(record: Fields): void {
    this.#time = timeOf(record.timestamp)
    const { type, payload } = record
    leniently(this.tally, () => {
      // The first rollouts had no envelope: a line of metadata, and then bare items.
      if (!isFields(payload))
        return typeof type === 'string' ? this.#item(record) : 'id' in record && this.#meta(record)
      if (type === 'session_meta') this.#meta(payload)
      if (type === 'response_item') this.#item(payload)
      if (type === 'event_msg') this.#event(payload)
      if (type === 'compacted') this.#compacted(payload)
      if (type === 'turn_context') this.#context(payload)
    })
  }

  finish(): Transcript {
    return this.#recorder.transcript()
  }

  /** A fork's own metadata comes first, and then that of the session whose history it copies. */
  #meta({ base_instructions, instructions, cwd, model_provider }: Fields): void {
    if (this.#hasMeta) return
    this.#hasMeta = true
    this.#system = asText(asFields(base_instructions).text ?? base_instructions ?? instructions)
    this.#recorder.header({ system: this.#system, cwd: asText(cwd), provider: asText(model_provider) }, this.#time)
  }

  #context({ model, cwd }: Fields): void {
    this.#model = asText(model) ?? this.#model
    this.#openAt = undefined
    this.#recorder.header({ model: this.#model, cwd: asText(cwd) }, this.#time)
  }

  #item(item: Fields): void {
    if (this.#isLeftOut(item)) return
    const blocks = readReplyItem(item)
    const positions = blocks
      ? [this.#extendReply(blocks)]
      : readHostItem(item).map((message) => this.#addHostMessage(message))
    if (item.role) this.#keepable.push({ item: { role: item.role, content: item.content }, positions })
  }

  /** Newer rollouts repeat the base prompt, which the header already holds, as a message. */
  #isLeftOut(item: Fields): boolean {
    const repeatsPrompt =
      item.role === 'developer' && this.#system && fingerprint(item) === `developer\n${this.#system}`
    return Boolean(repeatsPrompt) || BOOKKEEPING.includes(item.type)
  }

  #extendReply(blocks: Block[]): number {
    if (!this.#reply || this.#openAt === undefined) {
      this.#reply = defined({ role: 'assistant', source: 'model', blocks: [], model: this.#model, stop: 'end' })
      this.#openAt = this.#recorder.message(this.#reply, this.#time)
    }
    pushAll(this.#reply.blocks, blocks)
    if (blocks.some(({ type }) => type === 'tool-call')) this.#reply.stop = 'tool-call'
    return this.#openAt
  }

  #addHostMessage(message: Message): number {
    this.#openAt = undefined
    if (message.source === 'human' && !message.native?.unsent?.joins) this.#turns.push(this.#recorder.position)
    const failed = message.role === 'tool' && hasFailed(textOf(message))
    return this.#recorder.message(failed ? { ...message, isError: true } : message, this.#time)
  }

  #event(event: Fields): void {
    const info = asFields(event.info)
    const window = asCount(event.model_context_window ?? info.model_context_window) || undefined
    if (event.type === 'token_count') this.#usage(info)
    if (event.type === 'thread_rolled_back') this.#rollBack(asCount(event.num_turns) ?? 0)
    this.#recorder.header({ window }, this.#time)
  }

  /** A `token_count` event ends a reply. Codex repeats the last count in later events, so only a new total is used. */
  #usage({ total_token_usage, last_token_usage }: Fields): void {
    const [total, last] = [asFields(total_token_usage).total_tokens, asFields(last_token_usage)]
    const input = asCount(last.input_tokens)
    if (!input || total === this.#totalTokens) return
    this.#totalTokens = total
    this.#openAt = undefined
    if (!this.#reply) return
    const details = { cacheRead: asCount(last.cached_input_tokens), reasoning: asCount(last.reasoning_output_tokens) }
    this.#reply.usage ??= defined({ input, output: asCount(last.output_tokens) ?? 0, ...details })
  }

  #rollBack(turns: number): void {
    const [position] = turns > 0 ? this.#turns.splice(-turns) : []
    if (position === undefined) return
    this.#recorder.rewind(position)
    while ((this.#keepable.at(-1)?.positions[0] ?? -1) >= position) this.#keepable.pop()
    this.#reply = undefined
  }

  /** Earlier messages that `replacement_history` repeats are kept. Its other items become the checkpoint. */
  #compacted({ message, replacement_history }: Fields): void {
    const candidates = this.#keepable.filter(({ positions }) =>
      positions.every((position) => this.#isMessageWithoutCalls(position)),
    )
    const unclaimed = new Map<string, typeof candidates>()
    for (const earlier of candidates) addTo(unclaimed, fingerprint(earlier.item), earlier)
    const kept = new Set(replacement_history ? [] : candidates.filter(({ item }) => item.role === 'user'))
    const fresh: Block[][] = []
    for (const item of asList(replacement_history).map(asFields).toReversed()) {
      const earlier = unclaimed.get(fingerprint(item))?.pop()
      if (earlier) kept.add(earlier)
      else if (!this.#isLeftOut(item))
        fresh.push(readReplyItem(item) ?? readHostItem(item).flatMap(({ blocks }): Block[] => blocks))
    }
    const blocks = fresh.reverse().flat().filter(isContent).map(withoutNativeFields)
    const summary = asText(message) ?? ''
    if (summary && !textOf({ blocks }).includes(summary)) blocks.push(text(summary))
    if (!summary && !blocks.some(({ type }) => type === 'opaque')) blocks.unshift(text(NO_SUMMARY))
    this.#keepable = candidates.filter((earlier) => kept.has(earlier))
    this.#reply = undefined
    const keep = [...new Set(this.#keepable.flatMap(({ positions }) => positions))]
    this.#recorder.compaction({ message: userMessage(blocks, 'checkpoint'), keep }, this.#time)
  }

  #isMessageWithoutCalls(position: number): boolean {
    const entry = this.#recorder.entries[position]
    return entry?.kind === 'message' && toolCalls(entry.message).length === 0
  }
}

/** A text's native fields describe the Responses item that held it, and a checkpoint is not that item. */
function withoutNativeFields(block: ContentBlock): ContentBlock {
  return block.type === 'text' ? text(block.text) : block
}

export const codex: Harness = {
  format: FORMAT,
  recognises: (record) =>
    isFields(record.payload)
      ? RECORD_TYPES.includes(record.type)
      : 'record_type' in record || ['id', 'timestamp', 'instructions'].every((key) => key in record),
  reader: (tally) => followingForks(new CodexReader(tally), tally),
}
