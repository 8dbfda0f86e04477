import { fileURLToPath } from 'node:url'
import { claude } from './claude.js'
import { codex } from './codex.js'
import { type AgentName, ANTHROPIC, type Launcher, OPENAI } from './launch.js'
import { opencode } from './opencode.js'

/** pi knows these only as its first word, and calls no model in them. */
const PI_COMMANDS = ['install', 'remove', 'uninstall', 'update', 'list', 'config', 'auth', 'mcp']

const pi: Launcher = ({ args, url, basesFile }) => {
  if (PI_COMMANDS.includes(args[0] ?? '')) return {}
  const extension = fileURLToPath(new URL('./pi-extension.js', import.meta.url))
  return { args: ['--extension', extension, ...args], env: { FOLDBACK_RUN_URL: url, FOLDBACK_RUN_BASES: basesFile } }
}

/** The variables that the makers' SDKs read, and the older name that LangChain and LiteLLM know. */
const anyOther: Launcher = ({ env, through }) => {
  const openai = through(env.OPENAI_BASE_URL || env.OPENAI_API_BASE || OPENAI)
  const anthropic = through(env.ANTHROPIC_BASE_URL || ANTHROPIC)
  return { env: { ANTHROPIC_BASE_URL: anthropic, OPENAI_BASE_URL: openai, OPENAI_API_BASE: openai } }
}

/** How each agent is pointed at the gateway, and the package by which it is known when its file has another name. */
const AGENTS: Record<AgentName, { launcher: Launcher; inPath: RegExp }> = {
  claude: { launcher: claude, inPath: /@anthropic-ai\/claude-code\b/ },
  codex: { launcher: codex, inPath: /@openai\/codex(?:$|[@/])/ },
  pi: { launcher: pi, inPath: /\/pi-coding-agent\b/ },
  opencode: { launcher: opencode, inPath: /(?:^|\/)opencode-ai\b/ },
}

/** Programs that run the one which they are given. */
const RUNNERS = ['node', 'bun', 'npx', 'bunx', 'pnpx']

const slashed = (word: string): string => word.replaceAll('\\', '/')
const nameOf = (word: string): string => slashed(word).replace(/^.*\/|\.(?:exe|cmd|js)$/gi, '')

/** Splits a command into the words that start a program and that program's arguments, and says how to point it. */
export function recognize(
  words: readonly string[],
  named?: AgentName,
): { program: string[]; args: string[]; launcher: Launcher } {
  const isRun = RUNNERS.includes(nameOf(words[0] ?? ''))
  const isProgram = (word: string, index: number): boolean => index > 0 && !word.startsWith('-')
  const at = isRun ? Math.max(0, words.findIndex(isProgram)) : 0
  const word = words[at] ?? ''
  // A script of the user's own may have any name.
  const isScript = isRun && /\.js$/.test(word)
  const found = Object.entries(AGENTS).find(
    ([name, { inPath }]) => (!isScript && nameOf(word) === name) || inPath.test(slashed(word)),
  )
  const launcher = (named ? AGENTS[named] : found?.[1])?.launcher ?? anyOther
  return { program: words.slice(0, at + 1), args: words.slice(at + 1), launcher }
}
