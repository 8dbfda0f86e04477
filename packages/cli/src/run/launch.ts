export const AGENT_NAMES = ['claude', 'codex', 'pi', 'opencode'] as const
export type AgentName = (typeof AGENT_NAMES)[number]

export const ANTHROPIC = 'https://api.anthropic.com'
export const OPENAI = 'https://api.openai.com/v1'

/** What a launcher is given. */
export interface Launch {
  /** The words that start the agent, such as `npx @openai/codex`. */
  readonly program: readonly string[]
  readonly args: readonly string[]
  readonly env: NodeJS.ProcessEnv
  readonly cwd: string
  readonly home: string
  /** A private folder that goes when the run ends. */
  readonly scratch: string
  /** The gateway's URL, with the run's token. */
  readonly url: string
  /** A file to which the agent may add base URLs, one a line, that it will call through the gateway. */
  readonly basesFile: string
  /** The base URL to give the agent in the place of `base`. */
  through(base: string): string
}

/** What a launcher changes for this run. */
export interface Pointed {
  readonly args?: readonly string[]
  readonly env?: Record<string, string>
}

export type Launcher = (launch: Launch) => Pointed | Promise<Pointed>

/** Each use of a flag that takes a value, as `--name value`, `--name=value` or `-nvalue`, and the index after it. */
export function usesOf(args: readonly string[], ...names: string[]): { value: string; start: number; end: number }[] {
  const flags = args.includes('--') ? args.slice(0, args.indexOf('--')) : args
  return flags.flatMap((word, start) => {
    if (names.includes(word)) return [{ value: flags[start + 1] ?? '', start, end: start + 2 }]
    const name = names.find((name) => word.startsWith(name.startsWith('--') ? `${name}=` : name))
    return name ? [{ value: word.slice(name.length).replace(/^=/, ''), start, end: start + 1 }] : []
  })
}
