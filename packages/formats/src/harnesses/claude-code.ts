import { type AssistantMessage, assistantMessage, type Fields, type Transcript, toolCalls, userMessage } from '#core'
import { asFields, asText } from '../json.js'
import { addTo } from '../lists.js'
import type { Tally } from '../tally.js'
import { type ReplyRow, type Row, readRow, stampOf, type UserRow } from './claude-code-rows.js'
import { type Harness, leniently, OFF_THREAD, Recorder, type RecordReader } from './harness.js'
import { Tree } from './tree.js'

const FORMAT = 'claude-code'

/** The last row has the final usage and the reason to stop, which older versions leave unsaid. */
function wholeReply(rows: readonly ReplyRow[]): AssistantMessage {
  const replies = rows.map(({ reply }) => reply)
  const whole: AssistantMessage = {
    ...replies.reduce((all, reply) => Object.assign(all, reply), assistantMessage([])),
    blocks: replies.flatMap(({ blocks }) => blocks),
  }
  return whole.stop || toolCalls(whole).length === 0 ? whole : { ...whole, stop: 'tool-call' }
}

/**
 * The rows of one agent. Parallel calls fork the tree and a result may be written before its call, so the thread gives
 * only the order of the replies. Each brings along all its rows, and the results of all its calls.
 */
class Agent {
  readonly tree = new Tree<Row>()
  /** How many rows hold a message. */
  size = 0
  readonly #siblings = new Map<Row, ReplyRow[]>()
  /** Rows of results, under the id of each call that they answer, and again under that id and their parent. */
  readonly #results = new Map<string, UserRow[]>()
  #lastReply: ReplyRow[] = []

  add(row: Row): void {
    if (row.kind !== 'boundary') this.size++
    if (row.kind === 'reply') {
      if (this.#lastReply[0]?.key !== row.key) this.#lastReply = []
      this.#lastReply.push(row)
      this.#siblings.set(row, this.#lastReply)
    }
    const results = row.kind === 'user' ? row.messages.filter((message) => message.role === 'tool') : []
    for (const { callId } of results) {
      for (const key of [callId, `${row.parent} ${callId}`]) addTo(this.#results, key, row as UserRow)
    }
    this.tree.add(row.id, row.parent, row, results.length === 0 && row.kind !== 'boundary')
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
    for (const [index, row] of thread.entries()) {
      const { time, cwd } = row
      if (positions.has(row.id)) continue
      if (row.kind === 'user') addUser(row)
      else if (row.kind === 'reply') {
        const rows = this.#siblings.get(row) ?? [row]
        const reply = wholeReply(rows)
        const provider = reply.model?.includes('claude') ? 'anthropic' : undefined
        recorder.header({ model: reply.model, provider, cwd }, time)
        const position = recorder.message(reply, time)
        for (const { id } of rows) positions.set(id, position)
        for (const result of this.#resultsOf(rows, onThread)) addUser(result)
      } else if (row.kind === 'summary') {
        const boundary = thread[index - 1]
        const kept = boundary?.kind === 'boundary' ? positions.get(boundary.keptFrom ?? '') : undefined
        positions.set(row.id, recorder.position)
        const through = kept === undefined ? undefined : kept - 1
        recorder.compaction({ message: userMessage(row.content, 'checkpoint'), through }, time)
      } else if (thread[index + 1]?.kind !== 'summary') {
        recorder.compaction({ message: userMessage([], 'checkpoint'), torn: 'started' }, time)
      }
    }
    tally.add(OFF_THREAD, this.size - positions.size)
    return recorder.transcript()
  }

  /** In the order of their writing. Of two results for one call, the one on the thread counts. */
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
  readonly #main = new Agent()
  readonly #side = new Agent()
  #count = 0
  #lastId: string | undefined

  constructor(private readonly tally: Tally) {}

  add(record: Fields): void {
    const agent = record.isSidechain || record.parent_tool_use_id ? this.#side : this.#main
    const id = asText(record.uuid)
    if (id === undefined || agent.tree.has(id)) return
    const stamp = stampOf(record, id, this.#count++)
    // What `claude --output-format stream-json` prints names no parents, and never forks.
    const parent = 'parentUuid' in record ? stamp.parent : this.#lastId
    if (agent === this.#main) this.#lastId = id
    const row = leniently(this.tally, () => readRow(record, { ...stamp, parent }))
    if (row) agent.add(row)
    else agent.tree.add(id, parent)
    if (!row && asFields(record.attachment).type)
      this.tally.add('attachments left out, such as reminders and hook output')
  }

  /** A subagent's own file holds nothing but its sidechain. */
  finish(): Transcript {
    if (this.#main.size === 0) return this.#side.transcript(this.tally)
    this.tally.add('messages of subagents left out', this.#side.size)
    return this.#main.transcript(this.tally)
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
