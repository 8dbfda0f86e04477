import { type Command, InvalidArgumentError } from 'commander'
import { FoldbackError } from '#core'
import { type DbFlags, dbFlag, type LabelFlags, labelFlag, windowFlag } from './flags.js'
import { isPlain } from './run/bases.js'
import type { SummarizerFlags } from './summarizer.js'

/** The variable from which `serve` takes the token of its page. */
export const OPERATOR_TOKEN = 'FOLDBACK_OPERATOR_TOKEN'

export interface GatewayFlags extends DbFlags, LabelFlags, SummarizerFlags {
  port: number
  host: string
  upstream?: string
  window?: number
  retrieval: boolean
  shadow?: boolean
  /** A file, or the descriptor of one. */
  log?: string | number
}

function portNumber(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError('Give a port from 0 to 65535.')
  return Number(text)
}

/** Its error is not Commander's, which would quote the URL, and so a key in it. */
function upstreamUrl(text: string): string {
  if (isPlain(text)) return new URL(text).href.replace(/\/+$/, '')
  throw new FoldbackError('bad-options', '--upstream takes an http or https URL with no user, password or query')
}

/** The flags that `serve` and `run` share, each with its own defaults. */
export function addGatewayFlags(
  command: Command,
  defaults: { port: number; upstream: string; log: string; tenant: string },
): Command {
  return command
    .option('--port <number>', 'the port; 0 picks a free one', portNumber, defaults.port)
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
    .option(
      '--upstream <url>',
      `the origin to which the client's path is added (default: ${defaults.upstream})`,
      upstreamUrl,
    )
    .addOption(windowFlag())
    .option(
      '--summarizer <which>',
      "upstream (the caller's own model and credential), extractive, openai:MODEL or anthropic:MODEL",
      'upstream',
    )
    .option('--base-url <url>', "the summarizer's endpoint, with openai:MODEL or anthropic:MODEL")
    .option('--no-retrieval', 'do not offer the model retrieve_context')
    .option('--shadow', "send the client's own requests, and record what would have been sent and saved")
    .option('--log <file>', `where to append the gateway's log, which holds no content (default: ${defaults.log})`)
    .option('--tenant <id>', `the one tenant whose sessions every caller reaches (default: ${defaults.tenant})`)
    .addOption(labelFlag('give new sessions this label'))
    .addOption(dbFlag())
}
