// How each real client is configured and started, and what a model says to make it read a file or start a sub-agent.
import { join } from 'node:path'
import { ROOT } from '../support/cli.js'
import type { Call } from '../support/model-server.js'

export const CACHE = process.env.AGENTS_CACHE ?? ''
const PLATFORM = `${process.platform}-${process.arch}`

export interface Setup {
  /** By their paths from the home folder. */
  readonly files: Record<string, string | object>
  readonly env: Record<string, string>
}

export interface Client {
  /** Its package in `run.sh`, and then which of its APIs or providers this is. */
  readonly name: string
  /** `url` has no `/v1`. */
  setup(url: string, key: string): Setup
  command(prompt: string, resumes: boolean): string[]
  read(path: string): Call
  delegate?(prompt: string): Call
}

const installed = (client: string, file: string): string => join(CACHE, client, 'node_modules', file)

const claude: Client = {
  name: 'claude',
  setup: (url, key) => ({
    files: { '.claude/settings.json': { env: { ANTHROPIC_BASE_URL: url } } },
    env: { ANTHROPIC_API_KEY: key, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1' },
  }),
  command: (prompt, resumes) => [
    installed('claude', `@anthropic-ai/claude-code-${PLATFORM}/claude`),
    ...['--permission-mode', 'default', '--allowedTools=Read,Agent', ...(resumes ? ['-c'] : []), '-p', prompt],
  ],
  read: (file_path) => ['Read', { file_path }],
  delegate: (prompt) => ['Agent', { description: 'Read pages', prompt, subagent_type: 'general-purpose' }],
}

const CODEX_OFFLINE = `
[analytics]
enabled = false
[features]
plugins = false
apps = false
daemon_auto_start = false`

function codex(name: string, providerAt: (url: string) => string): Client {
  return {
    name: `codex, ${name}`,
    setup: (url, key) => ({
      files: {
        '.codex/config.toml': `check_for_update_on_startup = false\n${providerAt(`${url}/v1`)}${CODEX_OFFLINE}`,
      },
      env: { CODEX_API_KEY: key },
    }),
    command: (prompt, resumes) => [
      ...['node', installed('codex', '@openai/codex/bin/codex.js'), 'exec', '--sandbox', 'read-only'],
      ...(resumes ? ['resume', '--last', prompt] : [prompt]),
    ],
    read: (path) => ['exec', `text((await tools.exec_command({ cmd: 'cat ${path}', login: false })).output)`],
    delegate: (message) => ['spawn_agent', { task_name: 'helper', message }, 'collaboration'],
  }
}

/** The provider and model by which pi and OpenCode speak each API. */
const PROVIDERS = {
  Messages: ['anthropic', 'claude-sonnet-5-5'],
  Responses: ['openai', 'gpt-5'],
  Chat: ['own', 'own-1'],
} as const
type Api = keyof typeof PROVIDERS
const APIS = Object.keys(PROVIDERS) as Api[]

function pi(api: Api): Client {
  const [provider, model] = PROVIDERS[api]
  const own = api === 'Chat' && { api: 'openai-completions', models: [{ id: model, reasoning: true }] }
  return {
    name: `pi, ${api}`,
    setup: (url, apiKey) => ({
      files: {
        '.pi/agent/models.json': {
          providers: { [provider]: { baseUrl: api === 'Messages' ? url : `${url}/v1`, apiKey, ...own } },
        },
      },
      env: { PI_OFFLINE: '1' },
    }),
    command: (prompt, resumes) => [
      ...['node', installed('pi', '@earendil-works/pi-coding-agent/dist/bundle/cli.js')],
      ...['--provider', provider, '--model', model, ...(resumes ? ['-c'] : []), '-p', prompt],
    ],
    read: (path) => ['read', { path }],
  }
}

const OPENCODE_OFFLINE = ['AUTOUPDATE', 'MODELS_FETCH', 'LSP_DOWNLOAD', 'DEFAULT_PLUGINS', 'CLAUDE_CODE']

function opencode(api: Api): Client {
  const [provider, model] = PROVIDERS[api]
  const own = api === 'Chat' && { npm: '@ai-sdk/openai-compatible', models: { [model]: {} } }
  return {
    name: `opencode, ${api}`,
    setup: (url, apiKey) => ({
      files: {
        '.config/opencode/opencode.json': {
          $schema: 'https://opencode.ai/config.json',
          snapshot: false,
          enabled_providers: [provider],
          provider: { [provider]: { options: { baseURL: `${url}/v1`, apiKey }, ...own } },
        },
      },
      env: Object.fromEntries(OPENCODE_OFFLINE.map((what) => [`OPENCODE_DISABLE_${what}`, '1'])),
    }),
    command: (prompt, resumes) => [
      installed('opencode', `opencode-${PLATFORM}/bin/opencode`),
      ...['run', '--pure', '--model', `${provider}/${model}`, ...(resumes ? ['-c'] : []), prompt],
    ],
    read: (filePath) => ['read', { filePath }],
    delegate: (prompt) => ['task', { description: 'Read pages', prompt, subagent_type: 'general' }],
  }
}

function python(api: Api): Client {
  return {
    name: `python, ${api}`,
    setup: (url, key) => ({
      files: {},
      env: { ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: key, OPENAI_BASE_URL: `${url}/v1`, OPENAI_API_KEY: key },
    }),
    command: (prompt) => [join(CACHE, 'python/bin/python'), join(ROOT, 'e2e/agents/agent.py'), api, prompt],
    read: (path) => ['read', { path }],
  }
}

const ALL = [
  claude,
  codex('its own provider', (url) => `openai_base_url = "${url}"`),
  codex(
    'a custom provider',
    (url) =>
      `model_provider = "own.example"\n[model_providers.spare]\nname = "Spare"\nbase_url = "${url}"\n[model_providers."own.example"]\nname = "Own"\nbase_url = "${url}"\nenv_key = "CODEX_API_KEY"`,
  ),
  ...[pi, opencode, python].flatMap((client) => APIS.map(client)),
]

/** Those that `run.sh` was asked for. */
export const CLIENTS = ALL.filter(({ name }) => process.env.AGENTS?.split(' ').includes(name.replace(/,.*/, '')))

/** Leaves out what the clients themselves send and their providers take, which the rules for our own requests forbid. */
export function withoutClientsOwn(body) {
  const plain = ({ internal_chat_message_metadata_passthrough: _, ...item }) => {
    if (['user', 'developer'].includes(item.role)) delete item.id
    for (const key of ['refusal', 'annotations']) delete item[key]
    if (item.role === 'system' && item.output_config && item.content?.length === 0) delete item.content
    return item
  }
  const key = body.messages ? 'messages' : 'input'
  return Array.isArray(body[key]) ? { ...body, [key]: body[key].map(plain) } : body
}
