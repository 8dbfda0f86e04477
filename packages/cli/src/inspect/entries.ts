import { type Block, type Counter, type Header, type Message, type Node, parseJson, textOf } from '#core'
import type { Entry, Part } from './report.js'

/** SVG is left out, since it is a document and not only a picture. */
const PICTURE = /^image\/(png|jpeg|gif|webp)$/

/** A call's arguments with their strings unescaped, so that they can be read and searched. */
function argumentsText(text: string): string {
  const input = parseJson(text)
  if (typeof input !== 'object' || input === null) return text
  return Object.entries(input)
    .map(([key, value]) => `${key}: ${typeof value === 'string' ? value : JSON.stringify(value)}`)
    .join('\n')
}

function partOf(block: Block): Part {
  switch (block.type) {
    case 'text':
      return { text: block.text }
    case 'reasoning':
      return { label: 'reasoning', text: block.text }
    case 'tool-call':
      return { label: block.name, text: argumentsText(block.arguments) }
    case 'media': {
      const shown = block.data &&
        PICTURE.test(block.mediaType) && { image: `data:${block.mediaType};base64,${block.data}` }
      return { label: block.mediaType, text: block.url ?? '', ...shown }
    }
    case 'opaque':
      return { label: `${block.format} block`, text: JSON.stringify(block.value) ?? '' }
  }
}

function whoOf(message: Message): Entry['who'] {
  if (message.role === 'assistant') return 'assistant'
  if (message.role === 'tool') return message.isError ? 'error' : 'result'
  return message.source === 'human' ? 'user' : message.source === 'checkpoint' ? 'checkpoint' : 'harness'
}

export function entryOf({ seq, origin, message }: Node, counter: Counter, behind?: readonly number[]): Entry {
  return {
    seq,
    origin,
    who: whoOf(message),
    tokens: counter.message(message),
    parts: message.blocks.map(partOf),
    behind,
  }
}

export function headerParts({ system = '', tools = [] }: Header): Part[] {
  const prompt = typeof system === 'string' ? system : textOf({ blocks: system })
  return [
    ...(prompt ? [{ text: prompt }] : []),
    ...tools.map(({ name, description = '', parameters = {} }) => ({
      label: name,
      text: `${description}\n${JSON.stringify(parameters)}`,
    })),
  ]
}
