import { imageDimensionsFromData } from 'image-dimensions'
import type { MediaBlock } from '#core'
import type { Family } from './families.js'
import type { Size } from './pictures.js'

/** Stands for a picture that we cannot see, such as one behind a URL. It is near the most that any rule charges. */
const LARGE_PICTURE: Size = { width: 2048, height: 1536 }
/** For a PDF whose pages are listed in a compressed stream. */
const BYTES_PER_PAGE = 40_000
/** For sound, video and files of other kinds: 32 tokens for a second at 128 kbit/s. */
const BYTES_PER_TOKEN = 500

const TEXTUAL = /^text\/|[/+](json|xml|yaml)$/

function sizeOf(bytes: Uint8Array): Size | undefined {
  try {
    const size = imageDimensionsFromData(bytes)
    return size?.width && size.height ? size : undefined
  } catch {
    return undefined
  }
}

function pagesOf(pdf: Buffer): number {
  const listed = pdf.toString('latin1').match(/\/Type\s*\/Page\b/g)?.length
  return listed ?? Math.max(1, Math.ceil(pdf.length / BYTES_PER_PAGE))
}

/** What a provider makes of a file. Its base64 never reaches the model, so the length of that says little. */
export function mediaTokens(block: MediaBlock, family: Family, countText: (text: string) => number): number {
  const bytes = Buffer.from(block.data ?? '', 'base64')
  if (block.mediaType === 'application/pdf') return pagesOf(bytes) * family.pdfPage
  if (TEXTUAL.test(block.mediaType) && bytes.length > 0) return countText(bytes.toString())
  const size = sizeOf(bytes)
  if (size || block.mediaType.startsWith('image')) return family.picture(size ?? LARGE_PICTURE)
  return Math.max(family.picture(LARGE_PICTURE), bytes.length / BYTES_PER_TOKEN)
}
