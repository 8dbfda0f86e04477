import { imageDimensionsFromData } from 'image-dimensions'
import { invalidRequest, type Refusal, TOO_MANY_BYTES } from './model-server-errors.js'
import type { RequestFormat } from './validate.js'

const MB = 2 ** 20
const FEW_PICTURES = 20

export type MediaRules = Record<'bytes' | 'pictures' | 'pages' | 'pictureBytes' | 'edge' | 'edgeAmongMany', number>

/** From the providers' pages on vision and PDFs. They are written out here, so that a mistake in the dialects shows. */
function documented(format: RequestFormat, model: string): MediaRules {
  if (format !== 'anthropic') {
    return {
      bytes: 512 * MB,
      pictures: 1500,
      pages: Infinity,
      pictureBytes: Infinity,
      edge: Infinity,
      edgeAmongMany: Infinity,
    }
  }
  const most = /claude-3|-4(-[015])?(-\d{8})?$/.test(model) ? 100 : 600
  return { bytes: 32 * MB, pictures: most, pages: most, pictureBytes: 10 * MB, edge: 8000, edgeAmongMany: 2000 }
}

/** The base64 of each part of one of these types. It is empty for one that is given by a URL or an id. */
function partsIn(value: unknown, types: readonly string[]): string[] {
  if (typeof value !== 'object' || value === null) return []
  const { type, source, image_url, file, file_data } = Object(value)
  if (!types.includes(type)) return Object.values(value).flatMap((part) => partsIn(part, types))
  const url = image_url?.url ?? image_url ?? file?.file_data ?? file_data ?? ''
  return [source?.data ?? url.split(';base64,')[1] ?? '']
}

function edgeOf(base64: string): number {
  const { width = 0, height = 0 } = imageDimensionsFromData(new Uint8Array(Buffer.from(base64, 'base64'))) ?? {}
  return Math.max(width, height)
}

/** The refusal of a request that passes a limit on bytes, pictures or pages. */
export function mediaFault(
  format: RequestFormat,
  body: Record<string, unknown>,
  own: Partial<MediaRules> = {},
): Refusal | undefined {
  const rules = { ...documented(format, String(body.model)), ...own }
  if (Buffer.byteLength(JSON.stringify(body)) > rules.bytes) return TOO_MANY_BYTES
  const history = body.messages ?? body.input
  const pictures = partsIn(history, ['image', 'image_url', 'input_image'])
  const pages = partsIn(history, ['document', 'file', 'input_file'])
    .map(
      (data) =>
        Buffer.from(data, 'base64')
          .toString('latin1')
          .split(/\/Type\s*\/Page\b/).length - 1,
    )
    .reduce((sum, count) => sum + count, 0)
  const edge = Math.max(0, ...pictures.map(edgeOf))
  const tooWide = 'At least one of the image dimensions exceed max allowed size'
  const faults = [
    pictures.length > rules.pictures &&
      (format === 'anthropic'
        ? `too many images and documents: ${pictures.length} + 0 > ${rules.pictures}`
        : `Exceeded maximum number of images (${rules.pictures}) allowed in the request.`),
    pages > rules.pages && `A maximum of ${rules.pages} PDF pages may be provided.`,
    pictures.some(({ length }) => length > rules.pictureBytes) && `image exceeds ${rules.pictureBytes / MB} MB maximum`,
    edge > rules.edge && `${tooWide}: ${rules.edge} pixels`,
    pictures.length > FEW_PICTURES &&
      edge > rules.edgeAmongMany &&
      `${tooWide} for many-image requests: ${rules.edgeAmongMany} pixels`,
  ]
  const fault = faults.find(Boolean)
  return fault ? invalidRequest(fault) : undefined
}
