import { once } from 'node:events'
import { createInterface } from 'node:readline'
import { onTestFinished } from 'vitest'
import { createFoldback } from '#foldback'
import { startFoldback } from './cli.js'
import { typesOf } from './workers.js'

/** Starts the built `foldback serve` on a free port, for as long as the test runs. */
export async function startServe(args: string[], env: Record<string, string> = {}) {
  const child = startFoldback(['serve', '--port', '0', ...args], { env })
  let log = ''
  child.stderr.on('data', (bytes) => {
    log += bytes
  })
  const closed = once(child, 'close')
  /** Gives the exit code, or the signal that ended it. */
  const stop = async (signal: NodeJS.Signals = 'SIGTERM'): Promise<number | string> => {
    child.kill(signal)
    const [code, name] = await closed
    return code ?? name
  }
  onTestFinished(async () => void (await stop('SIGKILL')))
  const failed = closed.then(() => Promise.reject(new Error(`foldback serve ended: ${log}`)))
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]()
  const nextLine = async (): Promise<string> => (await lines.next()).value ?? failed
  failed.catch(() => undefined)
  const [url, page] = [await nextLine(), (await nextLine()).replace('The page: ', '')]
  return { url, page, stop, log: () => log }
}

/** The types of the events of every tenant's sessions, the longest session first. */
export async function logsIn(db: string): Promise<string[][]> {
  const ctx = await createFoldback({ db })
  try {
    const logs = []
    for await (const { id, tenant } of ctx.sessions.list({ everyTenant: true }))
      logs.push(await typesOf(await ctx.forTenant(tenant).sessions.get(id)))
    return logs.sort((a, b) => b.length - a.length)
  } finally {
    await ctx.dispose()
  }
}
