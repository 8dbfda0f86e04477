import { Readable } from 'node:stream'
import { Hono } from 'hono'
import { type Context, FoldbackError, kindOf } from '#core'
import { faultOf } from '#gateway'
import { pageHtml, reportJson } from './html.js'
import { LiveReports } from './live-reports.js'
import { LiveSessions } from './live-sessions.js'

function streamed(pieces: AsyncIterable<string>, type: string): Response {
  const body = Readable.toWeb(Readable.from(pieces, { objectMode: false })) as ReadableStream
  return new Response(body, { headers: { 'content-type': `${type}; charset=utf-8` } })
}

/** The page, and the two routes from which it reads the sessions that `ctx` reaches. The server guards them all. */
export function livePage(ctx: Context): (request: Request) => Response | Promise<Response> {
  const [sessions, reports] = [new LiveSessions(ctx), new LiveReports(ctx)]
  const app = new Hono().basePath('/foldback/')
  app.get('/', () => streamed(pageHtml(), 'text/html'))
  app.get('/sessions', async ({ req }) => Response.json(await sessions.list(req.query('cursor'), req.raw.signal)))
  app.get('/session', async ({ req }) => {
    const { id = '', tenant, cursor } = req.query()
    const update = await reports.update({ id, tenant }, cursor, req.raw.signal)
    return update ? streamed(reportJson(update), 'application/json') : new Response(null, { status: 204 })
  })
  app.onError((error, { req }) => {
    const isOurs = error instanceof FoldbackError
    if (!isOurs && !req.raw.signal.aborted) ctx.logger.error({ error: kindOf(error) }, 'the page failed')
    const { status, message } = faultOf(error)
    return new Response(message, { status: isOurs && error.code === 'not-found' ? 404 : status })
  })
  return app.fetch
}
