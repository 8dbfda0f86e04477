import {
  type AssistantMessage,
  type Fields,
  isFields,
  type Message,
  type NativeCompaction,
  type Transcript,
  userMessage,
} from '#core'
import { readContent } from '../content.js'
import { asCount, asFields, asList, asText } from '../json.js'
import type { Tally } from '../tally.js'
import { FORMAT, readHeader, readPart, readReply, readResult, readUser, STOPS } from './dsh-messages.js'
import {
  checkOneSession,
  type Harness,
  leniently,
  Recorder,
  type RecordReader,
  TORN_COMPACTION,
  timeOf,
} from './harness.js'

/** The positions of the transcript entries that one message of the harness covers: many, if it is a summary. */
interface EntryRange {
  readonly from: number
  readonly through: number
}

/** A compaction that has started and not ended. Once its replacement has landed, it has a position. */
type Bracket = { readonly compaction: Omit<NativeCompaction, 'kind'> } | { readonly position: number }

class DshReader implements RecordReader {
  readonly #recorder: Recorder
  /** By the harness's seq, which its compactions refer to. A record without one is numbered by counting. */
  readonly #ranges = new Map<unknown, EntryRange>()
  #nextSeq = 0
  #time: number | undefined
  #session: Fields | undefined
  #stop: AssistantMessage['stop']
  #bracket: Bracket | undefined

  constructor(private readonly tally: Tally) {
    this.#recorder = new Recorder(FORMAT, tally)
  }

  add(record: Fields, line: number): void {
    if (record.type === 'session') {
      checkOneSession(this.#session, record, line)
      this.#session = record
      this.#recorder.header({ cwd: asText(record.cwd) }, timeOf(record.createdAt) || undefined)
      return
    }
    const data = asFields(record.data)
    const seq = asCount(record.seq ?? record.seq0) ?? this.#nextSeq
    // A packed row stands for as many events as it has pieces.
    const isPacked = asText(record.type)?.endsWith('-chunks')
    this.#nextSeq = seq + (isPacked ? asList(data.texts ?? data.args).length : 1)
    this.#time = timeOf(record.time) || undefined
    leniently(this.tally, () =>
      isFields(record.surfaceOp) ? this.#replace(record, data, seq) : this.#event(record, data, seq),
    )
  }

  finish(): Transcript {
    this.#recordUnfinished()
    return this.#recorder.transcript()
  }

  /** `tool/call` events and streamed text are ignored, since the `assistant/message` repeats them. */
  #event({ type }: Fields, data: Fields, seq: number): void {
    const { chunk, model, provider, contextWindow } = data
    if (type === 'user/message') this.#append(readUser(data), seq)
    else if (type === 'tool/result') this.#append(readResult(data), seq)
    else if (type === 'assistant/message') {
      this.#append(readReply(data, data.interrupted ? 'aborted' : this.#stop), seq)
      this.#stop = undefined
    } else if (asFields(chunk).type === 'finish') this.#stop = STOPS.get(asFields(asFields(chunk).reason).kind)
    else if (type === 'request/header') this.#recorder.header(readHeader(data), this.#time)
    else if (type === 'request/context') {
      const window = asCount(contextWindow) || undefined
      this.#recorder.header({ model: asText(model), provider: asText(provider), window }, this.#time)
    } else if (type === 'compaction/start') {
      this.#recordUnfinished()
      this.#bracket = { compaction: { message: userMessage([], 'checkpoint'), torn: 'started' } }
    } else if (type === 'compaction/summary') this.#summarized(data)
    else if (type === 'compaction/end') this.#bracket = undefined
  }

  #append(message: Message, seq: number): void {
    const position = this.#recorder.message(message, this.#time)
    this.#ranges.set(seq, { from: position, through: position })
  }

  #rangeOf({ start, end, startSeq = start, endSeq = end }: Fields): EntryRange | undefined {
    const [first, last] = [this.#ranges.get(startSeq), this.#ranges.get(endSeq)]
    return first && last && { from: first.from, through: last.through }
  }

  #summarized({ summary, shadowedRange }: Fields): void {
    const range = this.#rangeOf(asFields(shadowedRange))
    const message = userMessage(readContent(summary, readPart), 'checkpoint')
    if (range) this.#bracket = { compaction: { message, ...range, torn: 'summarized' } }
  }

  #replace({ type, surfaceOp }: Fields, data: Fields, seq: number): void {
    const range = this.#rangeOf(asFields(surfaceOp))
    if (range) this.#ranges.set(seq, range)
    if (type !== 'user/message') this.tally.add('copies that the harness shortened left out, for their originals')
    else if (!range) {
      this.tally.add('compactions of messages that the file lacks, kept as messages')
      this.#append(userMessage(readContent(data.content, readPart), 'checkpoint'), seq)
      this.#bracket = undefined
    } else {
      const message = userMessage(readContent(data.content, readPart), 'checkpoint')
      this.#bracket &&= { position: this.#recorder.position }
      this.#recorder.compaction({ message, ...range }, this.#time)
    }
  }

  /** If a compaction started and never ended, records it as torn, with the stage that it reached. */
  #recordUnfinished(): void {
    const bracket = this.#bracket
    this.#bracket = undefined
    if (!bracket) return
    if ('compaction' in bracket) {
      this.#recorder.compaction(bracket.compaction, this.#time)
      return
    }
    const entry = this.#recorder.entries[bracket.position]
    if (entry?.kind === 'compaction') this.#recorder.entries[bracket.position] = { ...entry, torn: 'replaced' }
    this.tally.add(TORN_COMPACTION)
  }
}

export const dsh: Harness = {
  format: FORMAT,
  recognises: ({ type, createdAt, data }) =>
    type === 'session' ? createdAt !== undefined : 'turn' in asFields(data) || isFields(asFields(data).source),
  reader: (tally) => new DshReader(tally),
}
