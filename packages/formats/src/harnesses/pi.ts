import { type Fields, type Header, isFields, type Message, type Transcript, userMessage } from '#core'
import { badInput } from '../content.js'
import { asCount, asFields, asText } from '../json.js'
import type { Tally } from '../tally.js'
import {
  ABANDONED_MESSAGES,
  checkOneSession,
  type Harness,
  leniently,
  Recorder,
  type RecordReader,
  timeOf,
} from './harness.js'
import { FORMAT, readMessage } from './pi-messages.js'
import { Prompt, type PromptChange, readPromptChange } from './pi-prompt.js'
import { Tree } from './tree.js'

interface Entry {
  readonly id: string
  readonly time: number | undefined
  readonly header: Header
  readonly messages: readonly Message[]
  /** What `messages` were read from. */
  readonly wire?: Fields
  readonly prompt?: PromptChange | undefined
  /** Gives an earlier entry other content. With none, it takes that entry out of the context. */
  readonly edit?: { readonly target: unknown; readonly content: unknown }
  /** `keptFrom` is the first entry that the summary does not stand for. */
  readonly compaction?: { readonly summary: string; readonly keptFrom: string }
}

/** An id for an entry in pi's version 1, which has none: its compactions refer to entries by index, the header being 0. */
function idAt(index: number | undefined): string {
  return `#${index}`
}

function readEntry(record: Fields, id: string): Entry {
  const { type, summary, firstKeptEntryId, firstKeptEntryIndex, systemMessage, targetId, replacement } = record
  const entry = { id, time: timeOf(record.timestamp), header: {}, messages: [] }
  if (type === 'compaction') {
    const keptFrom = asText(firstKeptEntryId) ?? idAt(asCount(firstKeptEntryIndex))
    if (typeof summary !== 'string') throw badInput('a compaction has no summary')
    const prompt = isFields(systemMessage) ? readPromptChange(systemMessage) : undefined
    return { ...entry, prompt, compaction: { summary, keptFrom } }
  }
  if (type === 'context_edit') return { ...entry, edit: { target: targetId, content: asFields(replacement).content } }
  if (type === 'custom_message' || type === 'branch_summary')
    return { ...entry, wire: record, messages: readMessage(record) }
  if (type !== 'message' && !isFields(record.message)) return entry
  const message = asFields(record.message)
  if (message.role === 'system') return { ...entry, prompt: readPromptChange(message) }
  // The model is taken from replies, since a `model_change` record may name one that was never used.
  const header = { model: asText(message.model), provider: asText(message.provider) }
  return { ...entry, header, wire: message, messages: readMessage(message) }
}

/** The entries as the model was last shown them. Of several edits to one entry, the last counts. */
function edited(thread: readonly Entry[], tally: Tally): Entry[] {
  const edits = new Map(thread.flatMap(({ edit }) => (edit ? [[edit.target, edit]] : [])))
  return thread.map((entry) => {
    const edit = edits.get(entry.id)
    if (!edit || !entry.wire) return entry
    const { content } = edit
    const messages = content === undefined ? [] : leniently(tally, () => readMessage({ ...entry.wire, content }))
    if (!messages) return entry
    tally.add(`messages that a context edit ${messages.length > 0 ? 'replaced, read as edited' : 'removed, left out'}`)
    return { ...entry, messages }
  })
}

class PiReader implements RecordReader {
  readonly #tree = new Tree<Entry>()
  #session: Fields | undefined
  #index = 0
  #lastId: string | undefined
  #messages = 0

  constructor(private readonly tally: Tally) {}

  add(record: Fields, line: number): void {
    if (record.type === 'session') {
      checkOneSession(this.#session, record, line)
      this.#session = record
      return
    }
    this.#index++
    const id = asText(record.id) ?? idAt(this.#index)
    if (this.#tree.has(id)) return
    const entry = leniently(this.tally, () => readEntry(record, id))
    this.#tree.add(id, 'parentId' in record ? asText(record.parentId) : this.#lastId, entry, {
      canBeLeaf: 'parentId' in record || !record.id || record.type === 'message',
      reply: entry?.messages.some((message) => message.role === 'assistant' && message.stop !== 'error')
        ? id
        : undefined,
    })
    this.#lastId = id
    this.#messages += entry?.messages.length ?? 0
    if (record.type === 'message' && entry?.messages.length === 0 && !entry.prompt)
      this.tally.add('messages that the model never saw left out')
  }

  finish(): Transcript {
    const recorder = new Recorder(FORMAT, this.tally)
    const { cwd, modelId, provider, timestamp } = this.#session ?? {}
    recorder.header({ cwd: asText(cwd), model: asText(modelId), provider: asText(provider) }, timeOf(timestamp))
    /** For each entry, the position of the last message before it. */
    const before = new Map<string, number>()
    const thread = this.#tree.thread(this.tally)
    let last = -1
    let current = new Prompt()
    for (const { id, time, header, messages, prompt, compaction } of edited(thread, this.tally)) {
      before.set(id, last)
      // A compaction states the whole prompt again.
      if (prompt && compaction) current = new Prompt()
      recorder.header(prompt ? current.apply(prompt) : header, time)
      for (const message of messages) last = recorder.message(message, time)
      if (!compaction) continue
      const message = userMessage(compaction.summary, 'checkpoint')
      recorder.compaction({ message, through: before.get(compaction.keptFrom) }, time)
    }
    this.tally.add(ABANDONED_MESSAGES, this.#messages - thread.flatMap(({ messages }) => messages).length)
    return recorder.transcript()
  }
}

export const pi: Harness = {
  format: FORMAT,
  recognises: ({ type, timestamp, message }) =>
    timestamp !== undefined && (type === 'session' || (type === 'message' && 'role' in asFields(message))),
  reader: (tally) => new PiReader(tally),
}
