import { parseJson } from '../base/json.js'
import {
  type Block,
  isTextBlock,
  type Message,
  type Offloaded,
  type TextBlock,
  type ToolCall,
} from '../model/message.js'
import { MARKER } from '../model/notes.js'
import type { Node } from '../model/pairing.js'
import { cutJson } from './json-text.js'
import { codePoints, type Ends, sliceMiddle } from './middle-slice.js'
import { isOffloaded, refOf } from './placeholder.js'

/** What to take out of a message. What is not named stays. */
export interface Removal {
  /** The middle of its text, across all text blocks. */
  readonly text?: Ends | undefined
  /** A summary of the removed text, shown before the marker. It counts as part of the preview, so a later cut may take it. */
  readonly gist?: string | undefined
  /** All its text, for this to stand before the marker. Unlike a gist it may be longer, as it may draw on other messages. */
  readonly excerpt?: string | undefined
  /** The middle of each long string in the arguments of the calls that `only` accepts. */
  readonly arguments?: (Ends & { only?: (call: ToolCall) => boolean }) | undefined
  /** These strings in the arguments of its calls, whole. */
  readonly strings?: readonly string[] | undefined
  /** Pictures and files. */
  readonly media?: boolean | undefined
  /** Reasoning, and blocks that we do not understand. */
  readonly opaque?: boolean | undefined
  /** @internal Only the pictures and files at these places among its blocks. It does not combine with `text`. */
  readonly blocks?: ReadonlySet<number> | undefined
  /** @internal The texts at these places among its blocks, whole. It does not combine with `text`. */
  readonly texts?: ReadonlySet<number> | undefined
}

/** A cut that frees less than this is not worth its marker. */
const MIN_REMOVED = 80
/** If cutting each string leaves arguments this many times the length of one cut string, nested values are cut too. */
const MAX_STRINGS = 4
/** The most markers in one message. With a marker each, thousands of pictures would still fill a window. */
const MAX_MARKERS = 16

function marker(what: string, ref: string): string {
  return MARKER.write({ what, ref })
}

function placeholder(text: string, offloaded: Offloaded, of?: TextBlock): TextBlock {
  return { ...of, type: 'text', text, metadata: { offloaded } }
}

/** The text that a block holds of the original: a placeholder's marker is no part of it. */
export function originalText(block: TextBlock): string {
  return isOffloaded(block) ? block.metadata.offloaded.preview : block.text
}

/** In code points, without markers. */
export function textSize({ blocks }: { blocks: readonly Block[] }): number {
  return blocks.filter(isTextBlock).reduce((sum, block) => sum + codePoints(originalText(block)), 0)
}

function gapOf(block: TextBlock): number | undefined {
  return block.metadata?.offloaded.gap
}

/** Ends that stop at the gap of an earlier cut, so that text from its two sides is never joined without a marker. */
function withinGap(texts: readonly TextBlock[], { head, tail }: Ends): Ends {
  const index = texts.findIndex((block) => gapOf(block) !== undefined)
  const block = texts[index]
  if (!block) return { head, tail }
  const gap = textSize({ blocks: texts.slice(0, index) }) + (gapOf(block) ?? 0)
  return { head: Math.min(head, gap), tail: Math.min(tail, textSize({ blocks: texts }) - gap) }
}

function lines(...parts: (string | undefined)[]): string {
  return parts.filter(Boolean).join('\n')
}

/** One marker stands where the cut begins. A block that the cut swallows whole goes. */
function cutText(blocks: readonly Block[], ends: Ends, gist: string | undefined, ref: string): readonly Block[] {
  const texts = blocks.filter(isTextBlock)
  if (textSize({ blocks }) - ends.head - ends.tail - codePoints(gist ?? '') < MIN_REMOVED) return blocks
  const slices = sliceMiddle(texts.map(originalText), withinGap(texts, ends))
  const removed = slices.reduce((sum, slice) => sum + slice.removed, 0)
  // How much an earlier cut removed is not known here, so a second cut's marker gives no number of characters.
  const note = marker(texts.some((block) => gapOf(block) !== undefined) ? 'text' : `${removed} characters`, ref)
  let marked = false
  return blocks.flatMap((block): Block[] => {
    if (!isTextBlock(block)) return [block]
    const slice = slices.shift()
    if (!slice || (slice.removed === 0 && gapOf(block) === undefined)) return [block]
    const head = marked ? slice.head : lines(slice.head, gist)
    const text = lines(head, marked ? undefined : note, slice.tail)
    marked = true
    return text ? [placeholder(text, { preview: head + slice.tail, ref, gap: codePoints(head) }, block)] : []
  })
}

function withExcerpt(blocks: readonly Block[], excerpt: string, ref: string): Block[] {
  const block = placeholder(lines(excerpt, marker('text', ref)), { preview: excerpt, ref, gap: codePoints(excerpt) })
  return [block, ...blocks.filter((other) => !isTextBlock(other))]
}

function cutString(text: string, ends: Ends, ref: string): string | undefined {
  if (text.length < ends.head + ends.tail + MIN_REMOVED) return undefined
  const [slice] = sliceMiddle([text], ends)
  return slice && slice.removed >= MIN_REMOVED ? slice.head + marker('text', ref) + slice.tail : undefined
}

/** JSON stays JSON, because providers refuse anything else. Free text is cut as text. */
function cutArguments(call: ToolCall, ends: Ends, ref: string): ToolCall {
  const cut = (text: string): string | undefined => cutString(text, ends, ref)
  const limit = MAX_STRINGS * (ends.head + ends.tail + 2 * MIN_REMOVED)
  const shorter = parseJson(call.arguments) === undefined ? cut(call.arguments) : cutJson(call.arguments, limit, cut)
  return withArguments(call, shorter, ref)
}

function cutStrings(call: ToolCall, strings: readonly string[], ref: string): ToolCall {
  if (parseJson(call.arguments) === undefined) return call
  const cut = (text: string): string | undefined =>
    strings.includes(text) ? cutString(text, { head: 0, tail: 0 }, ref) : undefined
  return withArguments(call, cutJson(call.arguments, Number.POSITIVE_INFINITY, cut), ref)
}

function withArguments(call: ToolCall, shorter: string | undefined, ref: string): ToolCall {
  if (shorter === undefined || shorter.length >= call.arguments.length) return call
  return { ...call, arguments: shorter, metadata: { offloaded: { preview: '', ref } } }
}

function cutBlock(block: Block, removal: Removal, ref: string): Block {
  const gone = (what: string): Block => placeholder(marker(what, ref), { preview: '', ref })
  switch (block.type) {
    case 'tool-call': {
      const wanted = removal.arguments && (removal.arguments.only?.(block) ?? true)
      const call = removal.strings ? cutStrings(block, removal.strings, ref) : block
      return wanted ? cutArguments(call, removal.arguments, ref) : call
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

/** Past the first few, one marker stands for all the blocks that went whole. */
function withFewMarkers(before: readonly Block[], after: readonly Block[], ref: string): readonly Block[] {
  const surplus = after.filter((block, index) => block.type !== before[index]?.type).slice(MAX_MARKERS)
  if (surplus.length < 2) return after
  const merged = new Set(surplus)
  const note = placeholder(marker(`${surplus.length} more blocks`, ref), { preview: '', ref })
  return after.flatMap((block) => (block === surplus[0] ? [note] : merged.has(block) ? [] : [block]))
}

/**
 * The one way in which content leaves a node: a copy of its message in which placeholders stand for what went.
 * Undefined if there is nothing to take out. A placeholder shrinks further under the same ref.
 */
export function offload(node: Node, removal: Removal): Message | undefined {
  const { message } = node
  const ref = refOf(node)
  const whole = removal.excerpt ? withExcerpt(message.blocks, removal.excerpt, ref) : message.blocks
  const shortened = removal.text ? cutText(whole, removal.text, removal.gist, ref) : whole
  const blocks = withFewMarkers(
    shortened,
    shortened.map((block, at) =>
      block.type === 'text' && removal.texts?.has(at)
        ? placeholder(marker('text', ref), { preview: '', ref }, block)
        : cutBlock(block, removal.blocks?.has(at) ? { media: true, opaque: true } : removal, ref),
    ),
    ref,
  )
  const same =
    blocks.length === message.blocks.length && blocks.every((block, index) => block === message.blocks[index])
  // Each block keeps its type or becomes text, so the message keeps its shape.
  return same ? undefined : ({ ...message, blocks } as Message)
}
