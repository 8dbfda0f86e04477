import { type Block, isTextBlock, type Message, type TextBlock, type ToolCall } from './message.js'
import { codePoints, type Ends, sliceMiddle } from './middle-slice.js'
import type { Node } from './pairing.js'
import { isOffloaded, refOf } from './placeholder.js'

/** What to take out of a message. What is not named stays. */
export interface Removal {
  /** The middle of its text, across all text blocks. */
  readonly text?: Ends | undefined
  /** Stands in the place of the text that went. */
  readonly gist?: string | undefined
  /** The middle of each long string in the arguments of the calls that `only` accepts. */
  readonly arguments?: (Ends & { only?: (call: ToolCall) => boolean }) | undefined
  /** Pictures and files. */
  readonly media?: boolean | undefined
  /** Reasoning, and blocks that we do not understand. */
  readonly opaque?: boolean | undefined
}

/** A cut that frees less than this is not worth its marker. */
const MIN_REMOVED = 80
/** Arguments that stay this many times longer than one string may be have their bulk in structure, not in strings. */
const MAX_STRINGS = 4

function marker(what: string, ref: string): string {
  return `[${what} offloaded; ref ${ref}]`
}

function placeholder(text: string, preview: string, ref: string, of?: TextBlock): TextBlock {
  return { ...of, type: 'text', text, metadata: { offloaded: { preview, ref } } }
}

/** The text that a block holds of the original: a placeholder's marker is no part of it. */
export function originalText(block: TextBlock): string {
  return isOffloaded(block) ? block.metadata.offloaded.preview : block.text
}

/** In code points, without markers. */
export function textSize({ blocks }: { blocks: readonly Block[] }): number {
  return blocks.filter(isTextBlock).reduce((sum, block) => sum + codePoints(originalText(block)), 0)
}

/** One marker stands where the cut begins. A block that the cut swallows whole goes. */
function cutText(blocks: readonly Block[], ends: Ends, gist: string | undefined, ref: string): readonly Block[] {
  const texts = blocks.filter(isTextBlock)
  const slices = sliceMiddle(texts.map(originalText), ends)
  const removed = slices.reduce((sum, slice) => sum + slice.removed, 0)
  if (removed < MIN_REMOVED) return blocks
  // What went earlier is not known here, so a second cut gives no figure rather than a wrong one.
  const note = marker(texts.some(isOffloaded) ? 'text' : `${removed} characters`, ref)
  const first = slices.findIndex((slice) => slice.removed > 0)
  let index = -1
  return blocks.flatMap((block): Block[] => {
    const slice = isTextBlock(block) ? slices[++index] : undefined
    if (!isTextBlock(block) || !slice || slice.removed === 0) return [block]
    const parts = [slice.head, ...(index === first ? [note, gist] : []), slice.tail].filter(Boolean)
    return parts.length === 0 ? [] : [placeholder(parts.join('\n'), slice.head + slice.tail, ref, block)]
  })
}

function cutString(text: string, ends: Ends, ref: string): string {
  const [slice] = sliceMiddle([text], ends)
  return slice && slice.removed >= MIN_REMOVED ? slice.head + marker('text', ref) + slice.tail : text
}

const JSON_STRING = /"[^"\\]*(?:\\.[^"\\]*)*"(\s*:)?/g

/** Rewrites string values in place, so that numbers, key order and spacing stay as the model wrote them. */
function cutJson(json: string, ends: Ends, ref: string): string {
  const cut = json.replace(JSON_STRING, (literal, colon) => {
    if (colon || literal.length < ends.head + ends.tail + MIN_REMOVED) return literal
    const value: string = JSON.parse(literal)
    const shorter = cutString(value, ends, ref)
    return shorter === value ? literal : JSON.stringify(shorter)
  })
  if (cut.length <= MAX_STRINGS * (ends.head + ends.tail + 2 * MIN_REMOVED)) return cut
  return JSON.stringify({ shortened: cutString(json, ends, ref) })
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text)
    return true
  } catch {
    return false
  }
}

/** JSON stays JSON, because providers refuse anything else. Free text is cut as text. */
function cutArguments(call: ToolCall, ends: Ends, ref: string): ToolCall {
  const cut = (isJson(call.arguments) ? cutJson : cutString)(call.arguments, ends, ref)
  if (call.arguments.length - cut.length < MIN_REMOVED / 2) return call
  return { ...call, arguments: cut, metadata: { offloaded: { preview: '', ref } } }
}

function cutBlock(block: Block, removal: Removal, ref: string): Block {
  const gone = (what: string): Block => placeholder(marker(what, ref), '', ref)
  switch (block.type) {
    case 'tool-call': {
      const wanted = removal.arguments && (removal.arguments.only?.(block) ?? true)
      return wanted ? cutArguments(block, removal.arguments, ref) : block
    }
    case 'media':
      return removal.media ? gone(block.mediaType) : block
    case 'reasoning':
      return removal.opaque ? gone('reasoning') : block
    case 'opaque':
      return removal.opaque && !block.compaction ? gone('a block') : block
    case 'text':
      return block
  }
}

/**
 * The one way in which content leaves a node: a copy of its message in which placeholders stand for what went.
 * Undefined if there is nothing to take out. A placeholder shrinks further under the same ref.
 */
export function offload(node: Node, removal: Removal): Message | undefined {
  const { message } = node
  const ref = refOf(node)
  const shortened = removal.text ? cutText(message.blocks, removal.text, removal.gist, ref) : message.blocks
  const blocks = shortened.map((block) => cutBlock(block, removal, ref))
  const same =
    blocks.length === message.blocks.length && blocks.every((block, index) => block === message.blocks[index])
  // Each block keeps its type or becomes text, so the message keeps its shape.
  return same ? undefined : ({ ...message, blocks } as Message)
}
