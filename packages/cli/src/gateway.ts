import { destination, type Logger, pino } from 'pino'
import { type Context, FoldbackError, hasCode, messageOf } from '#core'
import { type GatewayServer, type ServerOptions, serveGateway } from '#gateway'
import { dbOf, withContext } from './context.js'
import type { GatewayFlags } from './gateway-flags.js'
import { installSummarizer } from './summarizer.js'
import { endProgress } from './terminal.js'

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

/** Runs `use` while the gateway that the flags describe is listening. */
export function withGateway<T>(
  flags: GatewayFlags,
  options: Omit<ServerOptions, 'host' | 'port'>,
  use: (server: GatewayServer, logger: Logger) => Promise<T>,
): Promise<T> {
  const { host, port, window, retrieval, shadow, tenant, label: labels } = flags
  return withContext({ db: databaseOf(flags), logger: loggerTo(flags.log) }, async (ctx) => {
    const summarizer = flags.summarizer === 'upstream' ? 'upstream' : 'installed'
    if (!/^(?:upstream$|extractive$|openai:.|anthropic:.)/.test(flags.summarizer))
      throw new FoldbackError('bad-options', '--summarizer takes upstream, extractive, openai:MODEL or anthropic:MODEL')
    await installSummarizer(ctx, summarizer === 'upstream' ? { ...flags, summarizer: 'extractive' } : flags)
    const onCall: ServerOptions['onCall'] = (call) => {
      ctx.logger.info(call, 'call')
      options.onCall?.(call)
    }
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
    })
    try {
      await checkDatabase(ctx)
      return await use(server, ctx.logger)
    } finally {
      await server.close()
    }
  })
}
