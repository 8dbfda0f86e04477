// What counts as the same message. Hosts and codecs change a message in small ways, and none of those may look like an
// edit: call ids, reasoning, a format's own keys, the spelling of arguments, and the notes that a request adds.

import { hash } from 'node:crypto'
import { isCacheMark } from '#dialects'
import { isFields, isShallow, parseJson } from '../base/json.js'
import {
  type AssistantMessage,
  type Block,
  isTextBlock,
  isWithheld,
  type Message,
  type ToolCall,
  textOf,
  toolCalls,
} from '../model/message.js'
import { anyOf, FILLERS, NOTES, unreadableNote } from '../model/notes.js'

const NOTE = new RegExp(`^${anyOf(NOTES)}$`)
const FILLER = new RegExp(`^${anyOf(FILLERS)}$`, 'gm')
const HASH_LENGTH = 16

/** The fingerprint of a reply that says nothing. Requests leave such a reply out, and so may a host. */
export const EMPTY_REPLY = 'silence'

/** A piece of a message that stays together however a request joins, divides or moves messages. */
export interface Part {
  readonly fingerprint: string
  readonly blocks: readonly Block[]
  /** For a reply, all that it says and calls. Joining two replies concatenates their words. */
  readonly words?: string
}

function hashOf(text: string): string {
  return hash('sha256', text, 'base64url').slice(0, HASH_LENGTH)
}

function canonical(value: unknown): string {
  // Such a message is refused if it is new, but an earlier release stored it.
  if (!isShallow(value)) return 'too deep'
  return JSON.stringify(value, (_, item: unknown) => {
    if (!isFields(item)) return typeof item === 'string' ? item.toWellFormed() : item
    const fields = Object.entries(item).filter(([key]) => !isCacheMark(key))
    return Object.fromEntries(fields.sort(([a], [b]) => (a < b ? -1 : 1)))
  })
}

/** Arguments that are no object are wrapped in one, as a request wraps them. */
function canonicalArguments(written: string): string {
  const value = parseJson(written.trim() || '{}')
  return canonical(isFields(value) ? value : { input: value === undefined ? written : value })
}

export function saidBy(reply: Message): string {
  return textOf(reply).replace(FILLER, '').replace(/\s+/g, '')
}

/**
 * A fingerprint of a reply's text and call ids alone. Hosts rewrite the arguments, and even the names, of the calls
 * that they echo. The provider chose the ids, so they still tell the reply.
 */
export function echoOf(message: Message): string | undefined {
  const ids = toolCalls(message).map(({ id }) => id)
  return ids.length > 0 && ids.every(Boolean) ? `echo:${hashOf([saidBy(message), ...ids].join('\0'))}` : undefined
}

function askedBy(call: ToolCall): string {
  return `\0${call.name}\0${canonicalArguments(call.arguments)}`
}

export function callFingerprint(call: ToolCall): string {
  return hashOf(askedBy(call))
}

function replyPart(reply: AssistantMessage): Part {
  const words = saidBy(reply) + toolCalls(reply).map(askedBy).join('')
  return { fingerprint: replyFingerprint(words), blocks: reply.blocks, words }
}

/** It begins with the length of the words, so that a reply can be found at the start of a longer, joined one. */
export function replyFingerprint(words: string): string {
  return words === '' ? EMPTY_REPLY : `${words.length}:${hashOf(words)}`
}

function textPart(blocks: readonly Block[]): Part {
  return { fingerprint: hashOf(textOf({ blocks }).replace(FILLER, '').trim()), blocks }
}

function blockPart(block: Block): Part {
  if (block.type === 'media') return { fingerprint: hashOf(block.data ?? block.url ?? ''), blocks: [block] }
  return block.type === 'opaque'
    ? { fingerprint: hashOf(canonical(block.value ?? null)), blocks: [block] }
    : textPart([block])
}

/** A reply is one part, and so is all the text of a result. Any other block is a part of its own, unless it is our note. */
export function partsOf(message: Message): Part[] {
  if (message.role === 'assistant') return [replyPart(message)]
  const filled = message.blocks.filter((block) => !isTextBlock(block) || /\S/.test(block.text))
  if (filled.length === 0) return [textPart(message.blocks)]
  const own = filled.filter((block) => !isTextBlock(block) || !NOTE.test(block.text))
  if (message.role === 'user' || own.length === 0) return own.map(blockPart)
  return [textPart(own.filter(isTextBlock)), ...own.filter((block) => !isTextBlock(block)).map(blockPart)]
}

function fingerprintsOf(message: Message): string[] {
  return partsOf(message).map((part) => part.fingerprint)
}

/** The fingerprints with which a message may come back: as it is, or from a request that could not show its media. */
export function formsOf(message: Message): string[][] {
  if (!message.blocks.some(({ type }) => type === 'media')) return [fingerprintsOf(message)]
  const blocks = message.blocks.map((block) => (block.type === 'media' ? unreadableNote(block) : block))
  return [fingerprintsOf(message), fingerprintsOf({ ...message, blocks } as Message)]
}

/** Equal for two recordings of one message. */
export function fingerprint(message: Message): string {
  return [message.role, ...fingerprintsOf(message)].join(' ')
}

/** The reply as its host got it: after what was `said` in the rounds before it, and without the calls that were withheld. */
export function asShown(reply: AssistantMessage, said: string): AssistantMessage {
  const shown = reply.blocks.filter((block) => block.type !== 'tool-call' || !isWithheld(reply, block.id))
  return { ...reply, blocks: [{ type: 'text', text: said }, ...shown] }
}
