// Recognises our own placeholders and checkpoints in a history that a host hands back. They have lost their metadata
// on the way through the provider's format, so only their text is left to go by.

import { type Block, type Message, type TextBlock, type UserMessage, userMessage } from '../model/message.js'
import { CHECKPOINT_OPENING, MARKER } from '../model/notes.js'
import { codePoints } from '../shorten/middle-slice.js'
import { isOffloaded } from '../shorten/placeholder.js'

const MARKER_INSIDE = new RegExp(MARKER.pattern)
const MARKER_LINE = new RegExp(`^${MARKER.pattern}$`, 'm')
const CHECKPOINT = new RegExp(`^${CHECKPOINT_OPENING.pattern}`)

function markerIn(block: Block): { ref: string; start: number; end: number } | undefined {
  const found =
    block.type === 'tool-call'
      ? MARKER_INSIDE.exec(block.arguments)
      : block.type === 'text' && MARKER_LINE.exec(block.text)
  return found ? { ref: found[2] ?? '', start: found.index, end: found.index + found[0].length } : undefined
}

/** The refs of what looks like placeholders in a message. */
export function markedRefs({ blocks }: Message): string[] {
  return blocks.flatMap((block) => markerIn(block)?.ref ?? [])
}

function isCheckpoint(block: Block): block is TextBlock {
  return block.type === 'text' && CHECKPOINT.test(block.text)
}

function markBlock(block: Block, isQuoted: (ref: string) => boolean): Block {
  const marker = markerIn(block)
  if (!marker || (!isOffloaded(block) && isQuoted(marker.ref))) return block
  if (block.type === 'tool-call') return { ...block, metadata: { offloaded: { preview: '' } } }
  if (block.type !== 'text') return block
  const head = block.text.slice(0, Math.max(0, marker.start - 1))
  const tail = block.text.slice(marker.end + 1)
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
