import { once } from 'node:events'
import { closeSync, existsSync, mkdtempSync, openSync, readFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import spawn from 'cross-spawn'
import { z } from 'zod'
import { FoldbackError } from '#core'
import { configIn } from './config-file.js'
import { ANTHROPIC, type Launch, type Launcher, OPENAI, usesOf } from './launch.js'

const providerSchema = z.looseObject({ options: z.looseObject({ baseURL: z.string().optional() }).optional() })
const configSchema = z.looseObject({ provider: z.record(z.string(), providerSchema).default({}) })
const modelsSchema = z.array(
  z.object({ providerID: z.string(), api: z.object({ url: z.string().default(''), npm: z.string() }) }),
)

type Model = z.output<typeof modelsSchema>[number]

/** The packages that speak an API of the gateway's, and the base URL of each where a model has none. */
const PACKAGES: Record<string, (env: NodeJS.ProcessEnv) => string | undefined> = {
  '@ai-sdk/anthropic': (env) => env.ANTHROPIC_BASE_URL || `${ANTHROPIC}/v1`,
  '@ai-sdk/openai': (env) => env.OPENAI_BASE_URL || OPENAI,
  '@ai-sdk/openai-compatible': () => undefined,
  '@openrouter/ai-sdk-provider': () => undefined,
}

/** The folder whose configuration counts: that of `--dir`, or a first argument that is a folder and no subcommand. */
function projectOf({ args, cwd }: Launch): string {
  const named = usesOf(args, '--dir').at(-1)?.value ?? (args[0] === 'run' ? undefined : args[0])
  const folder = resolve(cwd, named ?? '')
  return existsSync(`${folder}/`) ? folder : cwd
}

/** OpenCode merges many files, and a catalogue, so it is asked. It writes to a file, since it may exit before a pipe is read. */
async function ask(launch: Launch, ...question: string[]): Promise<string> {
  const { program, args, env, scratch } = launch
  const [file = '', ...first] = program.map((word) => (word.startsWith('.') ? resolve(launch.cwd, word) : word))
  const cwd = projectOf(launch)
  const answer = join(mkdtempSync(join(scratch, 'answer-')), 'stdout')
  const out = openSync(answer, 'w')
  const words = [...first, ...question, ...args.filter((word) => word === '--pure')]
  const [code] = await once(spawn(file, words, { env, cwd, stdio: ['ignore', out, 'ignore'] }), 'close').finally(() =>
    closeSync(out),
  )
  if (code === 0) return readFileSync(answer, 'utf8')
  throw new FoldbackError(
    'bad-input',
    `"opencode ${question.join(' ')}" fails, so its upstreams are not known; run it to see why`,
  )
}

/** The one base URL of all of a provider's models, if they have one and the gateway speaks their API. */
function baseOf(models: readonly Model[], configured: string | undefined, env: NodeJS.ProcessEnv): string | undefined {
  if (!models.some(({ api }) => api.npm in PACKAGES)) return undefined
  const [base, ...others] = new Set(models.map(({ api }) => configured || api.url || PACKAGES[api.npm]?.(env)))
  const filled = base?.replace(/\$\{(\w+)\}/g, (whole, name) => env[name] ?? whole)
  return others.length > 0 || filled?.includes('${') ? undefined : filled
}

export const opencode: Launcher = async (launch) => {
  const { env, through } = launch
  // One after the other, since the first start of OpenCode creates its database.
  const resolved = await ask(launch, 'debug', 'config')
  const listed = (await ask(launch, 'models', '--verbose')).match(/^\{$.*?^\}$/gms) ?? []
  const configured = configIn("OpenCode's configuration", () => JSON.parse(resolved), configSchema).provider
  const models = configIn("OpenCode's list of models", () => listed.map((text) => JSON.parse(text)), modelsSchema)
  const content = configIn(
    'OPENCODE_CONFIG_CONTENT',
    () => JSON.parse(env.OPENCODE_CONFIG_CONTENT || '{}'),
    configSchema,
  )
  for (const id of new Set(models.map(({ providerID }) => providerID))) {
    const base = baseOf(
      models.filter(({ providerID }) => providerID === id),
      configured[id]?.options?.baseURL,
      env,
    )
    const given = content.provider[id]
    if (base) content.provider[id] = { ...given, options: { ...given?.options, baseURL: through(base) } }
  }
  return { env: { OPENCODE_CONFIG_CONTENT: JSON.stringify(content) } }
}
