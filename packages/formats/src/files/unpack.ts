import { pipeline } from 'node:stream'
import { messageOf, pacer, tooLarge } from '#core'
import { badInput } from '../content.js'

export type Packing = 'gzip' | 'zstd'
type Bytes = Iterable<Uint8Array> | AsyncIterable<Uint8Array>

/** The most that `zstd` itself reads without being told to, and the most that HTTP allows (RFC 9659). */
const WINDOW_BYTES = { file: 2 ** 27, http: 2 ** 23 }
/** Four bytes of zstd may unpack to 128 KiB, and `fzstd` unpacks at once all that it is given. */
const ZSTD_SLICE = 128

export function* slices(bytes: Uint8Array, size: number): Generator<Uint8Array> {
  for (let start = 0; start < bytes.length; start += size) yield bytes.subarray(start, start + size)
}

interface Unpacker {
  chunks(packed: Bytes, maxWindow: number): AsyncIterable<Uint8Array>
  /** The `code` of its error for input that stops in the middle. */
  readonly endsEarly: unknown
}

const UNPACKERS: Record<Packing, Unpacker> = {
  gzip: {
    endsEarly: 'Z_BUF_ERROR',
    async *chunks(packed) {
      const { createGunzip } = await import('node:zlib')
      const stream = pipeline(packed, createGunzip({ chunkSize: 2 ** 16 }), () => undefined)
      try {
        yield* stream
      } catch (error) {
        // A stream's iterator drops what was unpacked but not yet read when the failure came.
        if (stream.readableLength > 0) yield stream.read()
        throw error
      }
    },
  },
  zstd: {
    endsEarly: 5,
    async *chunks(packed, maxWindow) {
      const { Decompress } = await import('fzstd')
      const [ready, pace] = [[] as Uint8Array[], pacer()]
      const stream = new Decompress((block) => {
        // `fzstd` has no limit of its own, and moves the frame's whole window after each block.
        if (Reflect.get(stream, 's')?.e > maxWindow) throw tooLarge('its window', maxWindow)
        ready.push(block.slice())
      })
      for await (const chunk of packed) {
        for (const slice of slices(chunk, ZSTD_SLICE)) {
          stream.push(slice)
          if (ready.length === 0 && !pace()) continue
          yield* ready.splice(0)
          await pace()
        }
      }
      stream.push(new Uint8Array(), true)
      yield* ready
    },
  },
}

/** Unpacks no faster than it is read. `endsEarly` is called, in place of a failure, if the input stops in the middle. */
export async function* unpacked(
  packed: Bytes,
  packing: Packing,
  { endsEarly, from }: { endsEarly?(): void; from: keyof typeof WINDOW_BYTES },
): AsyncGenerator<Uint8Array> {
  const unpacker = UNPACKERS[packing]
  let sourceFailed = false
  async function* source(): AsyncGenerator<Uint8Array> {
    try {
      yield* packed
    } catch (error) {
      sourceFailed = true
      throw error
    }
  }
  try {
    yield* unpacker.chunks(source(), WINDOW_BYTES[from])
  } catch (error) {
    if (sourceFailed) throw error
    if (endsEarly && Object(error).code === unpacker.endsEarly) return endsEarly()
    throw badInput(`its ${packing} data is damaged (${messageOf(error)})`)
  }
}

/** A request's packed body. It fails with a `LimitError` as soon as more than `maxBytes` have come out of it. */
export async function unpack(packed: Uint8Array | Bytes, packing: Packing, maxBytes: number): Promise<Uint8Array> {
  const chunks: Uint8Array[] = []
  let size = 0
  for await (const chunk of unpacked(packed instanceof Uint8Array ? [packed] : packed, packing, { from: 'http' })) {
    size += chunk.length
    if (size > maxBytes) throw tooLarge('the unpacked body', maxBytes)
    chunks.push(chunk)
  }
  return Buffer.concat(chunks, size)
}
