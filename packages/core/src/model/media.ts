import { inflateSync } from 'node:zlib'
import { imageDimensionsFromData } from 'image-dimensions'
import { isFields } from '../base/json.js'
import { memoize } from '../base/memoize.js'
import type { Block, MediaBlock, Message } from './message.js'

/** The most that is inflated of one PDF, in search of its pages. */
const MAX_INFLATED = 2 ** 24

/** The types of the parts that name an uploaded picture or document, which codecs pass through unread. */
const UPLOADED = [
  [/^(?:input_)?image(?:_file)?$/, 'image/*'],
  [/^(?:document|(?:input_)?file)$/, 'application/octet-stream'],
] as const

/** What can be told of a picture or file from its bytes. */
export interface MediaFacts {
  readonly isPicture: boolean
  readonly size?: { readonly width: number; readonly height: number } | undefined
  readonly pages?: number | undefined
}

function sizeOf(bytes: Uint8Array): MediaFacts['size'] {
  try {
    const size = imageDimensionsFromData(bytes)
    return size?.width && size.height ? size : undefined
  } catch {
    return undefined
  }
}

/** The text of a PDF's compressed object streams, where most writers list the pages. */
function* objectStreams(pdf: Buffer, text: string): Iterable<string> {
  let left = MAX_INFLATED
  for (const match of text.matchAll(/\/Type\s*\/ObjStm\b.{0,300}?stream\r?\n/gs)) {
    try {
      const inflated = inflateSync(pdf.subarray(match.index + match[0].length), { maxOutputLength: left })
      left -= inflated.length
      yield inflated.toString('latin1')
    } catch {
      return
    }
  }
}

function pagesOf(pdf: Buffer): number | undefined {
  const clear = pdf.toString('latin1')
  const text = [clear, ...objectStreams(pdf, clear)].join('\n')
  const listed = text.match(/\/Type\s*\/Page\b/g)?.length
  // A PDF that was edited in place lists its changed pages twice, but the count in its page tree stays true.
  const counted = [...text.matchAll(/\/Count\s+(\d+)/g)].reduce((most, [, count]) => Math.max(most, Number(count)), 0)
  return listed && Math.min(listed, counted || listed)
}

export const factsOf = memoize(({ mediaType, data = '' }: MediaBlock): MediaFacts => {
  const bytes = Buffer.from(data, 'base64')
  if (mediaType === 'application/pdf') return { isPicture: false, pages: pagesOf(bytes) }
  const size = sizeOf(bytes)
  return { isPicture: size !== undefined || mediaType.startsWith('image'), size }
})

/** The picture or file that a block is, also if it only names one that was uploaded. */
export function asMedia(block: Block): MediaBlock | undefined {
  if (block.type === 'media') return block
  const type = block.type === 'opaque' && isFields(block.value) ? String(block.value.type) : ''
  const mediaType = UPLOADED.find(([pattern]) => pattern.test(type))?.[1]
  return mediaType && { type: 'media', mediaType }
}

/** The bytes that a block takes in a request, at the least: escapes and framing come on top. */
export const bytesOf = memoize((block: Block): number => {
  switch (block.type) {
    case 'text':
      return Buffer.byteLength(block.text)
    case 'reasoning':
      return Buffer.byteLength(block.text) + (block.signature?.length ?? 0)
    case 'tool-call':
      return Buffer.byteLength(block.arguments)
    case 'media':
      return (block.data ?? block.url ?? '').length
    case 'opaque':
      return Buffer.byteLength(JSON.stringify(block.value ?? null))
  }
})

export function mediaCount({ blocks }: Message): number {
  return blocks.filter(asMedia).length
}
