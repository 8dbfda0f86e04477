// The program that holds a folder's database for other processes. `startHolder` runs it, and it ends when they have all left.
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { createServer, type Socket } from 'node:net'
import { tmpdir } from 'node:os'
import { basename, join } from 'node:path'
import { messageOf } from '#core'
import { typedError } from './faults.js'
import { Folder } from './folder.js'
import type { HolderReport } from './guest.js'
import { optionsSchema } from './options.js'
import type { PgliteFiles } from './pglite-files.js'
import { takingTurns } from './turns.js'

/** Long enough for a guest to arrive, or for one command to follow another without a new start. */
const IDLE_MS = 3000

/** The guest that started this process may be gone by now. */
function report(outcome: HolderReport): void {
  process.send?.(outcome, () => process.connected && process.disconnect())
}

async function hold(folder: string, address: string, files: PgliteFiles): Promise<void> {
  const guests = new Set<Socket>()
  const done = new AbortController()
  let idle: NodeJS.Timeout | undefined
  const endIfIdle = (): void => {
    clearTimeout(idle)
    idle = setTimeout(() => guests.size === 0 && done.abort(), IDLE_MS).unref()
  }
  // It listens before its claim names the address, so guests that come during the start only wait.
  const server = createServer()
  const listening = once(server.listen(address), 'listening')
  const held = listening.then(() =>
    new Folder(folder, optionsSchema.parse({}), async () => files).hold(address, done.signal),
  )
  const serve = takingTurns(async (messages) => {
    const database = await held
    if (!database) throw new Error('another process holds the folder')
    return database.exec(messages)
  })
  server.on('connection', (guest) => {
    guests.add(guest)
    guest.on('close', () => guests.delete(guest) && endIfIdle())
    // After a failure of the database itself, the guests' next try starts a new holder.
    serve(guest).catch(() => done.abort())
  })
  for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => done.abort())
  try {
    const database = await held
    report({})
    endIfIdle()
    if (database && !done.signal.aborted) await once(done.signal, 'abort')
  } finally {
    server.close()
    for (const guest of guests) guest.destroy()
  }
  await (await held)?.close()
}

process.once('message', async (files: PgliteFiles) => {
  const folder = process.argv[2] ?? ''
  // Only its owner can enter this directory, and the socket's path stays short wherever the folder is.
  const room = mkdtempSync(join(tmpdir(), 'foldback-'))
  try {
    const address = process.platform === 'win32' ? `\\\\.\\pipe\\${basename(room)}` : join(room, 'socket')
    await hold(folder, address, files)
  } catch (error) {
    report({ failure: messageOf(typedError(error, `the embedded database in ${folder}`)) })
    process.exitCode = 1
  } finally {
    rmSync(room, { recursive: true, force: true })
  }
})
