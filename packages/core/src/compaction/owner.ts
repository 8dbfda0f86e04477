// Whether the owner of a bracket is still at work. A wrong "no" costs it a summary, and cannot harm the log.

import { hostname } from 'node:os'
import { type Abortable, sleep } from '../base/waiting.js'
import type { SessionLog } from '../log/log.js'

const POLL_MS = 100

export function defaultOwner(): string {
  return `${hostname()}:${process.pid}`
}

/** True only of a default name from this machine, whose process is gone. Signal 0 asks, and sends nothing. */
function hasEnded(owner: string): boolean {
  const [, host, pid] = /^(.*):([1-9]\d*)$/.exec(owner) ?? []
  if (host !== hostname()) return false
  try {
    return !process.kill(Number(pid), 0)
  } catch (error) {
    return Object(error).code === 'ESRCH'
  }
}

/** Without `wait`, a running lease is taken for a sign of life. `leaseMs` is this worker's own. */
export async function isOwnerAlive(
  log: SessionLog,
  { id, owner }: { id: string; owner: string },
  { wait, leaseMs, signal }: Abortable & { wait?: boolean | undefined; leaseMs: number },
): Promise<boolean> {
  const isRunning = async (): Promise<boolean> => {
    const lease = await log.lease({ signal })
    return lease?.compaction === id && lease.live
  }
  if (!wait) return isRunning()
  if (hasEnded(owner)) return false
  const [end, since] = [await log.leaseEnd?.({ signal }), Date.now()]
  for (;;) {
    // With a log that does not tell when a lease ends, one that outlasts ours is taken to have been renewed.
    const isRenewed = end === undefined ? Date.now() - since > leaseMs : (await log.leaseEnd?.({ signal })) !== end
    if (!(await isRunning())) return false
    if (isRenewed) return true
    await sleep(POLL_MS, signal)
  }
}
