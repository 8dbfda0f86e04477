// A message or a tool as the page shows it: all that the model could read of it, and nothing that it could not.
import type { Block, Message, Native, ToolSpec } from '#core'
import { isCacheMark } from '#dialects'
import type { Part } from './report.js'

/** SVG is left out, since it is a document and not only a picture. */
const PICTURE = /^image\/(png|jpeg|gif|webp)$/

function partOf(block: Block): Part {
  switch (block.type) {
    case 'text':
      return { text: block.text }
    case 'reasoning':
      return { label: 'thinking', text: block.text }
    case 'tool-call':
      return { label: block.name, text: block.arguments, json: true }
    case 'media': {
      const { mediaType, data, url = '' } = block
      const label = `${mediaType.startsWith('image') ? 'picture' : 'file'} ${mediaType}`
      if (data && PICTURE.test(mediaType)) return { label, text: url, image: `data:${mediaType};base64,${data}` }
      return { label, text: data && mediaType.startsWith('text/') ? Buffer.from(data, 'base64').toString() : url }
    }
    case 'opaque':
      return { label: `${block.format} block`, text: JSON.stringify(block.value) ?? '', json: true }
  }
}

function sentWith({ native }: { native?: Native | undefined }): Part[] {
  const fields = Object.entries(native?.sent ?? {}).filter(([key]) => !isCacheMark(key))
  return fields.length === 0 ? [] : [{ text: JSON.stringify(Object.fromEntries(fields)), json: true, aside: true }]
}

export function messageParts(message: Message): Part[] {
  const blocks: readonly Block[] = message.blocks
  return [
    ...blocks.flatMap((block) => [partOf(block), ...(block.type === 'opaque' ? [] : sentWith(block))]),
    ...sentWith(message),
  ]
}

export function toolParts(tool: ToolSpec): Part[] {
  const { description = '', parameters } = tool
  const schema: Part[] = parameters ? [{ label: 'parameters', text: JSON.stringify(parameters), json: true }] : []
  return [{ text: description }, ...schema, ...sentWith(tool)]
}
