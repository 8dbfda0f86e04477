import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { type IncomingMessage, request } from 'node:http'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'

const COMMAND = fileURLToPath(new URL('../dist/cli/bin/foldback.js', import.meta.url))
const PEERS = fileURLToPath(new URL('gateway-peers.ts', import.meta.url))
/** Answers each message with what the process holds after a collection. */
const REPORT_MEMORY = `data:text/javascript,process.on('message', () => { gc(); process.send(process.memoryUsage()) })`

const running: ChildProcess[] = []

/** Starts a server whose first line is its URL. */
async function start(args: string[]) {
  const child = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit', 'ipc'] })
  running.push(child)
  const ended = once(child, 'exit').then(() => Promise.reject(new Error(`${args.join(' ')} ended`)))
  const [url]: string[] = await Promise.race([once(createInterface(child.stdout), 'line'), ended])
  async function memory(): Promise<NodeJS.MemoryUsage> {
    child.send('memory')
    return (await once(child, 'message'))[0]
  }
  return { url, memory }
}

export const startUpstream = () => start(['--import', 'tsx', PEERS, 'upstream'])
export const startBareProxy = (upstream: string) => start(['--import', 'tsx', PEERS, 'proxy', upstream])

/** `GATEWAY_NODE_FLAGS` may add `--cpu-prof`, say. */
export function startGateway(upstream: string, db: string, ...flags: string[]) {
  const node = ['--expose-gc', '--import', REPORT_MEMORY, ...(process.env.GATEWAY_NODE_FLAGS?.split(' ') ?? [])]
  return start([
    ...node,
    COMMAND,
    'serve',
    '--port',
    '0',
    '--upstream',
    upstream,
    '--db',
    db,
    '--log',
    '/dev/null',
    ...flags,
  ])
}

export async function stopAll(): Promise<void> {
  const live = running.splice(0).filter((child) => child.exitCode === null && child.signalCode === null)
  for (const child of live) {
    child.disconnect()
    child.kill()
  }
  await Promise.all(live.map((child) => once(child, 'exit')))
}

export async function post(
  url: string,
  headers: Record<string, string>,
  body: Buffer | string,
): Promise<IncomingMessage> {
  const outgoing = request(url, { method: 'POST', headers: { 'content-type': 'application/json', ...headers } })
  const [response] = await once(outgoing.end(body), 'response')
  if (response.statusCode !== 200) throw new Error(`${response.statusCode} ${Buffer.concat(await response.toArray())}`)
  return response
}
