import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { afterEach, beforeEach, describe, expect, test } from 'vitest'
import { textOf } from '#core'
import { jsonLines, zstdFrame } from '../../fixtures/samples.js'
import { readTranscript } from '../public.js'

let home: string
beforeEach(() => {
  home = mkdtempSync(join(tmpdir(), 'nearby-'))
})
afterEach(() => rmSync(home, { recursive: true }))

function write(name, content): string {
  const path = join(home, name)
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, content)
  return path
}

async function read(path, folders?) {
  const { entries, warnings } = await readTranscript(readFileSync(path), { path, folders })
  return { texts: entries.flatMap(({ message }) => (message ? textOf(message) : [])), warnings }
}

describe('a fork of Codex', () => {
  function rollout(texts: string[], thread_id?: string, start = 0): string {
    const history_base = thread_id && { thread_id, end_ordinal_exclusive: start }
    const items = texts.map((content) => ({ type: 'response_item', payload: { role: 'user', content } }))
    const records = [{ type: 'session_meta', payload: { history_base } }, ...items]
    return jsonLines(records.map((record, index) => ({ ordinal: start + index, ...record })))
  }

  test('inherits up to where it forked, through packed and archived rollouts', async () => {
    write('archived_sessions/rollout-1-aa.jsonl.zst', zstdFrame(rollout(['one', 'two', 'not this'])))
    write('sessions/01/rollout-2-aa_bb.jsonl', rollout(['three', 'nor this'], 'aa', 3))
    const path = write('sessions/02/rollout-3-cc.jsonl', rollout(['four'], 'bb', 5))
    expect(await read(path)).toEqual({ texts: ['one', 'two', 'three', 'four'], warnings: [] })
    expect(await read(path, [join(home, 'sessions')])).toEqual({
      texts: ['three', 'four'],
      warnings: [expect.stringContaining('the rollout of thread "aa" was not found')],
    })
  })

  test('warns if its base ends early, is damaged or leads back to it, or if its own path is not known', async () => {
    const path = write('rollout-bb.jsonl', rollout(['two'], 'aa', 9))
    for (const [base, texts, warning] of [
      [rollout(['one']), ['one', 'two'], 'ends early'],
      ['not JSON', ['two'], '"aa" was not found'],
      [rollout(['one'], 'bb', 7), ['one', 'two'], '"bb" was not found'],
    ]) {
      write('rollout-aa.jsonl', base)
      expect(await read(path)).toEqual({ texts, warnings: [expect.stringContaining(warning)] })
    }
    expect((await readTranscript(readFileSync(path))).warnings.join()).toContain('"aa" was not found')
  })
})

describe("Claude Code's large result", () => {
  const preview = (path) =>
    `<persisted-output>\nOutput too large (40KB). Full output saved to: ${path}\n\nPreview (first 2KB):\nthe st\n</persisted-output>`
  function session(content: string, name = 's.jsonl'): string {
    const message = { role: 'user', content: [{ type: 'tool_result', tool_use_id: 't', content }] }
    const call = { role: 'assistant', content: [{ type: 'tool_use', id: 't', name: 'Bash', input: {} }] }
    const rows = [
      { type: 'assistant', uuid: 'a', parentUuid: null, message: call },
      { type: 'user', uuid: 'b', parentUuid: 'a', message },
    ]
    return write(name, jsonLines(rows))
  }

  test.each([
    [`${preview('/moved/s/tool-results/x.txt')}\nA note.`, 's.jsonl', 'the stock\nA note.'],
    [preview('C:\\moved\\s\\tool-results\\x.txt'), 's/subagents/agent-1.jsonl', 'the stock'],
    [
      'Error: result (9 characters) exceeds maximum allowed tokens. Output has been saved to /x.txt.\nFormat: text',
      's.jsonl',
      'the stock',
    ],
  ])("is read whole from the session's folder (%#)", async (content, name, whole) => {
    write('s/tool-results/x.txt', 'the stock')
    expect(await read(session(content, name))).toEqual({ texts: ['', whole], warnings: [] })
  })

  test('is never read from elsewhere, by its path or through a link', async () => {
    const secret = write('other/tool-results/x.txt', 'a secret')
    write('s/tool-results/y.txt', '')
    symlinkSync(secret, join(home, 's/tool-results/link.txt'))
    symlinkSync(join(home, 'other'), join(home, 'linked'))
    for (const [named, name] of [
      [secret],
      ['../../other/tool-results/x.txt'],
      ['link.txt'],
      ['..'],
      ['x.txt', 'linked.jsonl'],
    ]) {
      expect(await read(session(preview(named), name))).toEqual({
        texts: ['', preview(named)],
        warnings: [expect.stringContaining('read as their preview')],
      })
    }
  })
})
