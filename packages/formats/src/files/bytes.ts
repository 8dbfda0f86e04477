import { abortable, LIMITS, pacer, tooLarge } from '#core'
import { badInput } from '../content.js'
import type { Tally } from '../tally.js'
import { type Packing, slices, unpacked } from './unpack.js'

/** A file's bytes, its text, or a stream of either. */
export type TranscriptSource = Uint8Array | string | AsyncIterable<Uint8Array | string>

type Chunks = AsyncGenerator<Uint8Array, void>

const SLICE = 2 ** 18
/** All that the libraries see of a file. Given more, they would take the zeros that a crash leaves for UTF-16. */
const HEAD_BYTES = 8
const LONE_SURROGATE = /\p{Surrogate}/gu
/** By the extension that `file-type` gives. */
const PACKINGS: Partial<Record<string, Packing>> = { gz: 'gzip', zst: 'zstd' }

/** UTF-8 has no lone surrogates. In JSON they can only stand in strings, where an escape keeps them. */
function encode(text: string): Buffer {
  if (text.isWellFormed()) return Buffer.from(text)
  return Buffer.from(text.replace(LONE_SURROGATE, (unit) => `\\u${unit.charCodeAt(0).toString(16)}`))
}

async function* chunksOf(source: TranscriptSource, signal: AbortSignal | undefined): Chunks {
  const isWhole = typeof source === 'string' || source instanceof Uint8Array
  const iterator = isWhole ? [source].values() : source[Symbol.asyncIterator]()
  const next = async (): Promise<IteratorResult<Uint8Array | string>> => abortable(iterator.next(), signal)
  try {
    for (let item = await next(); !item.done; item = await next()) {
      const bytes = typeof item.value === 'string' ? encode(item.value) : item.value
      if (bytes.length > LIMITS.fileBytes) throw tooLarge('the file', LIMITS.fileBytes)
      yield* slices(bytes, SLICE)
    }
  } finally {
    // Not awaited: a stream that is blocked on input, such as stdin, would never finish closing.
    Promise.resolve(iterator.return?.()).catch(() => undefined)
  }
}

/** The first bytes of a stream, and the whole stream with those bytes still in it. */
async function peek(chunks: Chunks): Promise<[head: Buffer, all: Chunks]> {
  let start = Buffer.alloc(0)
  while (start.length < HEAD_BYTES) {
    const item = await chunks.next()
    if (item.done) break
    start = Buffer.concat([start, item.value])
  }
  async function* all(): Chunks {
    yield start
    yield* chunks
  }
  return [start.subarray(0, HEAD_BYTES), all()]
}

async function* unpack(source: Chunks, tally: Tally): Chunks {
  const [[head, chunks], { extensionOf }] = await Promise.all([peek(source), import('./file-type.inlined.js')])
  const packing = PACKINGS[(await extensionOf(head)) ?? '']
  const endsEarly = (): void => tally.add(`${packing} streams that end early, read as far as they go`)
  yield* packing ? unpacked(chunks, packing, { endsEarly, from: 'file' }) : chunks
}

/** UTF-8 passes through as bytes, so that `RowSplitter` can report each record in which they are not valid. */
async function* decode(source: Chunks): Chunks {
  const [[head, chunks], { default: encodings }] = await Promise.all([peek(source), import('encoding-japanese')])
  const isUtf32 = [head.subarray(0, 4), head.subarray(4)].every((unit) => encodings.detect(unit, 'UTF32'))
  if (isUtf32) throw badInput('it is not text in UTF-8 or UTF-16')
  const [first, second] = [head.subarray(0, 2), head.subarray(2, 4)]
  const encoding = encodings.detect(first, ['UTF16BE', 'UTF16LE'])
  // A byte order mark decides alone. A zero byte may be a stray one, unless the next code unit has one in the same place.
  if (!encoding || (first.includes(0) && second[first.lastIndexOf(0)] !== 0)) return yield* chunks
  const decoder = new TextDecoder(encoding.replace('UTF', 'UTF-'))
  for await (const chunk of chunks) yield Buffer.from(decoder.decode(chunk, { stream: true }))
}

/** The source as UTF-8, whatever it was packed or encoded in. */
export async function* utf8Of(
  source: TranscriptSource,
  tally: Tally,
  signal: AbortSignal | undefined,
): AsyncGenerator<Buffer, void> {
  const [chunks, pace] = [chunksOf(source, signal), pacer()]
  try {
    for await (const chunk of decode(unpack(chunks, tally))) {
      await pace()
      signal?.throwIfAborted()
      yield Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length)
    }
  } finally {
    chunks.return().catch(() => undefined)
  }
}
