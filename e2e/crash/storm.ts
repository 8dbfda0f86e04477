import { setTimeout as sleep } from 'node:timers/promises'
import type { Subscription } from 'rxjs'
import { type Context, type Event, isEvent, Queue, resultIn, unlessFailed } from '#core'
import { Cluster, query } from '../support/postgres-cluster.js'
import { FaultyNetwork } from '../support/postgres-proxy.js'
import { LEASE_MS, type Random, seeded, startAgent } from './agent.js'
import { audit, eventsIn, halfRedacted } from './audit.js'
import { type Bundle, bundleWorker, type Safeguard } from './bundle.js'
import { FORK_PREFIX, ForkWatch } from './forks.js'
import { type Acknowledgement, digestOf, type Leak } from './reports.js'
import { SmallDisk } from './small-disk.js'
import { WorkerProcess } from './worker-process.js'

export interface StormOptions {
  /** It fixes the moves and the pauses. What the system's scheduler makes of them differs from run to run. */
  readonly seed: number
  readonly kills: number
  /** Ends the run early. What has been done by then is still audited. */
  readonly signal?: AbortSignal | undefined
  readonly without?: Safeguard | undefined
  /** How many kills go to one of each other fault. */
  readonly every: Readonly<Record<'stall' | 'cut' | 'serverKill' | 'fullDisk', number>>
}

export interface StormResult {
  readonly problems: string[]
  readonly counts: Record<string, number>
}

const WORKERS = 4
const SESSIONS = ['a', 'b', 'c']
/** A fault comes after some writes and then some time, so that a slow machine does as much work as a fast one. */
const MOST_WRITES = 16
const LONGEST_DELAY_MS = 25
/** The share of kills that wait for the worker to open a bracket. */
const AIMED_AT_BRACKETS = 0.2
/** A full disk lasts until it has refused this worker, or has stopped the server, and at most this long. */
const FULL_MS = 5000
const CATCH_UP_MS = 20_000

class Storm {
  readonly #problems: string[] = []
  readonly #counts: Record<string, number> = {}
  readonly #acknowledged: Acknowledgement[] = []
  readonly #leaks: Leak[] = []
  /** One thing at a time is done to the server. */
  readonly #onServer = new Queue()
  #started = 0

  constructor(
    readonly options: StormOptions,
    readonly bundle: Bundle,
    readonly cluster: Cluster,
    readonly network: FaultyNetwork,
    readonly disk: SmallDisk | undefined,
  ) {}

  async run(follower: Context, auditor: Context): Promise<StormResult> {
    const followed: { id: string; seen: Event[]; following: Subscription }[] = []
    for (const id of SESSIONS) {
      const seen: Event[] = []
      const { events$ } = await follower.sessions.open(id)
      followed.push({ id, seen, following: events$.subscribe((event) => seen.push(event)) })
    }
    const forks = new ForkWatch(auditor)
    await Promise.all(Array.from({ length: WORKERS }, () => this.#keepOneWorker(forks)))
    await sleep(LEASE_MS)
    this.#problems.push(...(await forks.sweep([])))
    this.#count('forks', forks.seen.size)
    const dump = await this.cluster.dump('foldback')
    const withoutForks = dump.replace(new RegExp(`^${FORK_PREFIX}.*`, 'gm'), '')
    for (const { id, seen, following } of followed) {
      this.#problems.push(...(await audit(auditor, id, this.#acknowledged)))
      const events = await eventsIn(auditor, id)
      const leaks = this.#leaks.filter(({ session }) => session === id)
      // A redaction is atomic in each session, so one that was cut short may not have reached the forks.
      const finished = leaks.filter(({ kind }) => kind === 'redacted')
      this.#problems.push(...halfRedacted(events, withoutForks, leaks), ...halfRedacted(events, dump, finished))
      const deadline = Date.now() + CATCH_UP_MS
      while (seen.length < events.length && !following.closed && Date.now() < deadline) await sleep(20)
      if (digestOf(seen) !== digestOf(events)) this.#problems.push(`session ${id}: its follower saw other events`)
      this.#count('events', events.length)
      for (const event of events) {
        if (isEvent(event, 'surface/redact')) this.#count('redactions')
        if (resultIn(event)?.error === 'model-timeout') this.#count('summary calls given up at their deadline')
        if (isEvent(event, 'compaction/end')) this.#count(`compactions ${event.data.outcome} (${event.data.code})`)
      }
    }
    this.#count('writes acknowledged', this.#acknowledged.length)
    this.#count('acknowledgements dropped', this.network.answersLost)
    return { problems: this.#problems, counts: this.#counts }
  }

  async #keepOneWorker(forks: ForkWatch): Promise<void> {
    const { kills, signal } = this.options
    while (this.#started < kills && !signal?.aborted && this.#problems.length === 0) {
      const number = ++this.#started
      const seed = this.options.seed * 1_000_003 + number
      const worker = new WorkerProcess(this.bundle, { log: { url: this.network.url }, sessions: SESSIONS, seed })
      try {
        await this.#harass(worker, number, seeded(-seed))
      } finally {
        const ending = await worker.kill()
        if (ending === 'SIGKILL' && worker.all('failed').length === 0) this.#count('workers killed')
        else this.#problems.push(`worker ${number} failed: ${worker.all('failed')[0]?.error ?? ending}`)
      }
      for (const { what } of worker.all('mishap')) this.#count(what)
      if (worker.inBracket) this.#count('workers killed inside a bracket')
      this.#acknowledged.push(...worker.all('acknowledged'))
      // A sweep erases forks, which a full disk would refuse.
      const forked = worker.all('forked').map(({ id }) => id)
      this.#problems.push(...(await this.#onServer.run(() => forks.sweep(forked))))
      this.#leaks.push(...worker.all('leaked'), ...worker.all('redacted'))
    }
  }

  async #harass(worker: WorkerProcess, number: number, random: Random): Promise<void> {
    const { every } = this.options
    const aWhile = async (): Promise<void> => {
      const writes = worker.all('acknowledged').length + random() * MOST_WRITES
      await worker.until(() => worker.all('acknowledged').length > writes)
      await sleep(random() * LONGEST_DELAY_MS)
    }
    const inBracket = async (): Promise<void> => {
      await worker.until(() => worker.inBracket)
      await sleep(random() * 3 * LONGEST_DELAY_MS)
    }
    if (number % every.stall === 0) {
      await inBracket()
      worker.signal('SIGSTOP')
      await sleep(3 * LEASE_MS)
      worker.signal('SIGCONT')
      this.#count('workers stopped past their lease')
    }
    if (number % every.cut === 0) {
      this.network.loseAnAcknowledgement()
      await aWhile()
      this.network.cut()
      this.#count('times all connections were cut')
    }
    if (number % every.serverKill === 0) {
      await aWhile()
      await this.#onServer.run(() => this.cluster.kill().then(() => this.cluster.start()))
      this.#count('times Postgres was killed')
    }
    if (number % every.fullDisk === 0) {
      await aWhile()
      await this.#onServer.run(() => this.#fillDisk(worker))
    }
    if (random() >= AIMED_AT_BRACKETS) return aWhile()
    await inBracket()
  }

  async #fillDisk(worker: WorkerProcess): Promise<void> {
    const { disk, cluster } = this
    if (!disk) return this.#count('full disks left out, as this user may not mount one')
    const refusals = (): number => worker.all('mishap').filter(({ what }) => what.includes('disk')).length
    const [before, until] = [refusals(), Date.now() + FULL_MS]
    disk.fill()
    while (refusals() === before && cluster.isRunning && Date.now() < until) await sleep(20)
    disk.makeRoom()
    this.#count('times the disk was full')
    // A server that could not write its WAL stops, perhaps only after there is room again.
    while (cluster.isRunning && !(await unlessFailed(query(cluster.url, 'select')))) await sleep(20)
    if (cluster.isRunning) return
    await cluster.start()
    this.#count('times a full disk stopped Postgres')
  }

  #count(what: string, more = 1): void {
    this.#counts[what] = (this.#counts[what] ?? 0) + more
  }
}

/** Kills workers at random moments while they share sessions on a cluster of its own, then audits the logs. */
export async function storm(options: StormOptions): Promise<StormResult> {
  const bundle = await bundleWorker(options.without)
  const disk = SmallDisk.mount()
  const cluster = await Cluster.create({}, disk?.path)
  const network = await FaultyNetwork.before(cluster.url)
  const [follower, auditor] = [await startAgent({ url: network.url }), await startAgent({ url: cluster.url })]
  try {
    return await new Storm(options, bundle, cluster, network, disk).run(follower, auditor)
  } finally {
    await Promise.all([follower.dispose(), auditor.dispose()])
    await network.close()
    await cluster.destroy()
    disk?.remove()
    bundle.remove()
  }
}
