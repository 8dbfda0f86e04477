import type { Block, Message, Native, Node } from '#core'
import { type Fields, isFields } from '#core'
import { isCacheMark } from '#dialects'
import { asFields } from '#formats'

/** The marks among some fields, at any depth, or all but them. An object that this leaves empty goes too. */
function only(wanted: 'marks' | 'others', fields: Fields): Fields {
  const kept = Object.entries(fields).flatMap(([key, value]): [string, unknown][] => {
    if (isCacheMark(key)) return wanted === 'marks' ? [[key, value]] : []
    if (!isFields(value) || isEmpty(value)) return wanted === 'others' ? [[key, value]] : []
    const inner = only(wanted, value)
    return isEmpty(inner) ? [] : [[key, inner]]
  })
  return Object.fromEntries(kept)
}

function isEmpty(fields: Fields): boolean {
  return Object.keys(fields).length === 0
}

function merged(base: Fields, extra: Fields): Fields {
  const added = Object.entries(extra).map(([key, value]) => [
    key,
    isFields(value) ? merged(asFields(base[key]), value) : value,
  ])
  return { ...base, ...Object.fromEntries(added) }
}

function sentBy(item: Message | Block | undefined): Fields {
  if (!item) return {}
  return 'native' in item ? (item.native?.sent ?? {}) : 'value' in item ? asFields(item.value) : {}
}

function hasMarks(message: Message): boolean {
  return [message, ...message.blocks].some((item) => !isEmpty(only('marks', sentBy(item))))
}

/** `item` with the marks of `model` in the place of its own. */
function markedLike<T extends Message | Block>(item: T, model: Message | Block | undefined, format: string): T {
  const [own, marks] = [sentBy(item), only('marks', sentBy(model))]
  if (isEmpty(marks) && isEmpty(only('marks', own))) return item
  const sent = merged(only('others', own), marks)
  if ('value' in item) return { ...item, value: sent }
  const native: Native | undefined = isEmpty(sent) ? undefined : { format, sent }
  return { ...item, native }
}

/**
 * The messages of a request with cache marks where the host has them now, and nowhere else. The log keeps each mark
 * where it first stood. `origins` pairs the host's messages with the nodes.
 */
export function withHostMarks(
  messages: readonly Message[],
  nodes: readonly Node[],
  host: { messages: readonly Message[]; origins: readonly (number | undefined)[]; format: string },
): Message[] {
  const marked = new Map(
    host.messages.flatMap((message, at) => (hasMarks(message) ? [[host.origins[at], message]] : [])),
  )
  const models = new Map(nodes.map(({ origin, message }) => [message, marked.get(origin)]))
  return messages.map((message) => {
    const model = models.get(message)
    if (!model && !hasMarks(message)) return message
    // Blocks pair up from the end, since what a host drops, its reasoning, stands first.
    const blocks = message.blocks.map((block, at, { length }) =>
      markedLike(block, model?.blocks.at(at - length), host.format),
    )
    return { ...markedLike(message, model, host.format), blocks } as Message
  })
}
