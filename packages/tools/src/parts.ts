import {
  type Abortable,
  type Block,
  FoldbackError,
  isOffloaded,
  type LogReader,
  type Message,
  type MessageEvent,
  refTo,
} from '#core'
import { eventOfRef } from './originals.js'

/** One block of an original: the unit that is labelled, paged and searched. */
export interface Part {
  readonly event: MessageEvent
  readonly index: number
  readonly block: Block
}

/** A place in the originals. `offset` counts UTF-16 units of a part's text. */
export interface Position {
  readonly seq: number
  readonly index: number
  readonly offset: number
}

export const BEGINNING: Position = { seq: 0, index: 0, offset: 0 }

export function cursorAt({ event, index }: Part, offset: number): string {
  return `${event.seq}.${index}.${offset}`
}

export function positionOf(cursor: string): Position {
  const [seq, index, offset] = /^\d{1,15}\.\d{1,9}\.\d{1,10}$/.test(cursor) ? cursor.split('.').map(Number) : []
  if (seq !== undefined && index !== undefined && offset !== undefined) return { seq, index, offset }
  throw new FoldbackError('bad-input', 'that is no cursor; copy one from an earlier result, or leave it out')
}

/** Where to begin in a part, or undefined if all of it lies before `from`. */
export function offsetIn({ event, index }: Part, from: Position): number | undefined {
  const order = event.seq - from.seq || index - from.index
  if (order < 0) return undefined
  return order === 0 ? from.offset : 0
}

export function partsOf(event: MessageEvent): Part[] {
  return event.data.blocks.map((block, index) => ({ event, index, block }))
}

export function refOfPart({ event }: Pick<Part, 'event'>): string {
  return refTo(event.seq, event.data)
}

/** A block as text. One that we do not understand is its JSON, since a provider may refuse it in a tool result. */
export function blockText(block: Block): string {
  switch (block.type) {
    case 'text':
    case 'reasoning':
      return block.text
    case 'tool-call':
      return block.arguments
    case 'opaque':
      return JSON.stringify(block.value) ?? ''
    case 'media':
      return ''
  }
}

const AUTHORS = { human: 'user', harness: 'harness', checkpoint: 'earlier summary', engine: 'note', model: 'assistant' }
/** Ids and names come from outside, and a label must stay small. */
const MAX_NAME = 80

function short(name: string): string {
  return name.slice(0, MAX_NAME).toWellFormed()
}

export function authorOf(message: Message): string {
  if (message.role !== 'tool') return AUTHORS[message.source]
  return `${message.isError ? 'error' : 'result'} of ${short(message.callId)}`
}

function kindOf(block: Block): string[] {
  if (block.type === 'tool-call') return [`call ${short(block.id)} to ${short(block.name)}`]
  if (block.type === 'media') return [short(block.mediaType)]
  return { text: [], reasoning: ['reasoning'], opaque: ['block as JSON'] }[block.type]
}

/** A message may have arrived already shortened, and what is left of it must not pass for the whole. */
async function caveatOf(block: Block, log: LogReader, options: Abortable): Promise<string[]> {
  if (!isOffloaded(block)) return []
  const { ref } = block.metadata.offloaded
  const here = ref !== undefined && (await eventOfRef(log, ref, options))
  return [`only a preview: the original is ${here ? `under ref ${ref}` : 'no longer available'}`]
}

/** Says who wrote a part and what it is. */
export async function describe({ event, block }: Part, log: LogReader, options: Abortable): Promise<string> {
  return [authorOf(event.data), ...kindOf(block), ...(await caveatOf(block, log, options))].join(', ')
}
