import { type Block, type Fields, isFields, type Message, type Native, type UserMessage } from '#core'
import { withoutCredentials } from './credentials.js'
import { asFields, copy } from './json.js'

/** What `native.unsent` holds: how a provider's object differed from the one that we would write. */
export type Hints = {
  /** @internal Fields that we would not write, or would write otherwise. */
  keys?: Fields
  /** @internal The paths of fields that we would write and it lacked. */
  absent?: string[][]
  /** The form of its content, where a string and a list of one text would both do. */
  form?: 'string' | 'parts'
  /** Whether it shares one of the provider's messages with what stands before it. */
  joins?: boolean
  /** Which of several spellings it had. */
  as?: string
  /** @internal Set on what came in a provider's own request or reply. A request's message that we have changed is `edited`. */
  given?: 'request' | 'reply' | 'edited'
  /** @internal Whether such a message had reasoning. */
  reasoned?: boolean
  /** Whether the message answers something in the reply before it, and so belongs to that step. */
  attached?: boolean
  /** On a call or a result: whether the provider takes a result of that call later, wherever it arrives. */
  later?: boolean
  /** @internal On a tool: whether it works only with something of the host's request that no log holds, such as a credential. */
  needsHost?: boolean
  /** @internal The hints of the provider's object around it. */
  outer?: Native
  /** @internal The same for the one inside it. */
  inner?: Native
}

export interface HasNative {
  readonly native?: Native | undefined
}

const NONE = Object.freeze({})

export function hintsOf({ native }: HasNative): Hints {
  return native?.unsent ?? NONE
}

export function sentOf({ native }: HasNative): Fields {
  return native?.sent ?? NONE
}

export function withHints<T extends HasNative>(format: string, item: T, hints: Hints): T {
  return { ...item, native: { format, ...item.native, unsent: { ...item.native?.unsent, ...hints } } }
}

/** What `wire` has beyond `written`. The paths of what it lacks are added to `absent`. */
function surplus(wire: Fields, written: Fields, path: string[], absent: string[][]): [string, unknown][] {
  for (const key in written) if (wire[key] === undefined && written[key] !== undefined) absent.push([...path, key])
  const extra: [string, unknown][] = []
  for (const key in wire) {
    const [theirs, ours] = [wire[key], Object.hasOwn(written, key) ? written[key] : undefined]
    if (theirs === undefined || theirs === ours) continue
    if (isFields(theirs) && isFields(ours)) {
      const nested = surplus(theirs, ours, [...path, key], absent)
      if (nested.length > 0) extra.push([key, Object.fromEntries(nested)])
    } else extra.push([key, copy(theirs)])
  }
  return extra
}

/**
 * Keeps what would be lost if `wire` came back as `written`, so that `restore` gives it exactly. Fields named in
 * `sendable` go back to the provider; any other is taken for a harness's own.
 */
export function nativeOf(
  format: string,
  wire: Fields,
  written: Fields,
  sendable: readonly string[] = [],
  hints?: Hints,
): { native?: Native } {
  const absent: string[][] = []
  const extra = surplus(wire, written, [], absent)
  if (extra.length === 0 && absent.length === 0 && !hints) return {}
  const isSent = ([key, value]: [string, unknown]): boolean => value !== null && sendable.includes(key)
  const [sent, keys] = [extra.filter(isSent), extra.filter((entry) => !isSent(entry))]
  const unsent: Hints = { ...hints }
  if (keys.length > 0) unsent.keys = Object.fromEntries(keys)
  if (absent.length > 0) unsent.absent = absent
  const native: Native = { format }
  if (sent.length > 0) native.sent = Object.fromEntries(sent)
  if (Object.keys(unsent).length > 0) native.unsent = unsent
  return { native }
}

function merge(base: Fields, extra: Fields): Fields {
  const merged = Object.entries(extra).map(([key, value]) => {
    const under = base[key]
    return [key, isFields(value) && isFields(under) ? merge(under, value) : copy(value)]
  })
  return { ...base, ...Object.fromEntries(merged) }
}

function omit(fields: Fields, [key = '', ...rest]: string[]): Fields {
  const { [key]: inner, ...others } = fields
  return rest.length > 0 ? { ...fields, [key]: omit(asFields(inner), rest) } : others
}

/** The inverse of `nativeOf`. */
export function restore(written: Fields, { native }: HasNative): Fields {
  if (!native) return written
  const { keys = {}, absent = [] } = hintsOf({ native })
  return absent.reduce(omit, merge(merge(written, native.sent ?? {}), keys))
}

export function opaque(format: string, value: unknown): Extract<Block, { type: 'opaque' }> {
  const isCompaction = asFields(value).type === 'compaction'
  return {
    type: 'opaque',
    format,
    value: withoutCredentials(copy(value)) ?? null,
    ...(isCompaction && { compaction: true }),
  }
}

/** An item of a history that we do not read, such as a message in a role that we do not know. It is nobody's words. */
export function unknownItem(format: string, item: unknown, hints?: Hints): UserMessage {
  const native = { format, unsent: { ...hints, as: 'item' } }
  return { role: 'user', source: 'harness', blocks: [opaque(format, item)], native }
}

/** The inverse of `unknownItem`. Undefined for any other message, and for one that has been shortened. */
export function itemIn(message: Message): Fields | undefined {
  const [block] = message.blocks
  return hintsOf(message).as === 'item' && block?.type === 'opaque' ? copy(asFields(block.value)) : undefined
}

/** Keeps fields that our messages have no place for, so that they go back to the provider. */
export function keeping(format: string, fields: Fields): { native?: Native } {
  const sent = copy(fields)
  return Object.keys(sent).length > 0 ? { native: { format, sent } } : {}
}
