import {
  type Block,
  type ContentBlock,
  type Fields,
  FoldbackError,
  isFields,
  LimitError,
  type Message,
  parseJson,
  type TextBlock,
  type ToolResult,
  tooDeep,
} from '#core'
import type { MarkItem } from './host-items.js'
import { asFields, typeOf } from './json.js'
import { type Hints, hintsOf } from './native.js'

export function text(value: string): TextBlock {
  return { type: 'text', text: value }
}

export function badInput(cause: string): FoldbackError {
  return new FoldbackError('bad-input', cause)
}

/** Names a value in an error, briefly and on one line. */
export function quoted(value: unknown): string {
  const json = JSON.stringify(value) ?? 'missing'
  return json.length > 40 ? `${json.slice(0, 40).toWellFormed()}…` : json
}

/** Runs `read`, and puts `place` before the cause if the input is bad. */
export function at<T>(place: () => string, read: () => T): T {
  try {
    return read()
  } catch (error) {
    // Walking a whole history beforehand, only to find this, would slow every call.
    if (error instanceof RangeError && /call stack/.test(error.message)) throw tooDeep(place())
    if (error instanceof LimitError) throw new LimitError(`${place()}: ${error.message}`)
    if (!(error instanceof FoldbackError) || error.code !== 'bad-input') throw error
    throw badInput(`${place()}: ${error.message}`)
  }
}

/** Visits a list of objects. An error names the one at fault, counting from 1. */
function eachObject(list: unknown, noun: string, visit: (wire: Fields, index: number) => void): void {
  if (!Array.isArray(list)) throw badInput(`expected a list of ${noun}s, but it is ${quoted(list)}`)
  let position = 0
  at(
    () => `${noun} ${position}`,
    () => {
      for (const wire of list) {
        position++
        if (!isFields(wire)) throw badInput(`expected an object, but it is ${quoted(wire)}`)
        visit(wire, position - 1)
      }
    },
  )
}

/** Reads a history item by item, and marks each. `read` adds to `messages`, or to the last of them. */
export function readItems(
  list: unknown,
  noun: string,
  mark: MarkItem,
  read: (wire: Fields, messages: Message[]) => void,
): Message[] {
  const messages: Message[] = []
  eachObject(list, noun, (wire, position) => {
    const before = messages.length
    read(wire, messages)
    mark(position, messages.slice(before))
  })
  return messages
}

export function mapObjects<T>(list: unknown, noun: string, read: (wire: Fields) => T): T[] {
  const items: T[] = []
  eachObject(list, noun, (wire) => items.push(read(wire)))
  return items
}

/** Content is a string, a list of parts, or nothing. */
export function readContent<B extends Block>(content: unknown, readPart: (part: unknown) => B): (B | TextBlock)[] {
  if (typeof content === 'string') return [text(content)]
  if (Array.isArray(content)) return content.map(readPart)
  if (content === undefined || content === null) return []
  throw badInput(`its content must be text or a list of parts, but it is ${quoted(content)}`)
}

/** The text of content that a string can stand for. */
export function soleText(blocks: readonly Block[]): string | undefined {
  const only = blocks[0]
  return blocks.length === 1 && only?.type === 'text' && !only.native ? only.text : undefined
}

/** For content that we would write as a string: the hint that it was a list. */
export function listHint(content: unknown): Hints | undefined {
  return Array.isArray(content) && content.length > 0 ? { form: 'parts' } : undefined
}

export function writeContent<B extends Block>(
  blocks: readonly B[],
  form: Hints['form'],
  writePart: (block: B) => unknown,
): string | unknown[] {
  return (form === 'parts' ? undefined : soleText(blocks)) ?? blocks.map(writePart)
}

/** A result's content. Some harnesses record the value that the tool returned, which is read as its JSON. */
export function readOutput(
  content: unknown,
  readPart: (part: unknown) => ContentBlock,
): { blocks: ContentBlock[]; hints: Hints | undefined } {
  const isContent = Array.isArray(content) ? content.every(typeOf) : typeof (content ?? '') === 'string'
  if (isContent) return { blocks: readContent(content, readPart), hints: listHint(content) }
  return { blocks: [text(JSON.stringify(content))], hints: { as: 'value' } }
}

/** Undefined if the result is empty. */
export function writeOutput(result: ToolResult, writePart: (block: ContentBlock) => unknown): unknown {
  const { blocks } = result
  const { as, form } = hintsOf(result)
  const value = as === 'value' ? parseJson(soleText(blocks) ?? '') : undefined
  return value ?? (blocks.length > 0 ? writeContent(blocks, form, writePart) : undefined)
}

/** A failure that the provider reported with a successful status. Its own words stay, for overflow to be recognised. */
export function replyError(format: string, error: unknown): FoldbackError {
  const { message = quoted(error) } = typeof error === 'string' ? { message: error } : asFields(error)
  return new FoldbackError('bad-reply', `the ${format} reply is an error: ${message}`, { cause: error })
}

export function notAReply(format: string, response: unknown): FoldbackError {
  return new FoldbackError('bad-reply', `expected an ${format} response, but got ${quoted(response)}`)
}

export function cutOff(format: string): FoldbackError {
  return new FoldbackError('bad-reply', `the ${format} stream ended before its reply did`)
}
