import { type Fields, isFields, isShallow, LIMITS, type MediaBlock } from '#core'
import { isCacheMark } from '#dialects'

/** Fields by which a provider keeps track of an item. The model does not read them. */
const BOOKKEEPING = /^(?:(?:\w+_)?id|status|logprobs)$/
const ENCRYPTED = /signature|encrypted|redacted/i
/** Base64 under one of these keys is text to the provider too. */
const TEXT_KEYS = /^(?:text|content|output|stdout|stderr|arguments|input|code|description)$/
const FILE_KEYS = /data|base64|b64|bytes|blob|result|image|audio|video/i
const DATA_URL = /^data:([\w/+.-]*)[^,]{0,100};base64,/
const SHORTEST_BLOB = 256
/** How the base64 of a PDF begins. Pictures are told by their bytes later. */
const PDF_OPENING = 'JVBERi0'

/** A value that we pass through unread, split by how a provider counts its parts. */
export interface Parts {
  readonly json: string
  readonly encrypted: readonly string[]
  readonly files: readonly MediaBlock[]
}

function isBlob(text: string): boolean {
  return text.length >= SHORTEST_BLOB && !/[^\w+/=-]/.test(text)
}

function fileIn(holder: Fields, key: string, text: string): MediaBlock | undefined {
  const url = DATA_URL.exec(text)
  if (url) return { type: 'media', mediaType: url[1] ?? '', data: text.slice(url[0].length) }
  if (!FILE_KEYS.test(key) || !isBlob(text)) return undefined
  const stated = holder.media_type ?? holder.mediaType ?? holder.mime_type ?? holder.mimeType ?? ''
  return { type: 'media', mediaType: text.startsWith(PDF_OPENING) ? 'application/pdf' : String(stated), data: text }
}

export function partsOf(value: unknown): Parts {
  // An earlier release stored values that are too deep to be looked into.
  if (!isShallow(value)) return { json: JSON.stringify(value), encrypted: [], files: [] }
  const encrypted: string[] = []
  const files: MediaBlock[] = []
  const json = JSON.stringify(value ?? null, function (this: Fields, key, part: unknown) {
    if (isCacheMark(key) || (this === value && BOOKKEEPING.test(key))) return undefined
    if (typeof part !== 'string' || TEXT_KEYS.test(key)) return part
    const isSealed = ENCRYPTED.test(key) || (key === 'data' && ENCRYPTED.test(String(this.type)))
    const file = isSealed ? undefined : fileIn(this, key, part)
    if (file) files.push(file)
    else if (isSealed ? !/\s/.test(part) : isBlob(part)) encrypted.push(part)
    else return part
    return ''
  })
  return { json: json === '{}' ? '' : json, encrypted, files }
}

/** Every value in `value` under a key that matches, at any depth. */
export function valuesAt(value: unknown, keys: RegExp, levels: number = LIMITS.depth): unknown[] {
  const entries = levels > 0 && (isFields(value) || Array.isArray(value)) ? Object.entries(value) : []
  return entries.flatMap(([key, part]) => (keys.test(key) ? [part] : valuesAt(part, keys, levels - 1)))
}
