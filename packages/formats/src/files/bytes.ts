import { once } from 'node:events'
import { abortable, messageOf } from '#core'
import { badInput } from '../content.js'
import type { Tally } from '../tally.js'
import { LIMITS, tooLarge } from './limits.js'

/** A file's bytes, its text, or a stream of either. */
export type TranscriptSource = Uint8Array | string | AsyncIterable<Uint8Array | string>

type Chunks = AsyncIterable<Buffer>
/** Takes packed bytes, or nothing at the end, and passes what they unpack to to the sink that it was made with. */
type Unpack = (packed: Buffer | undefined) => unknown

const SLICE = 2 ** 20
/** Small, since a byte may unpack to thousands. */
const PACKED_SLICE = 2 ** 12
const HEAD = 4
const LONE_SURROGATE = /\p{Surrogate}/gu

/** UTF-8 has no lone surrogates. In JSON they can only stand in strings, where an escape keeps them. */
function encode(text: string): Buffer {
  if (text.isWellFormed()) return Buffer.from(text)
  return Buffer.from(text.replace(LONE_SURROGATE, (unit) => `\\u${unit.charCodeAt(0).toString(16)}`))
}

function* slices(bytes: Buffer, size: number): Generator<Buffer> {
  for (let start = 0; start < bytes.length; start += size) yield bytes.subarray(start, start + size)
}

async function* chunksOf(source: TranscriptSource, signal: AbortSignal | undefined): Chunks {
  const isWhole = typeof source === 'string' || source instanceof Uint8Array
  const iterator = isWhole ? [source].values() : source[Symbol.asyncIterator]()
  const next = async (): Promise<IteratorResult<Uint8Array | string>> => abortable(iterator.next(), signal)
  try {
    for (let item = await next(); !item.done; item = await next()) {
      const { value } = item
      const bytes =
        typeof value === 'string' ? encode(value) : Buffer.from(value.buffer, value.byteOffset, value.length)
      if (bytes.length > LIMITS.file) throw tooLarge('file')
      yield* slices(bytes, SLICE)
    }
  } finally {
    // A stream that is waiting for input would not answer, so nothing waits for it.
    Promise.resolve(iterator.return?.()).catch(() => undefined)
  }
}

/** Lets the first bytes of a stream decide what is done with all of it. */
async function* byHead(chunks: Chunks, choose: (head: string) => (all: Chunks) => Chunks): Chunks {
  const iterator = chunks[Symbol.asyncIterator]()
  let head = Buffer.alloc(0)
  while (head.length < HEAD) {
    const item = await iterator.next()
    if (item.done) break
    head = Buffer.concat([head, item.value])
  }
  async function* all(): Chunks {
    yield head
    yield* { [Symbol.asyncIterator]: () => iterator }
  }
  try {
    yield* choose(head.toString('hex', 0, HEAD))(all())
  } finally {
    await iterator.return?.()
  }
}

async function gzip(sink: (bytes: Uint8Array) => void): Promise<Unpack> {
  const { createGunzip } = await import('node:zlib')
  const stream = createGunzip({ chunkSize: 2 ** 16 }).on('data', sink)
  const ended = once(stream, 'end')
  ended.catch(() => undefined)
  return (packed) => {
    if (packed) return Promise.race([ended, new Promise((written) => stream.write(packed, written))])
    stream.end()
    return ended
  }
}

async function zstd(sink: (bytes: Uint8Array) => void): Promise<Unpack> {
  const { Decompress } = await import('fzstd')
  const stream = new Decompress(sink)
  return (packed) => stream.push(packed ?? new Uint8Array(), !packed)
}

/** By their first bytes. */
const PACKINGS = [
  ['1f8b', gzip],
  ['28b52ffd', zstd],
] as const

async function* unpack(chunks: Chunks, packing: typeof gzip, tally: Tally): Chunks {
  const ready: Buffer[] = []
  const push = await packing((bytes) => ready.push(Buffer.from(bytes)))
  for await (const chunk of chunks) {
    for (const slice of slices(chunk, PACKED_SLICE)) {
      try {
        await push(slice)
      } catch (error) {
        throw badInput(`its ${packing.name} data is damaged (${messageOf(error)})`)
      }
      yield* ready.splice(0)
    }
  }
  try {
    await push(undefined)
  } catch {
    tally.add(`${packing.name} streams that end early, read as far as they go`)
  }
  yield* ready
}

/** By their first bytes: a byte order mark, or for UTF-16 without one, the zero half of an ASCII character. */
const ENCODINGS = [
  [/^(?:fffe0000|0000)/, undefined],
  [/^(?:fffe|..00..00)/, 'utf-16le'],
  [/^(?:feff|00..00)/, 'utf-16be'],
] as const

async function* transcode(chunks: Chunks, encoding: string | undefined): Chunks {
  if (!encoding) throw badInput('it is not text in UTF-8 or UTF-16')
  const decoder = new TextDecoder(encoding)
  for await (const chunk of chunks) yield Buffer.from(decoder.decode(chunk, { stream: true }))
}

/** The source as UTF-8, whatever it was packed or encoded in. */
export async function* utf8Of(source: TranscriptSource, tally: Tally, signal: AbortSignal | undefined): Chunks {
  const unpacked = byHead(chunksOf(source, signal), (head) => {
    const packing = PACKINGS.find(([magic]) => head.startsWith(magic))
    return (all) => (packing ? unpack(all, packing[1], tally) : all)
  })
  const decoded = byHead(unpacked, (head) => {
    const encoding = ENCODINGS.find(([pattern]) => pattern.test(head))
    return (all) => (encoding ? transcode(all, encoding[1]) : all)
  })
  let size = 0
  for await (const chunk of decoded) {
    signal?.throwIfAborted()
    size += chunk.length
    if (size > LIMITS.file) throw tooLarge('file')
    yield chunk
  }
}
