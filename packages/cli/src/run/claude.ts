import { writeFileSync } from 'node:fs'
import { dirname, join, resolve } from 'node:path'
import { z } from 'zod'
import { FoldbackError } from '#core'
import { configAt, configIn } from './config-file.js'
import { ANTHROPIC, type Launch, type Launcher, usesOf } from './launch.js'

const settingsSchema = z.looseObject({ env: z.record(z.string(), z.coerce.string()).optional() })
const stateSchema = settingsSchema.extend({
  projects: z.record(z.string(), z.object({ hasTrustDialogAccepted: z.boolean().optional() })).optional(),
})

const settingsAt = (file: string) => configAt(file, JSON.parse, settingsSchema)

function isTrusted(folder: string, state: z.output<typeof stateSchema>): boolean {
  if (state.projects?.[folder.replaceAll('\\', '/')]?.hasTrustDialogAccepted) return true
  return dirname(folder) !== folder && isTrusted(dirname(folder), state)
}

/** The variables that Claude Code would run with, before `--settings`: its settings override its environment. */
function variablesOf({ args, env, cwd, home }: Launch): NodeJS.ProcessEnv {
  const sources = usesOf(args, '--setting-sources').at(-1)?.value.split(',') ?? ['user', 'project', 'local']
  const from = (source: string, file: string) => (sources.includes(source) ? settingsAt(file).env : undefined)
  const state = configAt(join(env.CLAUDE_CONFIG_DIR || home, '.claude.json'), JSON.parse, stateSchema)
  const users = {
    ...env,
    ...state.env,
    ...from('user', join(env.CLAUDE_CONFIG_DIR || join(home, '.claude'), 'settings.json')),
  }
  const all = {
    ...users,
    ...from('project', join(cwd, '.claude/settings.json')),
    ...from('local', join(cwd, '.claude/settings.local.json')),
  }
  // Claude Code sends nothing to a project's upstream until its user has trusted the project, or has given --print.
  const isHeadless = args.includes('-p') || args.includes('--print')
  if (all.ANTHROPIC_BASE_URL === users.ANTHROPIC_BASE_URL || isHeadless || isTrusted(cwd, state)) return all
  const what =
    "this project's .claude settings name an upstream, and Claude Code has not been told to trust the project"
  throw new FoldbackError('bad-input', `${what}; run claude here once by itself`)
}

/** Only `--settings` outranks a base URL in the user's own settings. It counts once, so the user's is taken into ours. */
export const claude: Launcher = (launch) => {
  const { args, cwd, scratch, through } = launch
  const use = usesOf(args, '--settings').at(-1)
  const given = !use
    ? {}
    : use.value.trimStart().startsWith('{')
      ? configIn('--settings', () => JSON.parse(use.value), settingsSchema)
      : configAt(resolve(cwd, use.value), JSON.parse, settingsSchema, 'required')
  const variables = { ...variablesOf(launch), ...given.env }
  const base = variables.ANTHROPIC_BASE_URL || ANTHROPIC
  const env = {
    ANTHROPIC_BASE_URL: through(base),
    // With these it tells its side requests from its turns.
    CLAUDE_CODE_GATEWAY_HINT_HEADERS: '1',
    // It stops deferring tools when its base URL is not Anthropic's, and would send them all in every request.
    ...(base === ANTHROPIC && { ENABLE_TOOL_SEARCH: variables.ENABLE_TOOL_SEARCH ?? 'true' }),
  }
  const file = join(scratch, 'settings.json')
  writeFileSync(file, JSON.stringify({ ...given, env: { ...given.env, ...env } }))
  return { env, args: args.toSpliced(use?.start ?? 0, use ? use.end - use.start : 0, '--settings', file) }
}
