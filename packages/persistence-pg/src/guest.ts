import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { connect } from 'node:net'
import { parse } from 'node:path'
import type { Duplex } from 'node:stream'
import { abortable, FoldbackError } from '#core'
import type { Connection } from './backend.js'
import { singleSession } from './driver.js'
import type { PgliteFiles } from './pglite-files.js'

export interface HolderReport {
  readonly failure?: string
}

/** Starts a process that holds the folder, and outlives this one. It resolves once some holder serves the folder. */
export async function startHolder(folder: string, files: PgliteFiles, signal: AbortSignal): Promise<void> {
  const { default: embedded } = await import('./embedded.cjs')
  // Its script comes on stdin and its files in a message, since in a bundle neither is a file of its own.
  const holder = spawn(process.execPath, ['--liftoff-only', '-', folder], {
    // In a session of its own, no Ctrl-C or Ctrl-Z in one guest's terminal reaches it.
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore', 'ipc'],
    serialization: 'advanced',
    cwd: parse(folder).root,
  })
  // If either fails the holder has ended, which is reported below.
  holder.stdin?.on('error', () => undefined).end(embedded.holder())
  holder.send(files, () => undefined)
  const reported = new Promise<HolderReport>((resolve, reject) => {
    holder.once('message', resolve).once('error', reject)
    holder.once('close', (code, name) => resolve({ failure: `the holder of ${folder} ended with ${name ?? code}` }))
  })
  try {
    const { failure } = await abortable(reported, signal)
    if (failure) throw new FoldbackError('database-refused', failure)
  } finally {
    if (holder.connected) holder.disconnect()
    holder.unref()
  }
}

/** A connection to the database of the holder that listens at `address`. */
export async function visit(address: string, signal: AbortSignal): Promise<Connection> {
  const socket: Duplex = connect(address)
  await once(socket, 'connect', { signal })
  // An error ends in `close`, which `isLost` reports. This covers the time before the driver listens.
  socket.on('error', () => undefined)
  const sql = singleSession({
    socket() {
      if (!socket.destroyed) return socket
      throw Object.assign(new Error('the process that held it has ended'), { code: 'ECONNRESET' })
    },
    // Guests share one session of Postgres, where named statements would clash and pile up.
    prepare: false,
    unref_sockets: true,
  })
  return {
    sql,
    isLost: () => socket.destroyed,
    close: async () => {
      await sql.end({ timeout: 0 })
      socket.destroy()
    },
  }
}
