import { Readable } from 'node:stream'
import { gzipSync } from 'node:zlib'
import { expect, test } from 'vitest'
import { LimitError, sleep } from '#core'
import { zstdFrame } from '../../fixtures/samples.js'
import { unpack, unpacked } from './unpack.js'

/** A frame whose blocks each repeat one letter 128 Ki times. */
function zstdRuns(blocks: number, window = '58'): Buffer {
  return Buffer.from(`28b52ffd00${window}${'02001061'.repeat(blocks - 1)}03001061`, 'hex')
}

const PACKERS = [
  ['gzip', gzipSync],
  ['zstd', zstdFrame],
] as const

test.each(PACKERS)('%s is unpacked from bytes or from a stream, up to exactly the limit', async (packing, pack) => {
  const packed = pack('Hello there')
  for (const source of [packed, Readable.from([...packed].map((byte) => Buffer.of(byte)))]) {
    expect(String(await unpack(source, packing, 11))).toBe('Hello there')
  }
  await expect(unpack(packed, packing, 10)).rejects.toThrow(LimitError)
})

test.each(PACKERS)('%s that is damaged or cut short is bad input, and not too large', async (packing, pack) => {
  for (const source of [
    pack('Hello there, and goodbye').subarray(0, -3),
    Buffer.from('not packed in any way at all'),
  ]) {
    const error = await unpack(source, packing, 100).catch((thrown) => thrown)
    expect(error).toMatchObject({ code: 'bad-input', message: expect.stringContaining(`${packing} data is damaged`) })
    expect(error).not.toBeInstanceOf(LimitError)
  }
})

test.each([
  ['gzip', gzipSync(Buffer.alloc(2 ** 22))],
  ['zstd', zstdRuns(32)],
] as const)('%s without end is refused at the limit', async (packing, packed) => {
  function* endless() {
    for (;;) yield packed
  }
  await expect(unpack(endless(), packing, 2 ** 23)).rejects.toThrow('over the limit of 8 MiB')
})

test('a zstd frame that asks for a huge window is refused', async () => {
  await expect(unpack(zstdRuns(8, 'a0'), 'zstd', 2 ** 30)).rejects.toThrow('its window is over the limit of 8 MiB')
})

test.each(PACKERS)("the failure of a %s stream's source is passed on as it is", async (packing, pack) => {
  const failure = new Error('the socket was closed')
  async function* source() {
    yield pack('Hello').subarray(0, 5)
    throw failure
  }
  await expect(unpack(source(), packing, 100)).rejects.toBe(failure)
})

test('a slow reader gets all of a gzip stream that ends early', async () => {
  const [text, ends] = ['a'.repeat(2 ** 16 + 100), [] as string[]]
  let read = ''
  const packed = [gzipSync(text).subarray(0, -8)]
  for await (const chunk of unpacked(packed, 'gzip', { from: 'file', endsEarly: () => ends.push('early') })) {
    read += chunk
    await sleep(20)
  }
  expect([read.length, ends]).toEqual([text.length, ['early']])
})
