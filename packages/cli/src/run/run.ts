import { randomBytes } from 'node:crypto'
import { mkdtempSync, rmSync } from 'node:fs'
import { homedir, tmpdir } from 'node:os'
import { join } from 'node:path'
import { type GatewayCall, withToken } from '#gateway'
import { withGateway } from '../gateway.js'
import { type GatewayFlags, OPERATOR_TOKEN } from '../gateway-flags.js'
import { signal } from '../interrupt.js'
import { report } from '../terminal.js'
import { recognize } from './agents.js'
import { inForeground } from './foreground.js'
import type { AgentName } from './launch.js'
import { Routes } from './routes.js'
import { savingsReport } from './savings-report.js'

export interface RunFlags extends GatewayFlags {
  agent?: AgentName
}

/** One tenant for every run, so that a session outlives a change of key or login. The run's token keeps others out. */
const TENANT = 'local'
/** As a shell's. */
const START_FAILURES: Record<string, [code: number, why: string]> = {
  ENOENT: [127, 'there is no such command'],
  EACCES: [126, 'it may not be executed'],
}

/** Keeps the agent from asking the user's HTTP proxy for the gateway. */
function pastProxies(env: NodeJS.ProcessEnv, url: string): NodeJS.ProcessEnv {
  if (!Object.keys(env).some((name) => /^(?:https?|all)_proxy$/i.test(name))) return {}
  const listed = env.no_proxy || env.NO_PROXY
  const hosts = listed === '*' ? listed : [listed, new URL(url).hostname].filter(Boolean).join()
  return { no_proxy: hosts, NO_PROXY: hosts }
}

/** Runs a command with a gateway of its own, and returns its exit code. */
export async function runThrough(words: readonly string[], flags: RunFlags): Promise<number> {
  const { program, args, launcher } = recognize(words, flags.agent)
  const scratch = mkdtempSync(join(tmpdir(), 'foldback-run-'))
  const routes = new Routes(join(scratch, 'bases'), flags.upstream)
  const token = randomBytes(18).toString('hex')
  const calls: GatewayCall[] = []
  // The agent has the terminal while it runs, so these wait until it has ended.
  const warnings: string[] = []
  const options = {
    route: routes.route,
    token,
    warn: (warning: string) => void warnings.push(`warning: ${warning}`),
    onCall: (call: GatewayCall) => void calls.push(call),
  }
  try {
    const code = await withGateway(
      { ...flags, tenant: flags.tenant ?? TENANT },
      options,
      async ({ server, pageLine }) => {
        const { [OPERATOR_TOKEN]: _, ...env } = process.env
        const url = withToken(server.url, token)
        const through = (base: string): string => routes.through(url, base)
        const place = { cwd: process.cwd(), home: homedir(), scratch, basesFile: routes.file }
        const pointed = await launcher({ program, args, env, url, through, ...place })
        signal.throwIfAborted()
        report(pageLine)
        return inForeground([...program, ...(pointed.args ?? args)], {
          ...env,
          ...pastProxies(env, url),
          ...pointed.env,
        })
      },
    )
    report(...warnings, ...savingsReport(calls, flags))
    return code
  } catch (error) {
    const { code = '', syscall } = error as NodeJS.ErrnoException
    const failure = syscall?.startsWith('spawn') && START_FAILURES[code]
    if (!failure) throw error
    report(`foldback: ${program[0]} cannot be run: ${failure[1]}`)
    return failure[0]
  } finally {
    rmSync(scratch, { recursive: true, force: true })
  }
}
