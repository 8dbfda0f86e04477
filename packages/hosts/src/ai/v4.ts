// Version 4 of the AI SDK's specification (`ai` 7) differs from version 3 (`ai` 6) in how a part holds a file.
// Version 3 has bare `data` in messages, and a type of part for each kind of source in results. Version 4 has one
// `file` part everywhere, whose `data` is tagged. A log can hold both, so each is converted to the other.
import type { Fields } from '#core'
import { asFields, asList, asText, defined } from '#formats'

export const SPECIFICATIONS = ['v3', 'v4'] as const
export type Specification = (typeof SPECIFICATIONS)[number]

/** Parts of a reply that version 3 lacks. The SDK hands them back in the next prompt. */
export const V4_REPLY_PARTS: readonly unknown[] = ['custom', 'reasoning-file']

export const V3_RESULT_FILE = /^(?:file|image)-(?:data|url)$/

/** The tag of a version 4 file: `data`, `url`, `reference` or `text`. */
function tagOf({ type, data }: Fields): unknown {
  return type === 'file' || type === 'reasoning-file' ? asFields(data).type : undefined
}

/** Whether a part is a file of version 4 with neither bytes nor an address, such as one that its provider holds. */
export function isOtherFile(part: Fields): boolean {
  const tag = tagOf(part)
  return tag !== undefined && tag !== 'data' && tag !== 'url'
}

/** A file of version 4 in the form of version 3, with what `retagged` needs under `v4`. Any other part stays as it is. */
export function untagged(part: Fields): Fields {
  if (tagOf(part) === undefined || isOtherFile(part)) return part
  const { type: _, data, url, ...source } = asFields(part.data)
  // Version 4 may say `image` for `image/*`.
  const isBare = !String(part.mediaType).includes('/')
  const v4 = defined({ type: part.type, source, mediaType: isBare ? part.mediaType : undefined })
  const mediaType = isBare ? `${part.mediaType}/*` : part.mediaType
  return { ...part, type: 'file', data: data ?? new URL(String(url)), mediaType, v4 }
}

function asV4(part: Fields): Fields {
  const isInResult = V3_RESULT_FILE.test(String(part.type))
  if (!isInResult && (part.type !== 'file' || tagOf(part) !== undefined)) return part
  const { data, url, v4, ...rest } = part
  const { source, ...given } = asFields(v4)
  const address = data instanceof URL ? data : URL.parse(asText(url) ?? '')
  if (!address && data === undefined) return part
  const mediaType = part.mediaType ?? (part.type === 'image-url' ? 'image' : 'application/octet-stream')
  const tagged = address ? { type: 'url', url: address } : { type: 'data', data }
  return { ...rest, type: 'file', mediaType, ...given, data: { ...asFields(source), ...tagged } }
}

/** The inverse of `untagged`, for a part that was written in the form of version 3. */
export function retagged(part: Fields): Fields {
  return part.v4 ? asV4(part) : part
}

function asV3(part: Fields, isInResult: boolean): Fields {
  const { v4, ...file } = untagged(part)
  if (!v4) return part
  if (!isInResult) return file
  const { data, ...rest } = file
  const kind = String(file.mediaType).startsWith('image/') ? 'image' : 'file'
  return data instanceof URL
    ? { ...rest, type: `${kind}-url`, url: data.href }
    : { ...rest, type: `${kind}-data`, data }
}

/** `fields` itself unless a member of its list changes, so that a host gets its own objects back. */
function withEach(fields: Fields, key: string, convert: (member: Fields) => Fields): Fields {
  const members = asList(fields[key])
  const converted = members.map((member) => convert(member as Fields))
  return converted.every((member, at) => member === members[at]) ? fields : { ...fields, [key]: converted }
}

/** A tool's output, with its files as that version has them. */
export function outputFor(version: Specification, output: Fields): Fields {
  if (output.type !== 'content') return output
  return withEach(output, 'value', (part) => (version === 'v4' ? asV4(part) : asV3(part, true)))
}

/** A prompt, with its files as that version has them. */
export function promptFor(version: Specification, prompt: readonly unknown[]): Fields[] {
  const convert = (part: Fields): Fields => {
    if (part.type !== 'tool-result') return version === 'v4' ? asV4(part) : asV3(part, false)
    const output = outputFor(version, part.output as Fields)
    return output === part.output ? part : { ...part, output }
  }
  return prompt.map((message) => withEach(message as Fields, 'content', convert))
}
