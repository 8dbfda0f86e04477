import { PassThrough, Readable } from 'node:stream'
import { gzipSync } from 'node:zlib'
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { Context, hasCode, LIMITS, MemoryLog } from '#core'
import { violations } from '../../../../e2e/support/validate.js'
import { BODIES, jsonLines, mutations, parsed, SESSIONS, sample, zstdFrame } from '../../fixtures/samples.js'
import { codecs, readTranscript } from '../public.js'

const ALL = [...BODIES, ...SESSIONS, 'foldback.jsonl']
const utf16 = (text) => Buffer.from(text, 'utf16le')
const inPieces = (bytes) =>
  Readable.from(Array.from({ length: Math.ceil(bytes.length / 3) }, (_, at) => bytes.subarray(at * 3, at * 3 + 3)))
const hi = { role: 'user', content: 'Hi' }

describe.each(ALL)('%s gives the same transcript', (name) => {
  const text = sample(name)
  const forms = {
    'with a BOM': () => `\ufeff${text}`,
    'with CRLF and blank lines': () => `\r\n${text.replaceAll('\n', '\r\n\r\n')}`,
    'with no last line break': () => text.trimEnd(),
    'in UTF-16 from PowerShell': () => utf16(`\ufeff${text.replaceAll('\n', '\r\n')}`),
    'in big-endian UTF-16 with no BOM': () => utf16(text).swap16(),
    'after a stray zero': () => `\0${text}`,
    'after a line break and a stray zero': () => `\n\0${text}`,
    'in gzip': () => gzipSync(text),
    'in two Zstandard frames': () => Buffer.concat(text.split(/(?<=^.*\n)/).map(zstdFrame)),
    'streamed three bytes at a time': () => inPieces(Buffer.from(text)),
    'as UTF-16 in gzip, streamed': () => inPieces(gzipSync(utf16(`\ufeff${text}`))),
    'on one line': () => JSON.stringify(parsed(name)),
    'with its records pretty-printed': () =>
      [parsed(name)]
        .flat()
        .map((record) => JSON.stringify(record, null, 2))
        .join('\n'),
    'with its records run together': () =>
      [parsed(name)]
        .flat()
        .map((record) => JSON.stringify(record))
        .join(''),
  }
  test.each(Object.keys(forms))('%s', async (form) => {
    expect(await readTranscript(forms[form]())).toEqual(await readTranscript(text))
  })
})

describe.each(BODIES)('the messages of %s give the same transcript', (name) => {
  const { input, messages = input } = parsed(name)
  test.each([
    ['one a line', jsonLines(messages)],
    ['one a line in a list', `[\n${messages.map((message) => JSON.stringify(message)).join(',\n')}\n]`],
    ['in a body', JSON.stringify({ [input ? 'input' : 'messages']: messages })],
    ["in SWE-agent's .traj", JSON.stringify({ trajectory: [{ action: 'ls' }], history: messages, info: {} })],
    ["in mini-swe-agent's .traj", JSON.stringify({ info: {}, messages, trajectory_format: 'mini-swe-agent-1' })],
    ['in a list of one run', JSON.stringify([{ task_id: 1, traj: messages }])],
  ])('%s', async (_, text) => {
    const bare = await readTranscript(JSON.stringify(messages, null, 2))
    expect(name).toBe(`${bare.format}.json`)
    expect(await readTranscript(text)).toEqual(bare)
  })
})

describe('a file that is incomplete', () => {
  const records = parsed('codex.jsonl')
  const whole = jsonLines(records.slice(0, -1))
  const last = JSON.stringify(records.at(-1))

  test('loses its torn last line, and says so', async () => {
    const { entries, warnings } = await readTranscript(whole + last.slice(0, -1))
    expect(entries).toEqual((await readTranscript(whole)).entries)
    expect(warnings).toContain('torn last lines left out: 1')
  })

  test('keeps a record that was written straight after a torn one', async () => {
    const { entries, warnings } = await readTranscript(`${whole}${last.slice(0, 20)}${last}\n`)
    expect(entries).toEqual((await readTranscript(jsonLines(records))).entries)
    expect(warnings).toContain(`damaged lines left out, from line ${records.length}: 1`)
  })

  test('is read as far as its last whole message, if it is one document', async () => {
    const text = JSON.stringify({ model: 'm', messages: [hi, { role: 'assistant', content: 'Hello there' }] }, null, 2)
    expect(await readTranscript(text.slice(0, text.indexOf('there')))).toMatchObject({
      entries: [{ header: { model: 'm' } }, { message: { role: 'user' } }],
      warnings: ['documents that end early, read as far as their last whole message: 1'],
    })
  })

  test('is read as far as its gzip goes', async () => {
    const { entries, warnings } = await readTranscript(gzipSync(whole).subarray(0, -8))
    expect(entries).toEqual((await readTranscript(whole)).entries)
    expect(warnings).toContain('gzip streams that end early, read as far as they go: 1')
  })
})

test('a lone surrogate and U+0000 are kept exactly', async () => {
  const { entries } = await readTranscript('[{"role":"user","content":"\ud83d \\udc00 \\u0000"}]')
  expect(entries[0].message.blocks[0].text).toBe('\ud83d \udc00 \0')
})

test("Python's NaN and a trailing comma are forgiven with a warning, and left alone inside text", async () => {
  const { entries, warnings } = await readTranscript(
    '{"info":[NaN,-Infinity],"history":[{"role":"user","content":"\\" NaN,]"},]}',
  )
  expect(entries[0].message.blocks[0].text).toBe('" NaN,]')
  expect(warnings).toEqual(['records with NaN, Infinity or a trailing comma, read without them: 1'])
})

test('lines of other text around a document are left out with a warning', async () => {
  const clean = await readTranscript(sample('anthropic.json'))
  const fenced = await readTranscript(`\`\`\`json\n${sample('anthropic.json')}\`\`\`\n`)
  expect(fenced).toEqual({ ...clean, warnings: ['damaged lines left out, from line 1: 2'] })
})

test('a byte order mark decides, whatever character follows it', async () => {
  const bytes = utf16(`\ufeff\u4e00\n${jsonLines([hi, hi])}`)
  for (const source of [bytes, Buffer.from(bytes).swap16()]) {
    expect((await readTranscript(source)).entries).toHaveLength(2)
  }
})

test('UTF-32 is refused by its encoding', async () => {
  await expect(readTranscript(Buffer.from('fffe00005b0000005d000000', 'hex'))).rejects.toThrow('UTF-8 or UTF-16')
})

test('text in another encoding is not misread silently', async () => {
  const { warnings } = await readTranscript(Buffer.from('[{"role":"user","content":"café"}]', 'latin1'))
  expect(warnings).toEqual(['records that are not UTF-8, read with U+FFFD for each bad byte: 1'])
})

const mixed = [
  { role: 'tool', tool_call_id: 'a', content: 'x' },
  { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'a' }] },
]

test.each([
  ['', 'it holds no messages'],
  ['[]', 'it holds no messages'],
  ['Dear diary,\ntoday', 'line 1: expected JSON or JSON Lines'],
  ['{"name":"app","version":"1"}', 'no known kind of transcript: its first record has "name", "version"'],
  ['[\n{"role":"user"},\n{"role":user}\n]', 'line 3: the object that begins here is not valid JSON'],
  ['[\n{"role":"user"},\n{"role":"user},\n{"role":"user"}\n]', 'line 3: a string is not closed'],
  [
    '[\n{"role":"user"}\n{"role":"user"}\n]',
    'line 1: the JSON that begins here is not valid; look for a comment or a missing comma',
  ],
  ['{\n"messages": [', 'line 1: the JSON that begins here never ends'],
  [jsonLines([{ messages: [hi] }, { messages: [hi] }]), 'it holds 2 conversations'],
  [jsonLines([[hi], [hi]]), 'line 2: a second list begins here'],
  [JSON.stringify([hi, { role: 'robot' }]), 'message 2: its role must be'],
  [JSON.stringify(mixed), 'message 1 is in the format of openai-chat, but message 2 is in the format of anthropic'],
  [JSON.stringify([{ role: 'user', parts: [{ text: 'Hi' }] }]), 'message 1 is in the format of Gemini'],
  [gzipSync(sample('codex.jsonl')).fill(0, 20, 60), 'its gzip data is damaged'],
  [`[${'{"a":['.repeat(100_000)}`, 'line 1: it is nested over the limit of 200 levels'],
])('bad input is refused in one line that names the file and the cause (%#)', async (source, cause) => {
  const error = await readTranscript(source, { name: 'a.json' }).catch((thrown) => thrown)
  expect(error).toMatchObject({ code: 'bad-input', message: expect.stringMatching(/^a\.json: [^\n]+$/) })
  expect(error.message).toContain(cause)
})

test('`from` settles what is ambiguous, and is held to what the file plainly is', async () => {
  expect((await readTranscript(JSON.stringify([hi]), { from: 'anthropic' })).format).toBe('anthropic')
  await expect(readTranscript(sample('codex.jsonl'), { from: 'anthropic' })).rejects.toThrow(
    'line 1: this is a codex record',
  )
  await expect(readTranscript(sample('codex.jsonl'), { from: 'pi' })).rejects.toThrow('it holds no pi messages')
  await expect(readTranscript('[]', { from: 'yaml' })).rejects.toMatchObject({ code: 'bad-options' })
})

test('a record past the limit is refused before any more of it is read', async () => {
  const piece = Buffer.alloc(2 ** 20, 'x')
  let read = 0
  async function* endless() {
    yield `${sample('codex.jsonl')}{"text":"`
    for (; ; read += piece.length) yield piece
  }
  await expect(readTranscript(endless())).rejects.toThrow('line 23: one record is over the limit of 64 MiB')
  expect(read).toBeLessThanOrEqual(LIMITS.messageBytes)
})

test('a file past the limit is refused unread', async () => {
  await expect(readTranscript(new Uint8Array(LIMITS.fileBytes + 1))).rejects.toThrow(
    'the file is over the limit of 1024 MiB',
  )
})

test('an abort ends the wait for a stream', async () => {
  const controller = new AbortController()
  const reading = readTranscript(new PassThrough(), { signal: controller.signal })
  controller.abort(new Error('enough'))
  await expect(reading).rejects.toThrow('enough')
})

describe.each(ALL)('%s', (name) => {
  const bytes = Buffer.from(sample(name))
  const offset = fc.noBias(fc.nat(bytes.length - 1))

  /** The transcript, once it has been stored and has given a request; or nothing, after a clear error. */
  async function survive(source) {
    const read = await readTranscript(source).catch((error) => {
      if (!hasCode(error, 'bad-input') || error.message.includes('\n')) throw error
    })
    if (!read?.entries) return read
    const ctx = new Context()
    await ctx.plugin(MemoryLog)
    const session = await ctx.sessions.open('s')
    await session.import(read)
    const codec = name.startsWith('anthropic') || name.startsWith('claude') ? codecs['openai-chat'] : codecs.anthropic
    const body = await session.replay(codec)
    if (body.messages.length > 0) expect(violations(codec.name, body)).toEqual([])
    return read
  }

  test('cut off anywhere but at the end of a record gives a warning or a clear error', async () => {
    const property = fc.asyncProperty(offset, async (end) => {
      const read = await survive(bytes.subarray(0, end))
      const isWhole = name.endsWith('.jsonl')
        ? bytes.subarray(end - 1, end + 1).includes('\n')
        : end === bytes.length - 1
      if (read && !isWhole) expect(read.warnings.join()).toMatch(/torn last|end early/)
    })
    await fc.assert(property, { seed: 4, numRuns: 40 })
  })

  test('with any bytes overwritten or lost gives a result or a clear error', async () => {
    const property = fc.asyncProperty(
      offset,
      fc.nat(300),
      fc.uint8Array({ maxLength: 8 }),
      fc.boolean(),
      async (at, lost, noise, isPacked) => {
        const clean = isPacked ? gzipSync(bytes) : bytes
        const start = at % clean.length
        await survive(Buffer.concat([clean.subarray(0, start), noise, clean.subarray(start + lost)]))
      },
    )
    await fc.assert(property, { seed: 5, numRuns: 40 })
  })

  test('with any field added, lost or changed gives a result or a clear error', async () => {
    const property = fc.asyncProperty(
      mutations(parsed(name)),
      async (mutant) => void (await survive(jsonLines([mutant].flat()))),
    )
    await fc.assert(property, { seed: 6, numRuns: 60 })
  })
})

test('a request with a role that we do not know is kept, with a warning that names it', async () => {
  const messages = [hi, { role: 'Assistant', content: 'Hello' }, hi]
  const { entries, warnings } = await readTranscript(JSON.stringify({ model: 'gpt-5', messages }))
  expect(entries.filter(({ kind }) => kind === 'message')).toHaveLength(3)
  expect(warnings).toEqual(['messages of the unknown role "Assistant", kept unread: 1'])
})
