import { createFoldback, textOf } from 'foldback'
import { RetrieveContext } from 'foldback/tools'
import { onTestFinished } from 'vitest'
import { prose } from '../../packages/core/src/conformance/history.js'
import { ModelServer, type ModelServerOptions, type ReceivedRequest } from './model-server.js'

export const user = (content) => ({ role: 'user', content })
export const hi = [user('hi')]
/** Too long for a window of 4,000 tokens. */
export const long = [
  ...Array.from({ length: 12 }, (_, turn) => [
    user(`Part ${turn}?`),
    { role: 'assistant', content: prose(400) },
  ]).flat(),
  user('Go on.'),
]
/** A call that finds "reads each file" in what has left of `long`. */
export const LOOK_UP = ['retrieve_context', { pattern: 'file' }] as const

export function declaredIn({ body }: ReceivedRequest): string[] {
  return (body.tools ?? []).map((tool) => (tool.function ?? tool).name)
}

/** A provider and a context with `retrieve_context`, for one test. What it reads back is of the session "a". */
export async function hostRig(serving: ModelServerOptions = {}) {
  const server = await ModelServer.start(serving)
  const ctx = await createFoldback({ db: 'memory' })
  onTestFinished(() => Promise.all([server.close(), ctx.dispose()]).then(() => undefined))
  await ctx.plugin(RetrieveContext)
  const originals = async () => (await ctx.sessions.get('a')).originals()
  return {
    ctx,
    server,
    connection: { baseURL: server.url, apiKey: 'test', maxRetries: 0 },
    originals,
    stored: async () => (await originals()).map(textOf),
  }
}
