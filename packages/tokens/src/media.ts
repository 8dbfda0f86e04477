import { factsOf, type MediaBlock } from '#core'
import type { Family } from './families.js'
import { valuesAt } from './passed-through.js'
import type { Size } from './pictures.js'

/** Stands for a picture that we cannot see, such as one behind a URL. It is near the most that any rule charges. */
const LARGE_PICTURE: Size = { width: 2048, height: 1536 }
/** For a PDF whose pages cannot be counted, such as an encrypted one. */
const BYTES_PER_PAGE = 40_000
/** For sound, video and files of other kinds: 32 tokens for a second at 128 kbit/s. */
const BYTES_PER_TOKEN = 500

const DETAIL_KEYS = /^(?:image)?detail$/i
const TEXTUAL = /^text\/|[/+](json|xml|yaml)$/

/** What a provider makes of a file. Its base64 never reaches the model, so the length of that says little. */
export function mediaTokens(block: MediaBlock, family: Family, countText: (text: string) => number): number {
  const { mediaType, data = '' } = block
  const { isPicture, size, pages } = factsOf(block)
  const bytes = Buffer.byteLength(data, 'base64')
  if (mediaType === 'application/pdf') return (pages ?? Math.max(1, Math.ceil(bytes / BYTES_PER_PAGE))) * family.pdfPage
  if (TEXTUAL.test(mediaType) && bytes > 0) return countText(Buffer.from(data, 'base64').toString())
  if (isPicture) return family.picture(size ?? LARGE_PICTURE, valuesAt(block.native, DETAIL_KEYS)[0])
  return Math.max(family.picture(LARGE_PICTURE), bytes / BYTES_PER_TOKEN)
}
