import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { describe, expect, it } from 'vitest'
import { messageEvent, userMessage } from '#core'
import { createFoldback } from '#foldback'
import { foldback, SAMPLE, scratchFolder, startFoldback } from './support/cli.js'
import { corpusFiles, hasCorpus } from './support/corpus.js'
import { ModelServer } from './support/model-server.js'
import { freshDb } from './support/postgres.js'
import { violations } from './support/validate.js'

const sample = JSON.parse(readFileSync(SAMPLE, 'utf8'))

/** Runs commands on one database, and fails on an exit code other than 0. */
async function database() {
  const db = await freshDb()
  const attempt = (args, input) => foldback(args, { env: { FOLDBACK_DB: db }, input })
  const run = async (args, input) => {
    const { stdout, stderr, code } = await attempt(args, input)
    expect({ code, stderr }).toMatchObject({ code: 0 })
    return stdout
  }
  return { db, attempt, run, json: async (args) => JSON.parse(await run([...args, '--json'])) }
}

describe('the main job', () => {
  it.skipIf(!hasCorpus)(
    'compacts a real transcript with no set-up, and a new process replays the same bytes',
    async () => {
      const cwd = scratchFolder()
      const { path } = corpusFiles('claude-code').find(({ file }) => file.includes('go-sync-long'))
      const compacted = await foldback(['compact', path, '--window', '32000', '--session', 'demo'], { cwd })
      expect(compacted.stderr).toMatch(/Before .*\nAfter .* of 28,000 allowed/)
      expect(violations('anthropic', JSON.parse(compacted.stdout))).toEqual([])
      expect(await foldback(['replay', 'demo'], { cwd })).toMatchObject({ code: 0, stdout: compacted.stdout })
      expect(readdirSync(cwd)).toEqual(['.foldback'])
    },
  )

  it("keeps a request body's other fields, and stores none of its credentials", async () => {
    const { run, attempt } = await database()
    const mcp_servers = [{ type: 'url', name: 'depot', url: 'https://depot.test', authorization_token: 'hunter2' }]
    const messages = [{ role: 'user', content: 'Hi', x_mood: 1 }]
    const body = {
      model: 'claude-sonnet-4-5',
      max_tokens: 9,
      system: 'Be brief.',
      temperature: 0,
      mcp_servers,
      messages,
    }
    const input = JSON.stringify(body)
    expect(JSON.parse(await run(['compact', '-', '--session', 'a'], input))).toEqual(body)
    expect(await run(['log', 'a'])).not.toContain('hunter2')
    expect((await attempt(['compact', '-', '--to', 'openai-chat'], input)).stderr).toContain('"temperature" left out')
  })

  it('stores nothing without a session, and reports as JSON on stderr', async () => {
    const cwd = scratchFolder()
    const { stdout, stderr } = await foldback(['compact', '-', '--window', '4k', '--to', 'anthropic', '--json'], {
      cwd,
      input: JSON.stringify(sample),
    })
    expect(violations('anthropic', JSON.parse(stdout))).toEqual([])
    expect(JSON.parse(stderr)).toMatchObject({ window: 4000, budget: 3500, compactions: [{ outcome: 'committed' }] })
    expect(readdirSync(cwd)).toEqual([])
    expect((await foldback(['compact', SAMPLE, '--window', '4000', '--to', 'anthropic'])).stdout).toBe(stdout)
  })
})

describe('a stored session', () => {
  it('is imported once, previewed, compacted, replayed at any event, and undone', async () => {
    const { run, json } = await database()
    const { session, added } = await json(['import', SAMPLE])
    expect(session).toBe('sample-conversation')
    const preview = await json(['compact', SAMPLE, '--session', session, '--window', '6000', '--preview'])
    const request = await run(['compact', '--session', session, '--apply', preview.id])
    expect(request).toContain(JSON.stringify(preview.summary).slice(1, -1))
    expect(JSON.parse(request).messages).toHaveLength(preview.stays.length + 2)
    expect(JSON.parse(await run(['replay', session, '--originals']))).toEqual(sample)
    expect(JSON.parse(await run(['replay', session, '--at', `${added - 2}`])).messages).toEqual(
      sample.messages.slice(0, -1),
    )
    expect((await json(['undo', session])).after.messages).toBe(sample.messages.length - 1)
  })

  it('has the window of its newest model, unless one was chosen', async () => {
    const { attempt } = await database()
    const windowOf = async (...models) => {
      const rows = models.flatMap((model, turn) => [
        { type: 'message', message: { role: 'user', content: `question ${turn}` } },
        { type: 'message', message: { role: 'assistant', model, content: [{ type: 'text', text: 'answer' }] } },
      ])
      const input = [{ type: 'session', id: 'a', cwd: '/' }, ...rows].map((row) => JSON.stringify(row)).join('\n')
      const { stderr } = await attempt(['compact', '-', '--from', 'pi', '--session', 'a', '--json'], input)
      return JSON.parse(stderr).window
    }
    expect(await windowOf('claude-haiku-4-5')).toBe(200_000)
    expect(await windowOf('claude-haiku-4-5', 'gpt-4o')).toBe(128_000)
  })

  it('moves to another database unchanged, where a compaction that was cut short is recovered', async () => {
    const [from, to] = [await database(), await database()]
    const request = await from.run(['compact', SAMPLE, '--session', 'a', '--window', '4000'])
    const lines = (await from.run(['log', 'a'])).split(/(?<=\n)/)
    const torn = lines.slice(0, lines.findIndex((line) => JSON.parse(line).type === 'compaction/summary') + 1).join('')
    await to.run(['import', '-', '--session', 'b'], torn)
    expect(await to.run(['log', 'b'])).toBe(torn)
    expect(await to.json(['sessions'])).toMatchObject([{ id: 'b', compaction: 'orphaned' }])
    expect(await to.json(['recover'])).toMatchObject([{ session: 'b', outcome: 'committed' }])
    expect(await to.run(['replay', 'b'])).toBe(request)
  })

  it('is verified, and erased by name or by age', async () => {
    const { db, attempt, json } = await database()
    const ctx = await createFoldback({ db })
    for (const id of ['good', 'bad']) await (await ctx.sessions.open(id)).append(userMessage('hi'))
    await (await ctx.sessions.open('bad')).append(messageEvent(userMessage('x'), { op: 'replace', start: 0, end: 0 }))
    await ctx.dispose()
    const { code, stdout } = await attempt(['verify'])
    expect([code, stdout.trim().split('\n').sort()]).toEqual([
      1,
      [expect.stringMatching(/^bad: broken at event 1 /), 'good: ok, 1 event'],
    ])
    expect((await attempt(['delete', 'bad', 'typo'])).code).toBe(2)
    expect((await json(['delete', '--older-than', '1h'])).deleted).toEqual([])
    expect((await json(['delete', 'bad'])).deleted).toEqual(['bad'])
    expect((await json(['delete', '--older-than', '0s'])).deleted).toEqual(['good'])
  })

  it("is followed as another process appends, until the reader's interrupt", async () => {
    const { db } = await database()
    const append = async (text) => {
      const ctx = await createFoldback({ db })
      await (await ctx.sessions.open('a')).append(userMessage(text))
      await ctx.dispose()
    }
    await append('0')
    const child = startFoldback(['log', 'a', '--follow', '--db', db])
    const exited = new Promise((resolve) => child.on('close', resolve))
    const seqs = []
    for await (const line of createInterface(child.stdout)) {
      seqs.push(JSON.parse(line).seq)
      if (seqs.length < 3) await append(`${seqs.length}`)
      else child.kill('SIGINT')
    }
    expect([seqs, await exited]).toEqual([[0, 1, 2], 130])
  })
})

describe('bad usage or input', () => {
  it.each([
    [['compact', 'missing.json', '--window', '9000', '--session', 'a'], /missing\.json: there is no such file/],
    [['import', 'broken.json'], /broken\.json.*(line|message) 2/],
    [['compact', 'plain.json', '--session', 'a'], /names no model; give --window/],
    [['compact', 'plain.json', '--window', 'big'], /--window.*whole number/],
    [['compact', 'plain.json', '--window', '9000', '--summarizer', 'gpt'], /--summarizer takes extractive/],
    [['replay', 'nobody'], /there is no session "nobody".*foldback sessions.*--db/],
    [['log', 'nobody'], /there is no session "nobody".*foldback sessions.*--db/],
    [['verify', 'nobody'], /there is no session "nobody".*foldback sessions.*--db/],
  ])('%j gets one line and exit code 2, and stores nothing', async (args, cause) => {
    const cwd = scratchFolder()
    writeFileSync(join(cwd, 'plain.json'), '[{"role":"user","content":"hi"}]')
    writeFileSync(join(cwd, 'broken.json'), '[{"role":"user","content":"hi"},\n{"role":"user","content":5}]')
    const { code, stdout, stderr } = await foldback(args, { cwd })
    expect([code, stdout]).toEqual([2, ''])
    expect(stderr).toMatch(/^foldback: .*\n$/)
    expect(stderr).toMatch(cause)
    expect(existsSync(join(cwd, '.foldback'))).toBe(false)
  })
})

describe('text from a transcript', () => {
  const text = 'a\u001b[2J\u009b31m\u202e\rb'
  const input = JSON.stringify([
    { role: 'user', content: text },
    { role: 'assistant', tool_calls: [{ id: 'a', type: 'function', function: { name: text, arguments: '{}' } }] },
    { role: 'tool', tool_call_id: 'a', content: 'ok' },
  ])

  it('reaches no terminal as control codes, and reads back whole from JSON', async () => {
    const [stats, compact] = await Promise.all([
      foldback(['stats', '-'], { input }),
      foldback(['compact', '-', '--window', '9000'], { input }),
    ])
    expect(stats.stdout).toContain('a\\u001b[2J\\u009b31m\\u202e')
    expect((stats.stdout + compact.stdout + compact.stderr).replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u)
    expect(JSON.parse(compact.stdout).messages[0].content).toBe(text)
  })
})

it('stats counts by kind and by tool, and the kinds add up', async () => {
  const { tokens, surfaceTokens, kinds, tools, largest } = JSON.parse(
    (await foldback(['stats', SAMPLE, '--json'])).stdout,
  )
  expect([kinds.reduce((sum, row) => sum + row.tokens, 0), surfaceTokens]).toEqual([tokens, tokens])
  expect(tools.map(({ tool, calls }) => [tool, calls])).toEqual([
    ['bash', 9],
    ['read', 5],
    ['edit', 6],
  ])
  expect(largest[0].start).toMatch(/^invoice country/)
})

describe('--summarizer', () => {
  it('fails a forced compaction if the model gives no summary', async () => {
    await using server = await ModelServer.start({ reply: () => ({ text: 'Half a', cutOff: true }) })
    const args = [
      'compact',
      SAMPLE,
      '--window',
      '20000',
      '--force',
      '--summarizer',
      'openai:gpt-5',
      '--base-url',
      server.url,
    ]
    expect(await foldback(args)).toEqual({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(/nothing was compacted.*cut off/),
    })
  })

  it.each([
    ['openai:gpt-5-mini', '/v1', { OPENAI_API_KEY: 'the-key' }],
    ['anthropic:claude-sonnet-4-5', '', { ANTHROPIC_API_KEY: 'the-key' }],
  ])('%s has that model write the summary, with the usual key', async (summarizer, path, env) => {
    await using server = await ModelServer.start({ reply: () => 'Rounding was mended.' })
    const args = [
      'compact',
      SAMPLE,
      '--window',
      '4000',
      '--summarizer',
      summarizer,
      '--base-url',
      server.url + path,
      '--focus',
      'the dinar',
    ]
    expect((await foldback(args, { env })).stdout).toContain('## Summary\\nRounding was mended.')
    expect(server.requests).toMatchObject([
      { body: { model: summarizer.split(':')[1] }, lastText: expect.stringContaining('the dinar') },
    ])
    expect(JSON.stringify(server.requests[0].headers)).toContain('the-key')
  })
})
