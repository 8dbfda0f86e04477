import {
  type AssistantMessage,
  type Block,
  conversationOf,
  dryRun,
  emptyState,
  type Header,
  MemoryEventLog,
  type Message,
  messageEvent,
  readOriginals,
} from '#core'
import { headerOf, type Input } from '../input.js'

/** One recorded reply, and what arrived between the reply before and this one. */
export interface Cue {
  readonly arrived: readonly Message[]
  readonly reply: AssistantMessage
}

/** A transcript as it is played back: text and calls only, and each call followed by its result. */
export interface Script {
  readonly header: Header
  readonly cues: readonly Cue[]
  /** What follows the last reply. */
  readonly rest: readonly Message[]
}

/** Drops reasoning, which is valid only after the recorded history, and media, whose cost depends on the model. */
function plainBlocks(block: Block): Block[] {
  if (block.type === 'text') return block.text.trim() ? [{ type: 'text', text: block.text }] : []
  if (block.type === 'media') return [{ type: 'text', text: `[${block.mediaType}]` }]
  if (block.type !== 'tool-call') return []
  return [{ type: 'tool-call', id: block.id, name: block.name, arguments: block.arguments }]
}

function plain(message: Message): Message[] {
  const all = message.blocks.flatMap(plainBlocks)
  const blocks = all.filter((block) => block.type === 'text')
  if (message.role === 'tool') return [{ ...message, native: undefined, blocks }]
  if (all.length === 0) return []
  if (message.role === 'assistant') return [{ role: 'assistant', source: 'model', blocks: all }]
  return [{ role: 'user', source: message.source === 'human' ? 'human' : 'harness', blocks }]
}

async function historyOf(input: Input): Promise<Message[]> {
  if ('entries' in input) return input.entries.flatMap((entry) => (entry.kind === 'message' ? entry.message : []))
  const log = await new MemoryEventLog().open('export')
  await log.append({ id: 'export', events: input.events, leaseMs: 0 })
  return (await readOriginals(log)).map(({ message }) => message).filter(({ source }) => source !== 'engine')
}

/** Leaves out the recorded compactions, model, limits and usage: playback derives different requests. */
export async function scriptOf(input: Input): Promise<Script> {
  const { system, tools, cwd } = headerOf(input)
  const events = (await historyOf(input)).flatMap(plain).map((message) => messageEvent(message))
  const cues: Cue[] = []
  let arrived: Message[] = []
  for (const message of conversationOf(dryRun(emptyState, events)).messages) {
    if (message.role !== 'assistant') arrived.push(message)
    else {
      // Consecutive replies are merged, since a request cannot end with an assistant message.
      const last = arrived.length === 0 ? cues.pop() : undefined
      const blocks = [...(last?.reply.blocks ?? []), ...message.blocks]
      cues.push({ arrived: last?.arrived ?? arrived, reply: { ...message, blocks } })
      arrived = []
    }
  }
  return { header: { system, tools, cwd }, cues, rest: arrived }
}
