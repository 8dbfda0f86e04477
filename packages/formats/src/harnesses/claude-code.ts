import { type AssistantMessage, assistantMessage, type Fields, type Transcript, toolCalls, userMessage } from '#core'
import { asFields, asText } from '../json.js'
import { addTo } from '../lists.js'
import type { Tally } from '../tally.js'
import { restoreResults } from './claude-code-results.js'
import { metadataOf, type ReplyRow, type Row, readRow, type UserRow } from './claude-code-rows.js'
import { ABANDONED_MESSAGES, type Harness, leniently, type Nearby, Recorder, type RecordReader } from './harness.js'
import { Tree } from './tree.js'

const FORMAT = 'claude-code'

/** Merges the rows of one reply. The last has the final usage and the stop reason, which older versions omit. */
function wholeReply(rows: readonly ReplyRow[]): AssistantMessage {
  const replies = rows.map(({ reply }) => reply)
  const whole: AssistantMessage = {
    ...replies.reduce((all, reply) => Object.assign(all, reply), assistantMessage([])),
    blocks: replies.flatMap(({ blocks }) => blocks),
  }
  return whole.stop || toolCalls(whole).length === 0 ? whole : { ...whole, stop: 'tool-call' }
}

/** The neighbours of each boundary and summary. Attachments may stand between the two, and are passed over. */
function neighbours(thread: readonly Row[]): Map<Row, { before: Row | undefined; after: Row | undefined }> {
  const rows = thread.filter(({ kind }) => kind !== 'user' && kind !== 'prompt')
  return new Map(rows.map((row, index) => [row, { before: rows[index - 1], after: rows[index + 1] }]))
}

/**
 * The rows of one agent. Parallel calls fork the tree and a result may be written before its call, so the thread gives
 * only the order of the replies. A reply's other rows, and the results of its calls, are looked up by id.
 */
class AgentRows {
  readonly tree = new Tree<Row>()
  /** How many rows hold a message. */
  size = 0
  readonly #siblings = new Map<Row, ReplyRow[]>()
  /** Rows that hold results, by call id. Ids can repeat, so they are also listed by parent row and call id. */
  readonly #results = new Map<string, UserRow[]>()
  /** What the harness wrote in the user's role, by parent row. */
  readonly #notes = new Map<string | undefined, UserRow[]>()
  #lastReply: ReplyRow[] = []

  add(row: Row): void {
    const isMessage = row.kind !== 'boundary' && row.kind !== 'prompt'
    if (isMessage) this.size++
    if (row.kind === 'reply') {
      if (this.#lastReply[0]?.key !== row.key) this.#lastReply = []
      this.#lastReply.push(row)
      this.#siblings.set(row, this.#lastReply)
    }
    const results = row.kind === 'user' ? row.messages.filter((message) => message.role === 'tool') : []
    if (row.kind === 'user' && row.messages.every(({ role, source }) => role === 'user' && source === 'harness'))
      addTo(this.#notes, row.parent, row)
    for (const { callId } of results) {
      for (const key of [callId, `${row.parent} ${callId}`]) addTo(this.#results, key, row as UserRow)
    }
    this.tree.add(row.id, row.parent, row, {
      canBeLeaf: isMessage && results.length === 0,
      reply: row.kind === 'reply' && row.reply.stop !== 'error' ? row.key : undefined,
    })
  }

  transcript(tally: Tally): Transcript {
    const recorder = new Recorder(FORMAT, tally)
    const thread = this.tree.thread(tally)
    const onThread = new Set(thread)
    const positions = new Map<string, number>()
    const addUser = (row: UserRow): void => {
      if (positions.has(row.id)) return
      positions.set(row.id, recorder.position)
      for (const message of row.messages) recorder.message(message, row.time)
    }
    let boundaryAt = 0
    const around = neighbours(thread)
    for (const row of thread) {
      const { time, cwd } = row
      if (positions.has(row.id)) continue
      if (row.kind === 'user') addUser(row)
      else if (row.kind === 'prompt') recorder.header(row.header, time)
      else if (row.kind === 'reply') {
        const rows = this.#siblings.get(row) ?? [row]
        const reply = wholeReply(rows)
        const provider = reply.model?.includes('claude') ? 'anthropic' : undefined
        recorder.header({ model: reply.model, provider, cwd }, time)
        const position = recorder.message(reply, time)
        for (const { id } of rows) positions.set(id, position)
        const results = this.#resultsOf(rows, onThread)
        // A note that a result brings, such as a skill's text, is off the thread if that result is.
        const notes = results.flatMap((result) => (onThread.has(result) ? [] : (this.#notes.get(result.id) ?? [])))
        for (const answer of [...results, ...notes]) addUser(answer)
      } else if (row.kind === 'summary') {
        const boundary = around.get(row)?.before
        const kept = boundary?.kind === 'boundary' ? positions.get(boundary.keptFrom ?? '') : undefined
        positions.set(row.id, recorder.position)
        // What was written after the boundary, such as CLAUDE.md, belongs to the new context.
        const stays = kept ?? (boundary?.kind === 'boundary' ? boundaryAt : undefined)
        const through = stays === undefined ? undefined : stays - 1
        recorder.compaction({ message: userMessage(row.content, 'checkpoint'), through }, time)
      } else if (around.get(row)?.after?.kind === 'summary') boundaryAt = recorder.position
      else {
        recorder.compaction({ message: userMessage([], 'checkpoint'), torn: 'started' }, time)
      }
    }
    tally.add(ABANDONED_MESSAGES, this.size - positions.size)
    return recorder.transcript()
  }

  /** The results of a reply's calls, in file order. Of two results for one call, the one on the thread wins. */
  #resultsOf(rows: readonly ReplyRow[], onThread: ReadonlySet<Row>): UserRow[] {
    const found = rows.flatMap(({ id: parent, reply }) =>
      toolCalls(reply).flatMap(({ id }) => {
        const named = this.#results.get(id) ?? []
        const candidates = named.length === 1 ? named : (this.#results.get(`${parent} ${id}`) ?? [])
        return candidates.find((row) => onThread.has(row)) ?? candidates.at(-1) ?? []
      }),
    )
    return found.sort((a, b) => a.index - b.index)
  }
}

class ClaudeCodeReader implements RecordReader {
  readonly #main = new AgentRows()
  readonly #subagents = new AgentRows()
  #count = 0
  #lastId: string | undefined

  constructor(private readonly tally: Tally) {}

  add(record: Fields): void {
    const agent = record.isSidechain || record.parent_tool_use_id ? this.#subagents : this.#main
    const id = asText(record.uuid)
    if (id === undefined || agent.tree.has(id)) return
    const metadata = metadataOf(record, id, this.#count++)
    // What `claude --output-format stream-json` prints names no parents, and never forks.
    const parent = 'parentUuid' in record ? metadata.parent : this.#lastId
    if (agent === this.#main) this.#lastId = id
    const row = leniently(this.tally, () => readRow(record, { ...metadata, parent }))
    if (row) agent.add(row)
    else agent.tree.add(id, parent)
    if (!row && asFields(record.attachment).type)
      this.tally.add('attachments left out, such as reminders and hook output')
  }

  /** A file with only subagent rows is that subagent's own file, so they are its conversation. */
  async finish(nearby: Nearby | undefined): Promise<Transcript> {
    const agent = this.#main.size === 0 ? this.#subagents : this.#main
    if (agent === this.#main) this.tally.add('messages of subagents left out', this.#subagents.size)
    const transcript = agent.transcript(this.tally)
    await restoreResults(transcript.entries, nearby, this.tally)
    return { ...transcript, warnings: this.tally.lines() }
  }
}

export const claudeCode: Harness = {
  format: FORMAT,
  recognises: (record) =>
    typeof record.uuid === 'string'
      ? 'parentUuid' in record || 'session_id' in record
      : 'leafUuid' in record || record.type === 'file-history-snapshot',
  reader: (tally) => new ClaudeCodeReader(tally),
}
