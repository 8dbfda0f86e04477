import type { MediaBlock } from '#core'

export const PDF = 'application/pdf'
/** The type of a picture that is known only by its address. */
export const ANY_IMAGE = 'image/*'

/** The files that every provider reads, by their first bytes. */
const SIGNATURES: readonly (readonly [mediaType: string, RegExp])[] = [
  ['image/png', /^\x89PNG/],
  ['image/jpeg', /^\xff\xd8\xff/],
  ['image/gif', /^GIF8/],
  ['image/webp', /^RIFF.{4}WEBP/s],
  [PDF, /^%PDF/],
]

export function isImage({ mediaType }: MediaBlock): boolean {
  return mediaType.startsWith('image/')
}

export function isBase64(data: string): boolean {
  return data.length > 0 && data.length % 4 === 0 && !/[^A-Za-z0-9+/]/.test(data.replace(/==?$/, ''))
}

/** What the bytes are, whatever they were called: providers refuse a picture under the wrong type. */
export function sniff(data: string): string | undefined {
  const head = Buffer.from(data.slice(0, 16), 'base64').toString('latin1')
  return SIGNATURES.find(([, signature]) => signature.test(head))?.[0]
}

export function mediaAt(url: string, otherwise: string): MediaBlock {
  const [prefix, mediaType] = /^data:([^;,]{1,100});base64,/.exec(url) ?? []
  if (prefix && mediaType) return { type: 'media', mediaType, data: url.slice(prefix.length) }
  return { type: 'media', mediaType: otherwise, url }
}

export function urlOf({ mediaType, data, url = '' }: MediaBlock): string {
  return data === undefined ? url : `data:${mediaType};base64,${data}`
}
