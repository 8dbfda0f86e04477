import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import type { Bundle } from './bundle.js'
import type { Orders, Report } from './reports.js'

const LAUNCHER = fileURLToPath(new URL('launch.cjs', import.meta.url))

/** A worker as the harness sees it. */
export class WorkerProcess {
  readonly reports: Report[] = []
  /** The signal that ended it, or its exit code, once all of its reports are in. */
  readonly ended: Promise<string | number>
  readonly #child: ChildProcess

  constructor({ path }: Bundle, orders: Orders) {
    const env = { ...process.env, ORDERS: JSON.stringify(orders) }
    const child = spawn(process.execPath, [LAUNCHER, path], { env, stdio: ['pipe', 'pipe', 'inherit'] })
    this.#child = child
    this.ended = once(child, 'close').then(([code, signal]) => signal ?? code)
    createInterface({ input: child.stdout }).on('line', (line) => {
      this.reports.push(JSON.parse(line))
      child.emit('report')
    })
  }

  get pid(): number | undefined {
    return this.#child.pid
  }

  /** Whether the last that it did to a lock was to take one. */
  get inBracket(): boolean {
    return this.all('acknowledged').findLast(({ lock }) => lock)?.lock === 'take'
  }

  all<Kind extends Report['kind']>(kind: Kind): Extract<Report, { kind: Kind }>[] {
    return this.reports.filter((report): report is Extract<Report, { kind: Kind }> => report.kind === kind)
  }

  /** Waits until `holds`, or until the worker has ended. */
  async until(holds: () => boolean): Promise<void> {
    const ended = this.ended.then(() => 'ended')
    while (!holds()) if ((await Promise.race([ended, once(this.#child, 'report')])) === 'ended') return
  }

  reported(kind: Report['kind']): Promise<void> {
    return this.until(() => this.all(kind).length > 0)
  }

  signal(signal: NodeJS.Signals): void {
    this.#child.kill(signal)
  }

  kill(): Promise<string | number> {
    this.signal('SIGKILL')
    return this.ended
  }
}
