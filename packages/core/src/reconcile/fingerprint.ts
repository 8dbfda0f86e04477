// What counts as the same message. Hosts and codecs change a message in small ways, and none of those may look like an
// edit: call ids, reasoning, a format's own keys, the spelling of arguments, and the notes that a request adds.

import { hash } from 'node:crypto'
import { isCacheMark } from '#dialects'
import { isFields } from '../base/json.js'
import {
  type AssistantMessage,
  type Block,
  isTextBlock,
  type MediaBlock,
  type Message,
  type TextBlock,
  textOf,
  toolCalls,
} from '../model/message.js'

/** Blocks that Foldback writes into a request, by their opening words. */
const NOTES = [
  'Outcome unknown: no result was recorded',
  'The earlier conversation was reorganised to fit',
  'The conversation opens with the assistant',
  'Late (?:result|error) of tool call',
  'Attached to the result of tool call',
]
const NOTE = new RegExp(`^\\[(?:${NOTES.join('|')})[^\\n]*\\]$`)
/** Lines that stand in a request where a provider would refuse nothing at all, or a picture. */
const FILLER = /^\[(?:Empty message|No output|The reply ended here\.|[\w/*+.-]+, shown below)\]$/gm
const PRINT_LENGTH = 16

/** The print of a reply that says nothing. Requests leave such a reply out, and so may a host. */
export const SILENCE = 'silence'

/** As much of a message as stays together however a request joins or moves messages. */
export interface Part {
  readonly print: string
  readonly blocks: readonly Block[]
  /** What a reply says and calls. That of two joined replies is the one after the other. */
  readonly words?: string
}

function printOf(text: string): string {
  return hash('sha256', text, 'base64url').slice(0, PRINT_LENGTH)
}

function canonical(value: unknown): string {
  return JSON.stringify(value, (_, item: unknown) => {
    if (!isFields(item)) return typeof item === 'string' ? item.toWellFormed() : item
    const fields = Object.entries(item).filter(([key]) => !isCacheMark(key))
    return Object.fromEntries(fields.sort(([a], [b]) => (a < b ? -1 : 1)))
  })
}

/** Arguments that are no object are wrapped in one, as a request wraps them. */
function canonicalArguments(written: string): string {
  try {
    const value: unknown = JSON.parse(written.trim() || '{}')
    return canonical(isFields(value) ? value : { input: value })
  } catch {
    return canonical({ input: written })
  }
}

function replyPart(reply: AssistantMessage): Part {
  const calls = toolCalls(reply).map((call) => `\0${call.name}\0${canonicalArguments(call.arguments)}`)
  const words = textOf(reply).replace(FILLER, '').replace(/\s+/g, '') + calls.join('')
  return { print: replyPrint(words), blocks: reply.blocks, words }
}

/** It begins with the length of the words, by which a reply is found in the one that it was joined to. */
export function replyPrint(words: string): string {
  return words === '' ? SILENCE : `${words.length}:${printOf(words)}`
}

function textPart(blocks: readonly Block[]): Part {
  return { print: printOf(textOf({ blocks }).replace(FILLER, '').trim()), blocks }
}

function blockPart(block: Block): Part {
  if (block.type === 'media') return { print: printOf(block.data ?? block.url ?? ''), blocks: [block] }
  return block.type === 'opaque'
    ? { print: printOf(canonical(block.value ?? null)), blocks: [block] }
    : textPart([block])
}

/** A reply is one part, and so is the text of a result. Any other block is its own. A note of ours has none. */
export function partsOf(message: Message): Part[] {
  if (message.role === 'assistant') return [replyPart(message)]
  const filled = message.blocks.filter((block) => !isTextBlock(block) || /\S/.test(block.text))
  if (filled.length === 0) return [textPart(message.blocks)]
  const own = filled.filter((block) => !isTextBlock(block) || !NOTE.test(block.text))
  if (message.role === 'user' || own.length === 0) return own.map(blockPart)
  return [textPart(own.filter(isTextBlock)), ...own.filter((block) => !isTextBlock(block)).map(blockPart)]
}

function printsOf(message: Message): string[] {
  return partsOf(message).map(({ print }) => print)
}

/** What stands in a request for a picture or file that its provider cannot read. */
export function unreadableNote({ mediaType, url }: MediaBlock): TextBlock {
  return { type: 'text', text: `[${mediaType} that cannot be shown here${url ? `: ${url.slice(0, 200)}` : ''}]` }
}

/** The prints that a message may come back with: its own, and those of a request that could not show its media. */
export function formsOf(message: Message): string[][] {
  if (!message.blocks.some(({ type }) => type === 'media')) return [printsOf(message)]
  const blocks = message.blocks.map((block) => (block.type === 'media' ? unreadableNote(block) : block))
  return [printsOf(message), printsOf({ ...message, blocks } as Message)]
}

/** Equal for two recordings of one message. */
export function fingerprint(message: Message): string {
  return [message.role, ...printsOf(message)].join(' ')
}
