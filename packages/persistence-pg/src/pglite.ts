import { Duplex } from 'node:stream'
import { PGlite } from '@electric-sql/pglite'
import type { Embedded } from './backend.js'
import { singleSession } from './driver.js'

/** A server's defaults would nearly double the memory of every start, and let the WAL grow to a gigabyte. */
const SETTINGS = ['shared_buffers=16MB', 'min_wal_size=32MB', 'max_wal_size=64MB']

/** The length of the whole protocol messages at the start of `bytes`. Only the startup message has no type byte. */
function wholeMessages(bytes: Buffer): number {
  let end = 0
  for (;;) {
    const lengthAt = bytes[end] === 0 ? end : end + 1
    if (lengthAt + 4 > bytes.length) return end
    const next = lengthAt + bytes.readUInt32BE(lengthAt)
    if (next > bytes.length) return end
    end = next
  }
}

/** Stands in for a network socket, so that the server's driver can talk to PGlite with no port. */
function socketTo(pglite: PGlite): Duplex {
  let unread: Buffer = Buffer.alloc(0)
  return new Duplex({
    read: () => undefined,
    write(chunk: Buffer, _encoding, done) {
      const bytes = unread.length === 0 ? chunk : Buffer.concat([unread, chunk])
      const end = wholeMessages(bytes)
      unread = Buffer.from(bytes.subarray(end))
      if (end === 0) return done()
      pglite.execProtocolRaw(bytes.subarray(0, end)).then((answer) => {
        // Answering in a later turn of the event loop lets timers and signals through a long run of statements.
        setImmediate(() => {
          if (answer.length > 0) this.push(answer)
          done()
        })
      }, done)
    },
    final(done) {
      this.push(null)
      done()
    },
  })
}

/** Starts Postgres inside this process, creating its data directory if need be. The caller holds the lock on it. */
export async function startPglite(dataDir: string): Promise<Embedded> {
  const pglite = await PGlite.create({ dataDir, initDbStartParams: SETTINGS.flatMap((each) => ['-c', each]) })
  const sql = singleSession({ socket: () => socketTo(pglite) })
  return {
    sql,
    exec: (messages) => pglite.execProtocolRaw(messages),
    close: async () => {
      await sql.end()
      await pglite.close()
    },
  }
}
