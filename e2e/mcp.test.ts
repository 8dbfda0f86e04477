import { existsSync, mkdirSync, rmSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { jsonLines, zstdFrame } from '../packages/formats/fixtures/samples.js'
import { foldback, ROOT, scratchFolder } from './support/cli.js'

const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=='
const FILE = '     1→const port = 8080\n     2→listen(port) // \u001b[31m端口'

const home = scratchFolder(afterAll)
const [folder, project, db] = ['transcripts', 'project', 'db'].map((name) => join(home, name))
const current = join(folder, 'p', 'current.jsonl')

function write(path, rows, age) {
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, rows.map((row) => `${JSON.stringify(row)}\n`).join(''))
  utimesSync(path, 1e9 - age, 1e9 - age)
}

function claudeCode(cwd, request) {
  const read = (id, path, content) => [
    { id, role: 'assistant', content: [{ type: 'tool_use', id, name: 'Read', input: { file_path: path } }] },
    { role: 'user', content: [{ type: 'tool_result', tool_use_id: id, content }] },
  ]
  const picture = [{ type: 'image', source: { type: 'base64', media_type: 'image/png', data: PIXEL } }]
  const messages = [
    { role: 'user', content: request },
    ...read('t1', 'a.ts', FILE),
    ...read('t2', 'a.ts', FILE),
    ...read('t3', 'a.png', picture),
  ]
  return messages.map((message, index) => ({
    type: message.role,
    uuid: `u${index}`,
    parentUuid: index === 0 ? null : `u${index - 1}`,
    sessionId: 's',
    cwd,
    message,
  }))
}

const asked = (content) => ({ type: 'response_item', payload: { type: 'message', role: 'user', content } })

const client = new Client({ name: 'test', version: '1' })
const call = (name, input = {}) => client.callTool({ name, arguments: input })
const ask = async (input) => (await call('retrieve_context', input)).content.map(({ text }) => text).join('\n')

beforeAll(async () => {
  write(current, claudeCode(project, 'the current request'), 10)
  write(join(folder, 'p', 'older.jsonl'), claudeCode(project, 'an older request'), 20)
  write(join(folder, 'q', 'other.jsonl'), claudeCode('/elsewhere', 'another project'), 0)
  const side = { type: 'session_meta', payload: { cwd: project, source: { subagent: 'review' } } }
  write(join(folder, 'sessions', 'rollout-side.jsonl'), [side, asked('a side request')], 0)
  write(join(`${folder}-private`, 'outside.jsonl'), claudeCode(project, 'a private request'), 0)
  symlinkSync(join(`${folder}-private`, 'outside.jsonl'), join(folder, 'p', 'link.jsonl'))
  symlinkSync(`${folder}-private`, join(folder, 'linked'))
  const args = [
    join(ROOT, 'dist/cli/bin/foldback.js'),
    'mcp',
    '--transcripts',
    folder,
    '--project',
    project,
    '--db',
    db,
  ]
  await client.connect(new StdioClientTransport({ command: process.execPath, args }))
})
afterAll(() => client.close())

describe('foldback mcp', () => {
  it('serves two read-only tools, none of whose parameters is required', async () => {
    const { tools } = await client.listTools()
    expect(
      tools.map(({ name, annotations, inputSchema }) => [name, annotations.readOnlyHint, inputSchema.required]),
    ).toEqual([
      ['stale_context', true, undefined],
      ['retrieve_context', true, undefined],
    ])
  })

  it("lists what is stale in the project's newest transcript, by refs that resolve", async () => {
    const [{ text }] = (await call('stale_context')).content
    expect(text).not.toContain('8080')
    const report = JSON.parse(text)
    expect(report).toMatchObject({
      transcript: expect.stringContaining('current.jsonl'),
      largest: [{ staleCallId: 't1' }],
    })
    expect((await call('retrieve_context', { ref: report.largest[0].ref })).content[1].text).toBe(FILE)
  })

  it('gives a picture as a picture', async () => {
    expect((await call('retrieve_context', { ref: 't3' })).content[1]).toEqual({
      type: 'image',
      mimeType: 'image/png',
      data: PIXEL,
    })
  })

  it('reads a named transcript, but nothing outside its folders', async () => {
    expect(await ask({ transcript: 'p/older.jsonl', pattern: 'request' })).toContain('an older request')
    const outside = '../transcripts-private/outside.jsonl'
    for (const transcript of [outside, join(folder, outside), 'p/link.jsonl', 'linked/outside.jsonl', 'p']) {
      expect(await ask({ transcript, pattern: 'request' })).toContain('there is no transcript')
    }
  })

  it("takes a packed rollout for the default, and says that a fork's history is missing", async () => {
    const path = join(folder, 'sessions', 'rollout-fork.jsonl.zst')
    const payload = { cwd: project, history_base: { thread_id: 'gone', end_ordinal_exclusive: 9 } }
    writeFileSync(path, zstdFrame(jsonLines([{ type: 'session_meta', payload }, asked('a packed request')])))
    const [found, missed] = [await ask({ pattern: 'request' }), await ask({ pattern: 'earlier words' })]
    rmSync(path)
    expect(found).toContain('a packed request')
    expect(missed).toContain('the rollout of thread "gone" was not found')
  })

  it('answers bad arguments with an error result, and creates no database', async () => {
    for (const input of [{}, { ref: 5 }, { ref: 'nope' }])
      expect((await call('retrieve_context', input)).isError).toBe(true)
    expect(existsSync(db)).toBe(false)
  })

  it('reads what was archived once the harness has dropped it, and lets other commands at the database', async () => {
    const hook = JSON.stringify({
      hook_event_name: 'PreCompact',
      trigger: 'auto',
      session_id: 's',
      transcript_path: current,
    })
    expect(await foldback(['archive', '--db', db], { input: hook })).toMatchObject({ code: 0, stdout: '' })
    write(current, claudeCode(project, 'a fresh start'), 5)
    expect(await ask({ pattern: 'fresh' })).toContain('a fresh start')
    expect(await ask({ pattern: 'current request' })).toContain('the current request')
    rmSync(join(folder, 'p'), { recursive: true })
    expect(await ask({ pattern: 'request' })).toContain('the current request')

    const found = await foldback(['search', 'archive:current', '端口', '--all', '--json', '--db', db])
    const [{ ref, line }] = JSON.parse(found.stdout)
    expect(line).toBe(2)
    expect((await foldback(['retrieve', 'archive:current', ref, '--raw', '--db', db])).stdout).toBe(FILE)
    expect((await foldback(['retrieve', 'archive:current', ref, '--lines', '2', '--db', db])).stdout).toBe(
      `[${ref} result of t1, lines 2-2 of 2]\n     2→listen(port) // \\u001b[31m端口\n`,
    )
  })

  it('takes a Codex transcript if that is the newest', async () => {
    const said = { type: 'message', role: 'user', content: [{ type: 'input_text', text: 'asked of Codex' }] }
    const rows = [
      { type: 'session_meta', payload: { id: 'x', cwd: project } },
      { type: 'response_item', payload: said },
    ]
    write(join(folder, '2026', '01', 'rollout-x.jsonl'), rows, 1)
    expect(await ask({ pattern: 'codex' })).toContain('asked of Codex')
  })
})

describe('foldback archive', () => {
  it.concurrent.for([
    [[], 'no JSON'],
    [[], JSON.stringify({ transcript_path: join(home, 'missing.jsonl') })],
    [['--unknown'], '{}'],
  ])('fails without blocking the compaction: %j %s', async ([flags, input], { expect }) => {
    const { code, stdout, stderr } = await foldback(['archive', '--db', 'memory', ...flags], { input })
    expect([code, stdout]).toEqual([1, ''])
    expect(stderr).toContain('nothing was archived')
  })
})
