// The edge at which foreign history comes in. It is the one place that knows our placeholders by their text, since a
// host that hands back a rendered array has stripped their metadata.
import { type Block, type Message, type UserMessage, userMessage } from './message.js'
import { codePoints } from './middle-slice.js'
import { isOffloaded } from './placeholder.js'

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
    if (block.type === 'text' && CHECKPOINT.test(block.text)) {
      const checkpoint = userMessage([{ ...block, metadata: { offloaded: { preview: block.text } } }], 'checkpoint')
      runs.push(message.source === 'checkpoint' ? { ...message, ...checkpoint } : checkpoint)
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
export function markUnavailable(message: Message, isQuoted: (ref: string) => boolean = () => false): Message[] {
  // Each block keeps its type, so the message keeps its shape.
  const marked = { ...message, blocks: message.blocks.map((block) => markBlock(block, isQuoted)) } as Message
  return marked.role === 'user' ? setCheckpointsApart(marked) : [marked]
}
