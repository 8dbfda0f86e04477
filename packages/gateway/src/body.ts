import { checkLimits, type Fields, isFields, tooLarge } from '#core'
import { unpack } from '#formats'

const SUBJECT = "the request's body"

/** A request's body as it came. A length past the limit is refused before anything is read. */
export async function bytesOf({ body, headers }: Request, maxBytes: number): Promise<Uint8Array | undefined> {
  if (Number(headers.get('content-length')) > maxBytes) throw tooLarge(SUBJECT, maxBytes)
  if (!body) return undefined
  const pieces: Uint8Array[] = []
  let size = 0
  // Cancelling would close the connection on which the refusal has to go.
  for await (const piece of body.values({ preventCancel: true })) {
    size += piece.length
    if (size > maxBytes) throw tooLarge(SUBJECT, maxBytes)
    pieces.push(piece)
  }
  return Buffer.concat(pieces, size)
}

export async function textOf(bytes: Uint8Array, headers: Headers, maxBytes: number): Promise<string> {
  const packing = headers.get('content-encoding')?.trim().toLowerCase()
  return new TextDecoder().decode(
    packing === 'gzip' || packing === 'zstd' ? await unpack(bytes, packing, maxBytes) : bytes,
  )
}

/** Undefined unless the text is a JSON object. The messages of its history meet the limits as they are stored. */
export function fieldsIn(text: string, historyKey: string): Fields | undefined {
  let body: unknown
  try {
    body = JSON.parse(text)
  } catch {
    return undefined
  }
  if (!isFields(body)) return undefined
  checkLimits({ ...body, [historyKey]: undefined }, "the request's settings")
  return body
}
