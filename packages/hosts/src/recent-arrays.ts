// A host sends its whole history with each call. This remembers the last array under each id, so that only what differs
// from it is read, checked and reconciled. Hosts change their items in place, so what is remembered is a copy.
import { LRUCache } from 'lru-cache'
import { type Conversation, type Fields, type Header, LIMITS, memoize, poolOf, type Sessions, tooDeep } from '#core'
import type { ProviderCodec } from '#formats'

const REMEMBERED = { maxSize: 128 * 2 ** 20, ttl: 60_000, ttlAutopurge: true }
/** What a value costs beside its characters, with the messages and fingerprints that are made of it. */
const BYTES_PER_VALUE = 64

export interface ReadArray {
  readonly conversation: Conversation
  /** The copies from which it was read. */
  readonly items: readonly unknown[]
}

const arrays = memoize((_: object) => new LRUCache<string, ReadArray & { sizes: readonly number[] }>(REMEMBERED))

const ownHeaders = new WeakSet<Header>()

/** Anything else, such as bytes or an instance of a class, is neither copied nor looked into. */
function isPlain(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype
}

/** The order of keys counts, since the model sees it in a call's arguments. */
function isSame(copy: unknown, value: unknown): boolean {
  if (typeof copy !== 'object' || copy === null) return copy === value
  if (Array.isArray(copy)) {
    if (!Array.isArray(value) || value.length !== copy.length) return false
    for (let at = 0; at < copy.length; at++) if (!isSame(copy[at], value[at])) return false
    return true
  }
  if (!isPlain(value) || !isPlain(copy)) return false
  const keys = Object.keys(copy)
  let at = 0
  for (const key in value) if (key !== keys[at++] || !isSame(copy[key], value[key])) return false
  return at === keys.length
}

function copyOf(value: unknown, size: { bytes: number }, depth = 0): unknown {
  if (depth > LIMITS.depth) throw tooDeep('a message')
  size.bytes += BYTES_PER_VALUE + (typeof value === 'string' ? value.length : 0)
  if (Array.isArray(value)) return value.map((item) => copyOf(item, size, depth + 1))
  if (!isPlain(value)) return value
  const copy = { ...value }
  for (const key in copy) copy[key] = copyOf(copy[key], size, depth + 1)
  return copy
}

/** Reads a request whose history is an array. Its messages are nobody else's, and so never change. */
export function readAgain(
  sessions: Sessions,
  id: string,
  codec: ProviderCodec,
  body: Fields,
  given: readonly unknown[],
): ReadArray {
  const [recent, key] = [arrays(poolOf(sessions)), JSON.stringify([sessions.tenant, id, codec.name])]
  const last = recent.get(key)
  const [items, sizes] = [last?.items.slice(0, given.length) ?? [], last?.sizes.slice(0, given.length) ?? []]
  let [bytes, earlier] = [BYTES_PER_VALUE, last?.conversation]
  for (let at = 0; at < given.length; at++) {
    if (at >= items.length || !isSame(items[at], given[at])) {
      const size = { bytes: 0 }
      items[at] = copyOf(given[at], size)
      sizes[at] = size.bytes
      if (items[at] === given[at]) earlier = undefined
    }
    bytes += sizes[at] ?? 0
  }
  const conversation = codec.read({ ...body, [codec.historyKey]: items }, { earlier })
  ownHeaders.add(conversation.header)
  recent.set(key, { conversation, items, sizes }, { size: bytes })
  return { conversation, items }
}

/** Whether the conversation was read here, so that a later call may know its messages again by their identity. */
export function isImmutable({ header }: Conversation): boolean {
  return ownHeaders.has(header)
}

/**
 * `codec.read` for an adapter, at the cost of what is new since the last call under this session id. How the codec
 * reads an item must depend on nothing before the reply that the item is in or follows.
 */
export function readRequest(
  { sessions }: { readonly sessions: Sessions },
  session: string,
  codec: ProviderCodec,
  body: object,
): Conversation {
  const given: unknown = Reflect.get(body, codec.historyKey)
  return Array.isArray(given) ? readAgain(sessions, session, codec, { ...body }, given).conversation : codec.read(body)
}
