import { once } from 'node:events'
import { type Command, Option } from 'commander'
import { addGatewayFlags, type GatewayFlags, OPERATOR_TOKEN } from '../gateway-flags.js'
import { signal } from '../interrupt.js'
import { print } from '../terminal.js'

const PORT = 8484

export function addServe(program: Command): void {
  const command = program
    .command('serve')
    .summary('serve the gateway, for any agent that can change its base URL')
    .description(
      "Serves Anthropic's Messages and OpenAI's Chat Completions and Responses, and keeps each conversation inside its " +
        'window. The first line of stdout is its URL, and the second links to a live page of its sessions. ' +
        'A signal lets the calls under way end; a second one cuts them.',
    )
  addGatewayFlags(command, {
    port: PORT,
    upstream: "that of the API's maker",
    log: 'stderr',
    tenant: 'one for each credential',
  })
    .addOption(new Option('--token <token>', 'what clients must give; needed off loopback').env('FOLDBACK_TOKEN'))
    .addOption(
      new Option('--secret <key>', 'the key of the hash that tells callers apart; the same for all workers').env(
        'FOLDBACK_SECRET',
      ),
    )
    .addOption(
      new Option('--operator-token <token>', 'what opens the page; the same for all workers (default: a new one)').env(
        OPERATOR_TOKEN,
      ),
    )
    .action(async (flags: GatewayFlags & { token?: string; secret?: string; operatorToken?: string }) => {
      const { withGateway, routeTo, routeToMaker } = await import('../gateway.js')
      const { upstream, token, secret, operatorToken } = flags
      const route = upstream === undefined ? routeToMaker : routeTo(upstream)
      await withGateway(
        { ...flags, log: flags.log ?? process.stderr.fd },
        { route, token, secret, operatorToken },
        async ({ server, logger, pageLine }) => {
          logger.info({ url: server.url }, 'listening')
          await print(`${server.url}\n${pageLine}`)
          if (!signal.aborted) await once(signal, 'abort')
          logger.info('draining')
          await server.drain()
        },
      )
    })
}
