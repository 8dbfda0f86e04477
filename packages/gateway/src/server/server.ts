import { once } from 'node:events'
import { createServer, type Server } from 'node:http'
import { type AddressInfo, isIPv6 } from 'node:net'
import { getRequestListener, type HttpBindings } from '@hono/node-server'
import { Hono } from 'hono'
import { type Context, FoldbackError, messageOf } from '#core'
import { errorResponse } from '../errors.js'
import { gateway } from '../gateway.js'
import type { GatewayOptions } from '../options.js'
import { credentialsOf, isLoopback, refusalOf } from './access.js'
import { forward } from './forward.js'
import { answerOperator, checkOperatorToken, PAGES_PATH, type Pages } from './operator.js'
import { type Route, upstreamClient } from './upstreams.js'

/** Longer than the clients and the usual load balancers keep an idle connection, so that it is they who close it. */
const KEEP_ALIVE_MS = 620_000
const HEALTH_MS = 2000

export interface ServerOptions extends Omit<GatewayOptions, 'upstream' | 'fetch'> {
  readonly host: string
  readonly port: number
  /** Every request but those of the health route and the pages must give it. It is needed unless `host` is loopback. */
  readonly token?: string | undefined
  readonly route: Route
  readonly pages: Pages
}

export interface GatewayServer {
  readonly url: string
  /** Takes no more connections, and resolves when the calls under way have ended. */
  drain(): Promise<void>
  /** Cuts them instead. */
  close(): Promise<void>
}

function checkAccess({ host, token, pages }: ServerOptions): void {
  checkOperatorToken(pages, token)
  if (token !== undefined && !/^[\w-]+$/.test(token))
    throw new FoldbackError('bad-options', 'an access token takes letters, digits, - and _')
  if (token === undefined && !isLoopback(host))
    throw new FoldbackError(
      'bad-options',
      `others can reach ${host}, so the gateway needs an access token: set FOLDBACK_TOKEN`,
    )
}

function isPolled(path: string): boolean {
  return path === '/health' || path.startsWith(PAGES_PATH)
}

function routesOf(
  ctx: Context,
  call: typeof fetch,
  { token, route, pages }: ServerOptions,
): Hono<{ Bindings: HttpBindings }> {
  const app = new Hono<{ Bindings: HttpBindings }>({ getPath: (request) => credentialsOf(request).path })
  app.use(async ({ req, env: { outgoing } }, next) => {
    const started = performance.now()
    outgoing.once('close', () => {
      const status = outgoing.headersSent ? outgoing.statusCode : undefined
      const [ms, cut] = [Math.round(performance.now() - started), !outgoing.writableFinished]
      // The path has lost its token, and the query is left out since some providers take their key there.
      ctx.logger[isPolled(req.path) && status !== 401 ? 'debug' : 'info'](
        { method: req.method, path: req.path, status, ms, cut },
        'request',
      )
    })
    await next()
  })
  // A worker with no database still serves the requests that fit, so it stays healthy.
  app.get('/health', async (c) => {
    const looked = ctx.log.find('health', { signal: AbortSignal.timeout(HEALTH_MS) })
    return c.json({
      status: 'ok',
      database: await looked.then(
        () => 'ok',
        () => 'unavailable',
      ),
    })
  })
  app.all(`${PAGES_PATH}*`, (c) => answerOperator(c, pages))
  app.use(async ({ req: { raw }, env: { incoming } }, next) => {
    if (!incoming.url?.startsWith('/'))
      return errorResponse(raw, 400, 'bad-request', 'the gateway is no forward proxy; give its URL as the base URL')
    const refusal = refusalOf(raw, token)
    if (refusal) return errorResponse(raw, refusal.status, refusal.code, refusal.message)
    // With any other status, Codex tries seven times before it uses HTTP.
    if (/websocket/i.test(incoming.headers.upgrade ?? ''))
      return errorResponse(raw, 426, 'no-websocket', 'the gateway takes no WebSocket; use HTTP')
    return next()
  })
  app.all('*', ({ req, env }) => {
    const url = route(req.path, req.raw)
    if (url === undefined) return errorResponse(req.raw, 404, 'not-found', 'the gateway has no upstream for this path')
    return forward(call, url + new URL(req.url).search, req.raw, env.outgoing)
  })
  app.onError((error, { req: { raw } }) => {
    // An error's message may quote the request.
    if (!raw.signal.aborted) ctx.logger.error({ error: error.name }, 'a request failed')
    return errorResponse(raw, 500, 'internal', 'the gateway failed; see its log')
  })
  return app
}

/** Node closes only the connections that are idle at that moment. This closes each of the others after its call. */
function drainerOf(http: Server): () => Promise<unknown> {
  let calls = 0
  const closeSpare = (): void => {
    if (http.listening) return
    if (calls === 0) http.closeAllConnections()
    else http.closeIdleConnections()
  }
  http.on('request', (_, outgoing) => {
    calls++
    outgoing.once('close', () => {
      calls--
      closeSpare()
    })
  })
  const closed = new Promise((resolve) => http.once('close', resolve))
  return () => {
    if (http.listening) http.close()
    closeSpare()
    return closed
  }
}

/** Serves the gateway over HTTP. Node's time-outs that are left bound only how long a client takes to send its request. */
export async function serveGateway(ctx: Context, options: ServerOptions): Promise<GatewayServer> {
  checkAccess(options)
  const { host, port, token: _token, route: _route, pages: _pages, ...rest } = options
  const client = upstreamClient()
  // The function is given the URL that `route` chose, never the one that the client sent.
  const call = gateway(ctx, { ...rest, fetch: client.fetch, upstream: ({ url }) => new URL(url).origin })
  const listener = getRequestListener(routesOf(ctx, call, options).fetch, { overrideGlobalObjects: false })
  const http = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, listener)
  const drained = drainerOf(http)
  try {
    await once(http.listen(port, host), 'listening')
  } catch (error) {
    throw new FoldbackError(
      'bad-options',
      `the gateway cannot listen: ${messageOf(error)}; give another --port or --host`,
    )
  }
  const drain = async (): Promise<void> => {
    await drained()
    await client.close()
  }
  return {
    url: `http://${isIPv6(host) ? `[${host}]` : host}:${(http.address() as AddressInfo).port}`,
    drain,
    close() {
      http.closeAllConnections()
      return drain()
    },
  }
}
