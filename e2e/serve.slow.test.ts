// `foldback serve` and `foldback run` as processes. The real agents are in e2e/agents.
import { once } from 'node:events'
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import { describe, expect, it, onTestFinished } from 'vitest'
import { prose } from '../packages/core/src/conformance/history.js'
import { foldback, outcomeOf, SAMPLE, scratchFolder, startFoldback } from './support/cli.js'
import { ModelServer, type ModelServerOptions } from './support/model-server.js'
import { freshDb } from './support/postgres.js'
import { logsIn, startServe } from './support/serve.js'
import { gate } from './support/workers.js'

async function modelWith(options: ModelServerOptions = {}) {
  const model = await ModelServer.start(options)
  onTestFinished(() => model.close())
  return model
}

async function chat(url: string, body: object) {
  const headers = { authorization: 'Bearer dummy-key', 'content-type': 'application/json' }
  const response = await fetch(`${url}/v1/chat/completions`, {
    method: 'POST',
    headers,
    body: JSON.stringify({ model: 'gpt-5', ...body }),
  })
  expect(response.status).toBe(200)
  return (await response.json()).choices[0].message
}

const HI = { messages: [{ role: 'user', content: 'a private matter' }] }

describe('foldback serve', () => {
  it('extends each request between passes, though two workers take turns', async () => {
    const model = await modelWith({
      window: 8000,
      reply: ({ lastText }) => (lastText.includes('about to leave') ? 'Pages were read.' : { calls: [['read', {}]] }),
    })
    const db = await freshDb()
    const workers = await Promise.all(
      [0, 1].map(() => startServe(['--upstream', model.url, '--window', '8000', '--db', db])),
    )
    const tools = [{ type: 'function', function: { name: 'read', parameters: { type: 'object' } } }]
    const messages = [{ role: 'user', content: 'Read every page.' }]
    for (let step = 0; step < 50; step++) {
      const reply = await chat(workers[step % 2].url, { tools, messages })
      messages.push(reply, { role: 'tool', tool_call_id: reply.tool_calls[0].id, content: prose(400, `page${step}`) })
    }
    const turns = model.requests.filter(({ lastText }) => !lastText.includes('about to leave')).map(({ body }) => body)
    const extend = (next, last) =>
      isDeepStrictEqual({ ...next, messages: next.messages.slice(0, last.messages.length) }, last)
    const breaks = turns.filter((turn, index) => index > 0 && !extend(turn, turns[index - 1]))

    const [log, ...others] = await logsIn(db)
    expect([turns.length, model.refusals, others, log.includes('surface/revert')]).toEqual([50, [], [], false])
    expect(breaks.length).toBeGreaterThanOrEqual(3)
    expect(breaks.length).toBe(log.filter((type) => type === 'compaction/end').length)
  })

  it('lets a call end after SIGTERM, exits with 0, and logs no content', async () => {
    const [reached, rest] = [gate(), gate<string>()]
    const model = await modelWith({
      reply() {
        reached.open()
        return rest.opened
      },
    })
    const { url, stop, log } = await startServe(['--upstream', model.url, '--db', 'memory'])
    const reply = chat(url, HI)
    await reached.opened
    const stopped = stop()
    await expect.poll(log).toContain('draining')
    rest.open('A private answer.')
    expect([(await reply).content, await stopped]).toEqual(['A private answer.', 0])
    expect(
      log()
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line).msg),
    ).toEqual(['listening', 'draining', 'call', 'request'])
    expect(log()).not.toMatch(/private|dummy-key/)
  })

  it.each(['my-own-model', 'gpt-77'])('warns once that the window of %s is not known', async (name) => {
    const model = await modelWith()
    const warnings = async (...args: string[]) => {
      const { url, stop, log } = await startServe(['--upstream', model.url, '--db', 'memory', ...args])
      for (const asked of [name, name, 'gpt-5']) await chat(url, { ...HI, model: asked })
      await stop()
      return log()
        .split('\n')
        .filter((line) => line.includes('"level":40'))
    }
    expect(await warnings()).toEqual([expect.stringMatching(`${name}.*--window`)])
    expect(await warnings('--window', '8000')).toEqual([])
  })

  it("prints no operator's token that it was given", async () => {
    const [model, token] = [await modelWith(), 'the-operators-own-token']
    const { url, page } = await startServe(['--upstream', model.url, '--db', 'memory'], {
      FOLDBACK_OPERATOR_TOKEN: token,
    })
    expect(page).toBe(`${url}/foldback/?token=$FOLDBACK_OPERATOR_TOKEN`)
    expect((await fetch(`${url}/foldback/?token=${token}`)).status).toBe(200)
  })

  it('starts without its database, says so, and passes what fits', async () => {
    const [model, gone] = [await modelWith(), await ModelServer.start()]
    const { host } = new URL(gone.url)
    await gone.close()
    const { url } = await startServe(['--upstream', model.url, '--db', `postgres://${host}/gone`])
    const [health, reply] = await Promise.all([fetch(`${url}/health`), chat(url, HI)])
    expect([await health.json(), reply.content]).toEqual([{ status: 'ok', database: 'unavailable' }, 'Done.'])
  })

  it.each([
    [['--host', '0.0.0.0'], /needs an access token/],
    [['--upstream', 'http://user:secret@127.0.0.1'], /^(?!.*secret).*--upstream takes/],
    [['--summarizer', 'best'], /--summarizer takes/],
  ])('refuses %j', async (args, message) => {
    expect(await foldback(['serve', '--db', 'memory', '--port', '0', ...args])).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringMatching(message),
    })
  })
})

describe('foldback run', () => {
  /** Asks once, prints the answer, and ends when its input does. */
  const AGENT = `
    const body = JSON.stringify({ model: 'gpt-5', messages: [{ role: 'user', content: process.argv[1] }] })
    const response = await fetch(process.env.OPENAI_BASE_URL + '/chat/completions', { method: 'POST', body })
    const stranger = await fetch(new URL('/v1/models', process.env.OPENAI_BASE_URL))
    console.log((await response.json()).choices[0].message.content, stranger.status)
    process.on('SIGTERM', () => process.exit(7)).stdin.resume()`

  it('runs twice at once on one folder, which other commands can read meanwhile', async () => {
    const [model, cwd] = [await modelWith(), scratchFolder()]
    const env = { OPENAI_BASE_URL: `${model.url}/v1`, ANTHROPIC_BASE_URL: model.url }
    const runs = ['one', 'two'].map((prompt) =>
      startFoldback(['run', '--', process.execPath, '--input-type=module', '-e', AGENT, prompt], { cwd, env }),
    )
    for (const run of runs) onTestFinished(() => void run.kill())
    await Promise.all(runs.map(({ stdout }) => once(stdout, 'readable')))
    expect(JSON.parse((await foldback(['sessions', '--json'], { cwd })).stdout)).toHaveLength(2)

    runs[0].stdin.end()
    const first = await outcomeOf(runs[0])
    expect(first).toMatchObject({ code: 0, stdout: 'Done. 401\n', stderr: expect.stringContaining('1 call, 0 passes') })
    const [, advice] = /foldback (inspect .*)/.exec(first.stderr)
    expect((await foldback(advice.split(' '), { cwd })).stderr).toContain('Wrote session.html')
    runs[1].kill('SIGTERM')
    expect((await outcomeOf(runs[1])).code).toBe(7)
    await expect.poll(() => readdirSync(join(cwd, '.foldback/foldback.lock')), { timeout: 60_000 }).toEqual([])
  })

  it("links to a page of its own tenant, keeps the operator's token from the agent, and warns of a window", async () => {
    const [model, db] = [await modelWith(), await freshDb()]
    await foldback(['import', SAMPLE, '--session', 'theirs', '--tenant', 'other', '--db', db])
    const agent = `${AGENT.replace('gpt-5', 'my-own-model')}\nconsole.log(JSON.stringify([process.env, process.argv]))`
    const run = startFoldback(
      ['run', '--db', db, '--upstream', model.url, '--', process.execPath, '--input-type=module', '-e', agent, 'Hello'],
      { env: { FOLDBACK_OPERATOR_TOKEN: 'the-token-of-some-server' } },
    )
    onTestFinished(() => void run.kill())
    const [[line]] = await Promise.all([once(run.stderr, 'data'), once(run.stdout, 'readable')])
    const [, page, token] = /^The page: (.*)\?token=(\w+)$/m.exec(line)
    const { sessions } = await (await fetch(`${page}sessions?token=${token}`)).json()
    expect(sessions.map(({ tenant }) => tenant)).toEqual(['local'])
    for (const other of ['tenant=other&id=theirs', 'id=theirs'])
      expect((await fetch(`${page}session?${other}&token=${token}`)).status).toBeOneOf([400, 404])

    run.stdin.end()
    const { stdout, stderr } = await outcomeOf(run)
    expect(stdout).toContain('OPENAI_BASE_URL')
    expect(stdout + JSON.stringify(model.requests)).not.toMatch(new RegExp(`${token}|some-server`))
    expect(stderr.match(/^warning: .*/gm)).toEqual([expect.stringMatching(/my-own-model.*give --window/)])
  })

  it.each([
    [['sh', '-c', 'exit 3'], 3],
    [['sh', '-c', 'kill -KILL $$'], 137],
    [['no-such-agent'], 127],
  ])('exits after %j with %i', async (words, code) => {
    const model = await modelWith()
    expect((await foldback(['run', '--db', 'memory', '--upstream', model.url, '--', ...words])).code).toBe(code)
  })
})
