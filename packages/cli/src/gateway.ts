import { randomBytes } from 'node:crypto'
import { destination, type Logger, pino } from 'pino'
import { type Context, FoldbackError, hasCode, messageOf } from '#core'
import { type GatewayServer, PAGES_PATH, type ServerOptions, serveGateway } from '#gateway'
import { dbOf, scopeOf, withContext } from './context.js'
import { type GatewayFlags, OPERATOR_TOKEN } from './gateway-flags.js'
import { livePage } from './inspect/live.js'
import { installSummarizer } from './summarizer.js'
import { endProgress } from './terminal.js'
import { windowWarner } from './unknown-window.js'

export { routeTo, routeToMaker } from '#gateway'

/** A server that is down is waited for only briefly, since a request that fits can pass without it. */
const RETRY_MS = 2000

function databaseOf(flags: GatewayFlags): ReturnType<typeof dbOf> {
  const db = dbOf(flags)
  if (db === 'memory') return db
  return db.url === undefined ? { ...db, shared: true } : { ...db, retryMs: RETRY_MS }
}

function loggerTo(dest: string | number | undefined): Logger | undefined {
  try {
    return dest === undefined ? undefined : pino(destination({ dest, sync: true }))
  } catch (error) {
    throw new FoldbackError('bad-options', `the log cannot be written: ${messageOf(error)}`)
  }
}

/** Starts the embedded database before the first call, and fails on a database that will never do. */
async function checkDatabase(ctx: Context): Promise<void> {
  try {
    await ctx.log.find('health')
  } catch (error) {
    if (!hasCode(error, 'database-unavailable')) throw error
    ctx.logger.warn(`${messageOf(error)}; until it is back, only requests that fit will pass`)
  }
  endProgress()
}

interface Options extends Omit<ServerOptions, 'host' | 'port' | 'pages'> {
  /** By default a new one. */
  readonly operatorToken?: string | undefined
  /** Told once of each model whose window had to be assumed, as the log is. */
  readonly warn?: (warning: string) => void
}

interface Serving {
  readonly server: GatewayServer
  readonly logger: Logger
  /** The line that gives the operator the link to the page. It is for a terminal, and never for a log. */
  readonly pageLine: string
}

/** Runs `use` while the gateway that the flags describe is listening. */
export function withGateway<T>(
  flags: GatewayFlags,
  { operatorToken, warn, ...options }: Options,
  use: (serving: Serving) => Promise<T>,
): Promise<T> {
  const { host, port, window, retrieval, shadow, tenant, label: labels } = flags
  return withContext({ db: databaseOf(flags), logger: loggerTo(flags.log) }, async (ctx) => {
    const summarizer = flags.summarizer === 'upstream' ? 'upstream' : 'installed'
    if (!/^(?:upstream$|extractive$|openai:.|anthropic:.)/.test(flags.summarizer))
      throw new FoldbackError('bad-options', '--summarizer takes upstream, extractive, openai:MODEL or anthropic:MODEL')
    await installSummarizer(ctx, summarizer === 'upstream' ? { ...flags, summarizer: 'extractive' } : flags)
    const warnOfWindow = windowWarner(ctx.logger, warn)
    const onCall: ServerOptions['onCall'] = (call) => {
      ctx.logger.info(call, 'call')
      if (window === undefined) warnOfWindow(call)
      options.onCall?.(call)
    }
    const token = operatorToken ?? randomBytes(18).toString('hex')
    const server = await serveGateway(ctx, {
      host,
      port,
      window,
      retrieval,
      shadow,
      summarizer,
      tenant,
      labels,
      ...options,
      onCall,
      pages: { token, answer: livePage(scopeOf(ctx, { tenant })) },
    })
    try {
      await checkDatabase(ctx)
      // Who gives a token has it already, and a service's output is often collected.
      const link = `${server.url}${PAGES_PATH}?token=${operatorToken === undefined ? token : `$${OPERATOR_TOKEN}`}`
      return await use({ server, logger: ctx.logger, pageLine: `The page: ${link}` })
    } finally {
      await server.close()
    }
  })
}
