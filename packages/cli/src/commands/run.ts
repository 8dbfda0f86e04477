import { type Command, Option } from 'commander'
import { addGatewayFlags } from '../gateway-flags.js'
import { AGENT_NAMES } from '../run/launch.js'
import type { RunFlags } from '../run/run.js'

export function addRun(program: Command): void {
  const command = program
    .command('run')
    .summary('run an agent through the gateway')
    .description(
      'Points Claude Code, Codex, pi or OpenCode at a gateway for this run alone, and exits with its code. ' +
        'Any other command gets ANTHROPIC_BASE_URL and OPENAI_BASE_URL. It first prints a link to a live page of the sessions.',
    )
    .usage('[options] -- <command...>')
    .argument('<command...>')
  addGatewayFlags(command, {
    port: 0,
    upstream: 'the one that the agent would have called',
    log: 'none',
    tenant: 'local',
  })
    .addOption(new Option('--agent <name>', 'which agent a wrapper of another name starts').choices(AGENT_NAMES))
    .action(async (words: string[], flags: RunFlags) => {
      const { runThrough } = await import('../run/run.js')
      process.exitCode = await runThrough(words, flags)
    })
}
