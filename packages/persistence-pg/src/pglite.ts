import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { Duplex } from 'node:stream'
import { Worker } from 'node:worker_threads'
import { messageOf, unlessFailed } from '#core'
import type { Embedded } from './backend.js'
import { singleSession } from './driver.js'
import { CRASHED, within } from './faults.js'
import type { PgliteFiles } from './pglite-files.js'
import type { Report, Request, Start } from './pglite-thread.js'
import { endOfMessage } from './wire.js'

/** How long a shutdown may take. Ending the thread sooner loses nothing, and only makes the next start slower. */
const CLOSE_MS = 10_000

/** Postgres in a thread of its own. No statement stalls the process, and one that crashes it ends only that thread. */
class Thread {
  readonly started: Promise<unknown>
  failure: Error | undefined
  readonly #worker: Worker
  readonly #waiting: { resolve(answer: Uint8Array): void; reject(error: Error): void }[] = []

  constructor(script: string, workerData: Start) {
    this.#worker = new Worker(script, { eval: true, workerData, execArgv: [] })
    this.#worker.on('message', (report: Report) => {
      if ('failure' in report) return this.#fail(report.failure)
      this.#waiting.shift()?.resolve(report.answer)
      if (this.#waiting.length === 0) this.#worker.unref()
    })
    this.#worker.on('error', (error) => this.#fail(messageOf(error)))
    this.#worker.on('exit', () => this.#fail('its thread has ended'))
    this.started = this.#next()
  }

  async ask(request: Request): Promise<Uint8Array> {
    if (this.failure) throw this.failure
    this.#worker.postMessage(request)
    return this.#next()
  }

  async end(): Promise<void> {
    await unlessFailed(Promise.resolve(within(CLOSE_MS, this.ask('close'))))
    this.#worker.ref()
    await this.#worker.terminate()
  }

  #next(): Promise<Uint8Array> {
    this.#worker.ref()
    return new Promise((resolve, reject) => this.#waiting.push({ resolve, reject }))
  }

  #fail(cause: string): void {
    this.failure ??= Object.assign(new Error(cause), { code: CRASHED })
    for (const { reject } of this.#waiting.splice(0)) reject(this.failure)
  }
}

/** The length of the whole protocol messages at the start of `bytes`. */
function wholeMessages(bytes: Buffer): number {
  let end = 0
  while (endOfMessage(bytes, end) <= bytes.length) end = endOfMessage(bytes, end)
  return end
}

/** Stands in for a network socket, so that the server's driver can talk to PGlite with no port. */
function socketTo(thread: Thread): Duplex {
  if (thread.failure) throw thread.failure
  let unread: Buffer = Buffer.alloc(0)
  return new Duplex({
    read: () => undefined,
    write(chunk: Buffer, _encoding, done) {
      const bytes = unread.length === 0 ? chunk : Buffer.concat([unread, chunk])
      const end = wholeMessages(bytes)
      unread = Buffer.from(bytes.subarray(end))
      if (end === 0) return done()
      thread.ask(bytes.subarray(0, end)).then((answer) => {
        if (answer.length > 0) this.push(answer)
        done()
      }, done)
    },
    final(done) {
      this.push(null)
      done()
    },
  })
}

/** Starts Postgres inside this process, creating its data directory if need be. The caller holds the lock on it. */
export async function startPglite(dataDir: string, { thread: script, ...files }: PgliteFiles): Promise<Embedded> {
  // Postgres never starts again beside one that a full disk has left empty, and our own lock does its job.
  rmSync(join(dataDir, 'postmaster.pid'), { force: true })
  const thread = new Thread(script, { dataDir, ...files })
  await thread.started.catch(async (error) => {
    await thread.end()
    throw error
  })
  const sql = singleSession({ socket: () => socketTo(thread) })
  return {
    sql,
    exec: (messages) => thread.ask(messages),
    isLost: () => thread.failure !== undefined,
    close: async () => {
      await sql.end({ timeout: thread.failure ? 0 : CLOSE_MS / 1000 })
      await thread.end()
    },
  }
}
