// The edge at which foreign history comes in. It is the one place that knows our placeholders by their text, since a
// host that hands back a rendered array has stripped their metadata.
import { type Block, type Message, type TextBlock, type UserMessage, userMessage } from '../model/message.js'
import { codePoints } from '../shorten/middle-slice.js'
import { isOffloaded } from '../shorten/placeholder.js'

const MARKER = /\[[\w /*+.-]{1,100} offloaded; ref (\d{1,15}-[0-9a-f]{5})\]/
const MARKER_LINE = new RegExp(`^${MARKER.source}$`, 'm')
const CHECKPOINT = /^\[Checkpoint(?:, ref [\w-]+)?\. Earlier messages were taken out/

function markerIn(block: Block): RegExpExecArray | null {
  if (block.type === 'tool-call') return MARKER.exec(block.arguments)
  return block.type === 'text' && block.text.includes(' offloaded; ref ') ? MARKER_LINE.exec(block.text) : null
}

/** The refs of what looks like placeholders in a message. */
export function markedRefs({ blocks }: Message): string[] {
  return blocks.flatMap((block) => markerIn(block)?.[1] ?? [])
}

function isCheckpoint(block: Block): block is TextBlock {
  return block.type === 'text' && CHECKPOINT.test(block.text)
}

function markBlock(block: Block, isQuoted: (ref: string) => boolean): Block {
  const marker = markerIn(block)
  if (!marker || (!isOffloaded(block) && isQuoted(marker[1] ?? ''))) return block
  if (block.type === 'tool-call') return { ...block, metadata: { offloaded: { preview: '' } } }
  if (block.type !== 'text') return block
  const head = block.text.slice(0, Math.max(0, marker.index - 1))
  const tail = block.text.slice(marker.index + marker[0].length + 1)
  return { ...block, metadata: { offloaded: { preview: head + tail, gap: codePoints(head) } } }
}

/** A request joins a checkpoint to its neighbours. Here it stands alone again, so that it is not the user's word. */
function setCheckpointsApart(message: UserMessage): UserMessage[] {
  const runs: UserMessage[] = []
  let run: UserMessage | undefined
  for (const block of message.blocks) {
    if (isCheckpoint(block) && message.blocks.length > 1) {
      runs.push(userMessage([block], 'checkpoint'))
      run = undefined
    } else if (run) run.blocks.push(block)
    else {
      run = { ...message, blocks: [block] }
      runs.push(run)
    }
  }
  return runs.length > 0 ? runs : [message]
}

/**
 * The message with each rendered placeholder and checkpoint marked as offloaded with no ref: its original is in a log
 * that we do not have. `isQuoted` tells the refs that a message only mentions, as a tool's output may.
 */
export function markedUnavailable(message: Message, isQuoted: (ref: string) => boolean = () => false): Message {
  const blocks = message.blocks.map((block) =>
    message.role === 'user' && isCheckpoint(block)
      ? { ...block, metadata: { offloaded: { preview: block.text } } }
      : markBlock(block, isQuoted),
  )
  const isWhole = message.role === 'user' && blocks.length === 1 && blocks.every(isCheckpoint)
  // Each block keeps its type, so the message keeps its shape.
  return { ...message, blocks, ...(isWhole && { source: 'checkpoint' }) } as Message
}

/** The same, with each checkpoint in a message of its own. An import does not do this, as it must export unchanged. */
export function asHandedBack(message: Message, isQuoted?: (ref: string) => boolean): Message[] {
  const marked = markedUnavailable(message, isQuoted)
  return marked.role === 'user' ? setCheckpointsApart(marked) : [marked]
}
