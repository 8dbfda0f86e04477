import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { scratchFolder } from '../../../../e2e/support/cli.js'
import { recognize } from './agents.js'
import { claude } from './claude.js'
import { codex } from './codex.js'
import { opencode } from './opencode.js'
import { Routes } from './routes.js'
import { savingsReport } from './savings-report.js'

/** Points a command that is never started, at a gateway that does not exist. */
async function point(line: string | string[], { files = {}, env = {} } = {}) {
  const root = scratchFolder()
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true })
    writeFileSync(
      join(root, name),
      (typeof content === 'string' ? content : JSON.stringify(content)).replace('ROOT', root),
    )
  }
  const { launcher, ...command } = recognize(typeof line === 'string' ? line.split(' ') : line)
  const place = { home: join(root, 'home'), cwd: join(root, 'project'), scratch: root, basesFile: 'bases' }
  return launcher({ ...command, ...place, env, url: 'GATEWAY', through: (base) => `<${base}>` })
}

it.each([
  ['codex exec', codex, 1],
  ['C:\\bin\\codex.cmd exec', codex, 1],
  ['npx -y @openai/codex@latest exec', codex, 3],
  ['node /lib/@openai/codex/bin/codex.js', codex, 2],
  ['/usr/bin/claude -p codex', claude, 1],
  ['bunx opencode-ai', opencode, 2],
  ['node codex.js', recognize(['python']).launcher, 2],
  ['python claude', recognize(['python']).launcher, 1],
])('"%s" is known for what it starts', (line, launcher, words) => {
  expect(recognize(line.split(' '))).toMatchObject({ launcher, program: line.split(' ').slice(0, words) })
})

it("any other command gets the SDKs' variables, which lead where they led before", async () => {
  expect((await point('python a.py', { env: { OPENAI_BASE_URL: 'https://own.example/v1' } })).env).toMatchObject({
    ANTHROPIC_BASE_URL: '<https://api.anthropic.com>',
    OPENAI_BASE_URL: '<https://own.example/v1>',
  })
})

describe('Claude Code', () => {
  const at = (url: string) => ({ env: { ANTHROPIC_BASE_URL: url } })
  const settingsOf = ({ args }) => JSON.parse(readFileSync(args[args.indexOf('--settings') + 1], 'utf8'))

  it("keeps deferring its tools on Anthropic's API, unless its user said otherwise", async () => {
    expect((await point('claude')).env).toMatchObject({
      ...at('<https://api.anthropic.com>').env,
      ENABLE_TOOL_SEARCH: 'true',
    })
    expect((await point('claude', { env: { ENABLE_TOOL_SEARCH: 'false' } })).env.ENABLE_TOOL_SEARCH).toBe('false')
    expect((await point('claude', at('own'))).env.ENABLE_TOOL_SEARCH).toBeUndefined()
  })

  it("goes by its settings before its environment, and keeps the user's --settings", async () => {
    const files = { 'home/.claude/settings.json': at('settings') }
    const pointed = await point(['claude', '-p', '--settings={"model":"m","env":{"A":"b"}}', 'hi'], {
      ...at('variable'),
      files,
    })
    expect(pointed.args).toEqual(['-p', '--settings', expect.any(String), 'hi'])
    expect(settingsOf(pointed)).toMatchObject({ model: 'm', env: { A: 'b', ANTHROPIC_BASE_URL: '<settings>' } })
  })

  it("takes a project's upstream only if the project is trusted", async () => {
    const files = { 'project/.claude/settings.json': at('project') }
    await expect(point('claude', { files })).rejects.toThrow(/trust the project/)
    const trust = { 'home/.claude.json': { projects: { ROOT: { hasTrustDialogAccepted: true } } } }
    expect((await point('claude', { files: { ...files, ...trust } })).env).toMatchObject(at('<project>').env)
  })
})

describe('Codex', () => {
  it('gets each provider repointed, by its strongest layer, after the last -c', async () => {
    const files = {
      'home/.codex/config.toml': '[model_providers.a]\nbase_url = "user"\n[model_providers.b]\nbase_url = "user"',
      'home/.codex/work.config.toml': 'model_providers.b.base_url = "profile"',
    }
    const { args } = await point('codex exec -p work -c model_providers.c={base_url="flag"} hi', { files })
    expect(args.slice(5).join(' ')).toBe(
      '-c openai_base_url=GATEWAY/v1 -c model_providers.a.base_url=<user> -c model_providers.b.base_url=<profile> -c model_providers.c.base_url=<flag> hi',
    )
  })

  it('gets a provider with a dot in its name in a table, and has a profile read that is joined to its flag', async () => {
    const files = { 'home/.codex/work.config.toml': '[model_providers."llama.cpp"]\nbase_url = "profile"' }
    expect((await point('codex exec -pwork -cmodel=m hi', { files })).args.join(' ')).toBe(
      'exec -pwork -c model_providers={"llama.cpp"={base_url="<profile>"}} -cmodel=m -c openai_base_url=GATEWAY/v1 hi',
    )
  })

  it('is not started on a configuration that cannot be read, and that is not quoted', async () => {
    const files = { 'home/.codex/config.toml': 'key = dummy-key' }
    await expect(point('codex', { files })).rejects.toThrow(/^(?!.*dummy-key).*config.toml cannot be read/s)
  })
})

it('OpenCode is asked in its project, and gets a base URL for each provider that has just one', async () => {
  const models = [
    ['anthropic', '@ai-sdk/anthropic', ''],
    ['own', '@ai-sdk/openai-compatible', 'catalogue'],
    ['listed', '@ai-sdk/openai-compatible', 'catalogue'],
    ['mixed', '@ai-sdk/openai-compatible', 'one'],
    ['mixed', '@ai-sdk/anthropic', 'two'],
    ['google', '@ai-sdk/google', 'catalogue'],
  ].map(([providerID, npm, url]) => `${providerID}/m\n${JSON.stringify({ providerID, api: { npm, url } }, null, 2)}`)
  const files = {
    'project/opencode': "console.log(require('fs').readFileSync(process.argv[2], 'utf8'))",
    'project/other/debug': { provider: { own: { options: { baseURL: 'configured' } } } },
    'project/other/models': models.join('\n'),
  }
  const env = { OPENCODE_CONFIG_CONTENT: '{"model":"own/m","provider":{"own":{"options":{"timeout":1}}}}' }
  const pointed = await point([process.execPath, './opencode', 'run', '--dir', 'other'], { files, env })
  expect(JSON.parse(pointed.env.OPENCODE_CONFIG_CONTENT)).toEqual({
    model: 'own/m',
    provider: {
      anthropic: { options: { baseURL: '<https://api.anthropic.com/v1>' } },
      own: { options: { baseURL: '<configured>', timeout: 1 } },
      listed: { options: { baseURL: '<catalogue>' } },
    },
  })
})

describe("a run's routes", () => {
  function routed(upstream: string | undefined, bases: string[], path: (urls: string[]) => string) {
    const routes = new Routes(join(scratchFolder(), 'bases'), upstream)
    return routes.route(path(bases.map((base) => routes.through('', base))), new Request('http://localhost'))
  }
  const BASES = ['https://a.example', 'https://a.example/api/v1/', 'http://[::1]:8000/v1']

  it('lead to the bases of the run, and nowhere else', () => {
    expect(routed(undefined, BASES, ([a]) => `${a}/v1/messages`)).toBe('https://a.example/v1/messages')
    expect(routed(undefined, BASES, ([, , c]) => `${c}/responses`)).toBe('http://[::1]:8000/v1/responses')
    expect(routed(undefined, BASES, ([a]) => `${a}.evil.example/v1/messages`)).toBeUndefined()
    expect(routed(undefined, BASES, () => '/to/b.example/v1/messages')).toBeUndefined()
  })

  it('all lead to --upstream, if it is given', () => {
    expect(routed('https://up.example/x', BASES, ([a]) => `${a}/v1/messages`)).toBe('https://up.example/x/v1/messages')
    expect(routed('https://up.example/x', BASES, ([, b]) => `${b}/responses`)).toBe('https://up.example/x/v1/responses')
  })
})

describe('the report at the end', () => {
  const call = (usage, more = {}) => ({
    tenant: 'local',
    session: 's 1',
    purpose: 'reply',
    usage: { output: 0, ...usage },
    ...more,
  })

  it('says so when fewer tokens cost more, since a pass lost the cache', () => {
    const calls = [call({ input: 1000, cacheRead: 0 }, { spared: 3000, fresh: 0 })]
    expect(savingsReport(calls, { db: 'postgres://user:secret@host/db' })).toEqual([
      'Foldback: 1 call, 1 pass, 0 summaries, 0 retrievals.',
      'Input was 1,000 tokens, and would have been about 4,000.',
      'Net of cache prices and summaries, that cost 150% more.',
      "To see what the model saw: foldback inspect 's 1' --tenant local --db URL --out session.html",
    ])
  })

  it('says when the agent went around the gateway', () => {
    expect(savingsReport([], { db: '.foldback' })).toEqual(['Foldback: no call to a model came through the gateway.'])
  })
})
