import { randomUUID } from 'node:crypto'
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { filter, interval, merge, type Observable, Subject, share } from 'rxjs'
import { FoldbackError, messageOf, unlessFailed } from '#core'
import type { Backend, Connection, Embedded } from './backend.js'
import { endLeasesOfDead } from './dead-holder.js'
import { codeOf, fullDisk } from './faults.js'
import { lockFolder } from './folder-lock.js'
import { startHolder, visit } from './guest.js'
import type { Options } from './options.js'
import { startPglite } from './pglite.js'
import type { PgliteFiles } from './pglite-files.js'

const LOCK = 'foldback.lock'
const DATA = 'foldback.data'
/** Exists while the data directory is being created. If it is found at a start, that directory is partial, and removed. */
const UNFINISHED = 'foldback.unfinished'
/** Gets a new random value from each lock holder that writes, so that followers can poll without taking the lock. */
const STAMP = 'foldback.stamp'
/** What systems put into a folder that is otherwise empty. */
const CLUTTER = ['.DS_Store', '.gitignore', '.gitkeep', 'Thumbs.db', 'lost+found']

async function ownFiles(): Promise<PgliteFiles> {
  return (await import('./pglite-files.js')).pgliteFiles()
}

/** The embedded database. Two processes in one PGlite directory lose data, so only the lock's holder opens it. */
export class Folder implements Backend {
  readonly name: string
  /** Only a guest meets faults that pass: its holder has ended, and the next try finds or starts another. */
  readonly retryMs: number
  readonly holdMs: number | undefined
  readonly #path: string
  readonly #waitMs: number
  readonly #shared: boolean
  readonly #files: typeof ownFiles
  readonly #retaken = new Subject<void>()
  readonly #changes: Observable<unknown>
  /** The stamp when this process last held the lock, and whether it wrote that stamp itself during that hold. */
  #seen: { stamp: string | undefined; own: boolean } = { stamp: '', own: false }

  constructor(path: string, { holdMs, waitMs, pollMs, shared }: Options, files = ownFiles) {
    this.#files = files
    this.#path = resolve(path)
    this.name = `the embedded database in ${this.#path}`
    this.holdMs = holdMs
    this.#waitMs = waitMs
    this.retryMs = waitMs
    this.#shared = shared
    const stale = interval(pollMs).pipe(filter(() => this.#stamp() !== this.#seen.stamp))
    this.#changes = merge(stale, this.#retaken).pipe(share())
  }

  async exists(): Promise<boolean> {
    // Whoever shares a folder means to stay, and wants the slow first start behind it.
    return this.#entries().includes(DATA) || this.#shared
  }

  async connect(signal: AbortSignal): Promise<Connection> {
    for (;;) {
      const lock = await this.#lock(signal)
      if (typeof lock === 'string') {
        // Guests do not see each other's writes in the stamp, so a guest's followers look at every poll.
        this.#seen = { stamp: undefined, own: true }
        return visit(lock, signal)
      }
      if (!this.#shared) return this.#open(lock)
      lock()
      await startHolder(this.#path, await this.#files(), signal)
    }
  }

  /** Opens the database to serve it at `address`. Undefined if another process serves it already. */
  async hold(address: string, signal: AbortSignal): Promise<Embedded | undefined> {
    const lock = await this.#lock(signal, address)
    if (typeof lock === 'string') return undefined
    const database = await this.#open(lock)
    this.willChange()
    return database
  }

  willChange(): void {
    if (this.#seen.own) return
    const stamp = randomUUID()
    writeFileSync(this.#file(STAMP), stamp)
    this.#seen = { stamp, own: true }
  }

  changes(): Observable<unknown> {
    return this.#changes
  }

  #lock(signal: AbortSignal, address?: string): ReturnType<typeof lockFolder> {
    if (this.#entries().length === 0) mkdirSync(this.#path, { recursive: true, mode: 0o700 })
    return lockFolder(this.#file(LOCK), this.#waitMs, signal, address)
  }

  async #open(unlock: () => void): Promise<Embedded> {
    try {
      const database = await this.#start()
      await unlessFailed(endLeasesOfDead(this.#file(LOCK), database.sql))
      const before = this.#seen.stamp
      this.#seen = { stamp: this.#stamp(), own: false }
      if (this.#seen.stamp !== before) this.#retaken.next()
      return { ...database, close: () => database.close().finally(unlock) }
    } catch (error) {
      unlock()
      throw (
        fullDisk(error, this.name) ??
        new FoldbackError('database-refused', `${this.name} could not be started: ${messageOf(error)}`)
      )
    }
  }

  async #start(): Promise<Embedded> {
    const files = await this.#files()
    const [data, unfinished] = [this.#file(DATA), this.#file(UNFINISHED)]
    if (existsSync(data) && !existsSync(unfinished)) return startPglite(data, files)
    writeFileSync(unfinished, '')
    rmSync(data, { recursive: true, force: true })
    // Conversations do not belong in a repository by accident.
    if (!existsSync(this.#file('.gitignore'))) writeFileSync(this.#file('.gitignore'), '*\n')
    const connection = await startPglite(data, files)
    rmSync(unfinished)
    return connection
  }

  /** Lists the folder. It fails if the folder holds other files and no Foldback database. */
  #entries(): string[] {
    let entries: string[]
    try {
      entries = readdirSync(this.#path).filter((entry) => !CLUTTER.includes(entry))
    } catch (error) {
      if (codeOf(error) === 'ENOENT') return []
      const cause = codeOf(error) === 'ENOTDIR' ? 'it is not a folder' : messageOf(error)
      throw new FoldbackError('bad-options', `${this.#path} cannot hold a database: ${cause}`)
    }
    if (entries.length === 0 || entries.includes(LOCK) || entries.includes(DATA)) return entries
    const what = `${this.#path} is not a Foldback database, and holds other files, such as ${entries[0]}`
    throw new FoldbackError('bad-options', `${what}; name an empty or a new folder`)
  }

  #stamp(): string {
    return existsSync(this.#file(STAMP)) ? readFileSync(this.#file(STAMP), 'utf8') : ''
  }

  #file(name: string): string {
    return join(this.#path, name)
  }
}
