import { type Block, type Fields, isFields, type Message, type Native } from '#core'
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

/** A message from the log, with cache marks where the host's version has them now. The log keeps them where they first stood. */
export function withHostMarks(ours: Message, theirs: Message | undefined, format: string): Message {
  if (!hasMarks(ours) && !(theirs && hasMarks(theirs))) return ours
  // Blocks pair up from the end, since what a host drops, its reasoning, stands first.
  const blocks = ours.blocks.map((block, at, { length }) => markedLike(block, theirs?.blocks.at(at - length), format))
  return { ...markedLike(ours, theirs, format), blocks } as Message
}
