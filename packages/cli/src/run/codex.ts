import { join } from 'node:path'
import { parse } from 'smol-toml'
import { z } from 'zod'
import { configAt, configIn } from './config-file.js'
import { type Launch, type Launcher, usesOf } from './launch.js'

const configSchema = z.object({
  openai_base_url: z.string().optional(),
  model_providers: z.record(z.string(), z.object({ base_url: z.string().optional() })).optional(),
})

/** Codex reads the value of `-c key=value` as TOML, or else as a string. */
function overrideOf(text: string): unknown {
  const [, key = '', value = ''] = /^([^=]*)=(.*)$/s.exec(text) ?? []
  const nested = (leaf: unknown): unknown =>
    key
      .trim()
      .split('.')
      .reduceRight((inner, name) => ({ [name]: inner }), leaf)
  try {
    return nested(parse(`value = ${value}`).value)
  } catch {
    return nested(value.trim())
  }
}

/** From the weakest to the strongest. */
function layersOf({ args, env, home }: Launch): z.output<typeof configSchema>[] {
  const folder = env.CODEX_HOME || join(home, '.codex')
  const users = args.includes('--ignore-user-config') ? [] : ['config.toml']
  const profiles = usesOf(args, '-p', '--profile').map(({ value }) => `${value}.config.toml`)
  const files = ['/etc/codex/config.toml', ...[...users, ...profiles].map((name) => join(folder, name))]
  return [
    ...files.map((file) => configAt(file, parse, configSchema)),
    ...usesOf(args, '-c', '--config').map(({ value }) => configIn('-c', () => overrideOf(value), configSchema)),
  ]
}

/** Every provider keeps its name, by which Codex lists the sessions to resume, and only gets another base URL. */
export const codex: Launcher = (launch) => {
  const { args, url, through } = launch
  // With no URL of the user's, the built-in provider's upstream depends on the login, which the gateway sees in each request.
  let builtIn = `${url}/v1`
  const providers = new Map<string, string>()
  for (const { openai_base_url, model_providers = {} } of layersOf(launch)) {
    if (openai_base_url) builtIn = through(openai_base_url)
    for (const [name, { base_url }] of Object.entries(model_providers))
      if (base_url) providers.set(name, through(base_url))
  }
  const [keys, table] = [['-c', `openai_base_url=${builtIn}`], [] as string[]]
  for (const [name, base] of providers) {
    // Codex splits a key at every dot, quoted or not, so a name such as "llama.cpp" can stand only in a table.
    if (name.includes('.')) table.push(`${JSON.stringify(name)}={base_url=${JSON.stringify(base)}}`)
    else keys.push('-c', `model_providers.${name}.base_url=${base}`)
  }
  // The last -c wins, and those after a subcommand displace all before it. A table goes first, or it would replace the others.
  const uses = usesOf(args, '-c', '--config')
  const tables = table.length > 0 ? ['-c', `model_providers={${table.join()}}`] : []
  return { args: args.toSpliced(uses.at(-1)?.end ?? 0, 0, ...keys).toSpliced(uses[0]?.start ?? 0, 0, ...tables) }
}
