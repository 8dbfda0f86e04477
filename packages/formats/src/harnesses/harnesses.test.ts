import { describe, expect, test } from 'vitest'
import { Context, MemoryLog, textOf, toolCalls } from '#core'
import { violations } from '../../../../e2e/support/validate.js'
import { ASK, jsonLines, parsed, SESSIONS } from '../../fixtures/samples.js'
import { codecs, nearestCodec, readTranscript } from '../public.js'

const read = (records) => readTranscript(jsonLines(records))
const messagesIn = ({ entries }) => entries.flatMap(({ kind, message }) => (kind === 'message' ? [message] : []))
const headerOf = ({ entries }) => Object.assign({}, ...entries.map(({ header }) => header))
const compactionsIn = ({ entries }) => entries.filter(({ kind }) => kind === 'compaction')

function line(message) {
  const said = [textOf(message).trim().slice(0, 32).trim(), ...toolCalls(message).map(({ id }) => id)]
  return `${message.role === 'tool' ? `${message.callId}${message.isError ? ' failed' : ''}` : message.source}: ${said.filter(Boolean).join(' ')}`
}

async function imported(...files) {
  const ctx = new Context()
  await ctx.plugin(MemoryLog)
  const session = await ctx.sessions.open('s')
  for (const records of files) await session.import(await read(records))
  return session
}

async function surface(records) {
  return (await imported(records)).state.nodes.map(({ message }) => line(message))
}

describe.each(SESSIONS)('%s', (name) => {
  test('is detected, and gives a valid request in every format', async () => {
    expect(name).toContain((await read(parsed(name))).format)
    const session = await imported(parsed(name))
    for (const codec of Object.values(codecs)) expect(violations(codec.name, await session.replay(codec))).toEqual([])
  })

  test('imported while it grows ends with the same history and surface as imported whole', async () => {
    const records = parsed(name)
    const grown = await imported(...records.map((_, end) => records.slice(0, end + 1)).slice(4))
    const whole = await imported(records)
    expect((await grown.originals()).map(line)).toEqual((await whole.originals()).map(line))
    expect(grown.state.nodes.map(({ message }) => message.source)).toEqual(
      whole.state.nodes.map(({ message }) => message.source),
    )
  })
})

describe('Claude Code', () => {
  const records = parsed('claude-code.jsonl')

  test('a reply gathers its rows and results, and the thread goes on through a compaction', async () => {
    const transcript = await read(records)
    expect(messagesIn(transcript).map(line)).toEqual([
      'harness: <system-reminder>The list is emp',
      `human: ${ASK}`,
      'model: t1 t2',
      't1: 1 test failed',
      't2 failed: No such file',
      'model: One test fails.',
      'human: Mend it.',
      'harness: Skill text.',
      'model: Mended.',
      'harness: <command-name>/copy</command-nam',
      'harness: <local-command-stdout>Copied</lo',
      'human: Then stop.',
      'model: Stopped.',
    ])
    expect(transcript.warnings).toEqual([
      'messages of subagents left out: 1',
      'messages on abandoned branches left out: 2',
    ])
    expect((await surface(records)).slice(0, 2)).toEqual([
      'checkpoint: The test was mended.',
      'harness: <command-name>/copy</command-nam',
    ])
  })

  test("a reply has its last row's usage, with the cache counted in", async () => {
    const transcript = await read(records)
    expect(headerOf(transcript)).toEqual({ model: 'claude-sonnet-4-5', provider: 'anthropic', cwd: '/app' })
    expect(transcript.entries.find(({ message }) => message?.role === 'assistant')).toMatchObject({
      time: Date.UTC(2026, 0, 1, 0, 0, 1),
      message: { stop: 'tool-call', usage: { input: 123, output: 40, cacheRead: 100, cacheWrite: 20 } },
    })
  })

  test('a missing parent is bridged by the order of the file', async () => {
    const transcript = await read(records.filter(({ uuid }) => uuid !== 'p1'))
    expect(messagesIn(transcript)).toEqual(messagesIn(await read(records)))
    expect(transcript.warnings).toContain('broken links to a parent bridged by the order of the file: 1')
  })

  test('a message under an unknown type is not left out silently', async () => {
    const odd = records.map((record) => (record.uuid === 'u3' ? { ...record, type: 'USER' } : record))
    expect((await read(odd)).warnings).toContain('malformed records left out: 1')
  })

  test('a cycle of parents ends', async () => {
    const looped = records.map((record) => (record.uuid === 'u1' ? { ...record, parentUuid: 'a7' } : record))
    expect(messagesIn(await read(looped))).toHaveLength(13)
  })

  test('a result whose call is lost is kept', async () => {
    expect(messagesIn(await read(records.filter(({ uuid }) => uuid !== 'a2'))).map(line)).toContain('t1: 1 test failed')
  })

  test('rows that a compaction preserved stay after its summary', async () => {
    const compactMetadata = { preservedSegment: { headUuid: 'u3' } }
    const partial = records.map((record) => (record.uuid === 'b1' ? { ...record, compactMetadata } : record))
    expect((await surface(partial)).slice(0, 2)).toEqual(['checkpoint: The test was mended.', 'human: Mend it.'])
  })

  test('a file that begins with a summary keeps it', async () => {
    expect((await surface(records.slice(records.findIndex(({ uuid }) => uuid === 'b1'))))[0]).toBe(
      'checkpoint: The test was mended.',
    )
  })

  test("a subagent's own file is read as its thread", async () => {
    expect(messagesIn(await read(records.filter(({ isSidechain }) => isSidechain))).map(line)).toEqual([
      'human: Look around.',
    ])
  })

  test('what the command prints as stream-json is read in its order', async () => {
    const printed = records
      .slice(1, 5)
      .map(({ type, uuid, message }) => ({ type, uuid, message, session_id: 's', parent_tool_use_id: null }))
    expect(
      messagesIn(await read(printed))
        .map(line)
        .slice(2),
    ).toEqual(['model: t1', 't1: 1 test failed'])
  })
})

describe('Codex', () => {
  const records = parsed('codex.jsonl')

  test("a reply's items make one message, a failed command is an error, and a rollback drops its turn", async () => {
    const transcript = await read(records)
    expect(messagesIn(transcript).map(line)).toEqual([
      'harness: <environment_context>/app</envir',
      `human: ${ASK}`,
      'model: c1 c2',
      'c1 failed: Process exited with code 1\nOutpu',
      'c2: {"output":"Done","metadata":{"ex',
      'model: One test fails.',
      'human: Then stop.',
      'model: Stopped.',
    ])
    expect(transcript.warnings).toEqual(['messages on abandoned branches left out: 2'])
    expect(headerOf(transcript)).toEqual({
      system: 'Be brief.',
      cwd: '/app',
      provider: 'openai',
      model: 'gpt-5',
      window: 258_400,
    })
  })

  test('a repeated count is no new usage', async () => {
    const replies = messagesIn(await read(records)).filter(({ role }) => role === 'assistant')
    expect(replies.map(({ usage }) => usage)).toEqual(
      [100, 200].map((input) => ({ input, output: 9, cacheRead: 60, reasoning: 4 })).concat(undefined),
    )
  })

  test('after a compaction the request is the new history, encrypted summary and all', async () => {
    const { input } = await (await imported(records)).replay(nearestCodec('codex'))
    expect(input.slice(0, 3)).toEqual([
      { role: 'user', content: ASK },
      { type: 'compaction', encrypted_content: 'b2xk' },
      { role: 'user', content: 'Then stop.' },
    ])
  })

  test("an older compaction keeps the user's messages before its summary", async () => {
    const older = records.map((record) =>
      record.type === 'compacted' ? { ...record, payload: { message: 'One fails.' } } : record,
    )
    expect((await surface(older)).slice(1, 3)).toEqual([`human: ${ASK}`, 'checkpoint: One fails.'])
  })

  test('the first rollouts, which had no envelope, are read too', async () => {
    const items = records.filter(({ type }) => type === 'response_item').map(({ payload }) => payload)
    const transcript = await read([
      { id: 's', timestamp: '', instructions: 'Be brief.' },
      { record_type: 'state' },
      ...items,
    ])
    expect([transcript.format, headerOf(transcript).system, messagesIn(transcript).length]).toEqual([
      'codex',
      'Be brief.',
      10,
    ])
  })
})

describe('pi', () => {
  test('in version 1, a compaction keeps from the entry at its index', async () => {
    expect(await surface(parsed('pi-1.jsonl'))).toEqual([
      'checkpoint: One test fails.',
      'human: Mend it.',
      'model: ',
      'harness: [The user ran: ls]\na.ts',
      'human: Then stop.',
    ])
  })

  test('in version 3, the thread is the branch that was written last', async () => {
    const transcript = await read(parsed('pi-3.jsonl'))
    expect(messagesIn(transcript).map(line).slice(2, 5)).toEqual([
      't1 failed: 1 test failed',
      'harness: Deleting it was tried.',
      'human: Mend it.',
    ])
    expect(transcript.warnings).toEqual(['messages on abandoned branches left out: 1'])
    expect(await surface(parsed('pi-3.jsonl'))).toEqual([
      'checkpoint: One test fails.',
      'human: Mend it.',
      'model: Mended.',
      'human: Then stop.',
    ])
  })

  test('usage counts the cache in, and an aborted reply has none', async () => {
    const replies = messagesIn(await read(parsed('pi-1.jsonl'))).filter(({ role }) => role === 'assistant')
    expect(replies.map(({ stop, usage }) => [stop, usage?.input])).toEqual([
      ['tool-call', 123],
      ['aborted', undefined],
    ])
  })

  test('thinking goes back to the API that wrote it', async () => {
    const records = parsed('pi-1.jsonl').slice(0, 4)
    expect(JSON.stringify(await (await imported(records)).replay(codecs.anthropic))).toContain('"signature":"c2ln"')
    const item = { type: 'reasoning', id: 'rs_1', summary: [], encrypted_content: 'e' }
    const content = [
      { type: 'thinking', thinkingSignature: JSON.stringify(item) },
      { type: 'toolCall', id: 't1|fc_1', name: 'read' },
    ]
    Object.assign(records[2].message, { api: 'openai-responses', content })
    const { input } = await (await imported(records)).replay(codecs['openai-responses'])
    expect(input.slice(1, 3)).toMatchObject([item, { id: 'fc_1', call_id: 't1' }])
  })

  test('two sessions in one file are refused', async () => {
    const records = parsed('pi-3.jsonl')
    await expect(read([...records, { ...records[0], id: 'other' }])).rejects.toThrow(
      'line 11: a second session begins here',
    )
  })
})

describe('DeepSeek Harness', () => {
  const records = parsed('dsh.jsonl')
  const through = (type) => records.slice(0, records.findLastIndex((record) => record.type === type) + 1)

  test('seqs are counted through packed rows, so that a range names the right messages', async () => {
    const transcript = await read(records)
    expect(await surface(records)).toEqual([
      'checkpoint: Summary: one test fails.',
      'harness: The sandbox is on.',
      'model: Stopped.',
    ])
    expect(messagesIn(transcript).slice(1, 3)).toMatchObject([
      { stop: 'tool-call', usage: { input: 103 } },
      { isError: true, blocks: [{ text: '1 test failed' }] },
    ])
    expect(headerOf(transcript)).toMatchObject({ model: 'deepseek-v4', system: 'Be brief.', tools: [{ name: 'read' }] })
  })

  test.each([
    ['compaction/start', 'started', `human: ${ASK}`],
    ['compaction/summary', 'summarized', 'checkpoint: One test fails.'],
    ['user/message', 'replaced', 'checkpoint: Summary: one test fails.'],
  ])('a log that ends at %s has a bracket torn there, which recovery finishes', async (type, torn, first) => {
    const transcript = await read(through(type))
    expect(compactionsIn(transcript)).toMatchObject([{ torn }])
    expect(transcript.warnings).toContain('compactions that never finished: 1')
    const session = await imported(through(type))
    await session.recover({ force: true })
    expect([session.state.bracket, line(session.state.nodes[0].message)]).toEqual([undefined, first])
  })
})

describe('our own log', () => {
  const events = parsed('foldback.jsonl')

  test('comes back as its events', async () => {
    expect(await read(events)).toEqual({ format: 'foldback', events, warnings: [] })
  })

  test('is refused with an event missing or invalid', async () => {
    await expect(read(events.toSpliced(1, 1))).rejects.toThrow('line 2: expected event 1, but this is event 2')
    await expect(read(events.with(1, { ...events[1], data: {} }))).rejects.toMatchObject({
      code: 'bad-input',
      message: expect.stringContaining('line 2 (user/message): data.role'),
    })
  })
})
