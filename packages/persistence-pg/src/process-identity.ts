import { readFileSync, readlinkSync } from 'node:fs'
import { hostname } from 'node:os'
import { codeOf } from './faults.js'

/** Enough to tell a process from a later one with its pid. Fields read from /proc are empty outside Linux. */
export interface ProcessIdentity {
  readonly host: string
  readonly boot: string
  readonly pidNamespace: string
  readonly pid: number
  readonly started: string
}

function ifKnown(read: () => string): string {
  try {
    return read().trim()
  } catch {
    return ''
  }
}

function statusOf(pid: number): { state: string; started: string } {
  const stat = ifKnown(() => readFileSync(`/proc/${pid}/stat`, 'utf8'))
  // The fields that follow the command's name, which may itself hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ')
  return { state: fields[0] ?? '', started: fields[19] ?? '' }
}

export function thisProcess(): ProcessIdentity {
  return {
    host: hostname(),
    boot: ifKnown(() => readFileSync('/proc/sys/kernel/random/boot_id', 'utf8')),
    pidNamespace: ifKnown(() => readlinkSync('/proc/self/ns/pid')),
    pid: process.pid,
    started: statusOf(process.pid).started,
  }
}

/** A process that is only stopped or slow is `alive`. One on another machine or in another container is `unknown`. */
export function livenessOf(other: ProcessIdentity): 'alive' | 'dead' | 'unknown' {
  const { host, boot, pidNamespace } = thisProcess()
  if (other.boot !== boot) return other.host === host && boot && other.boot ? 'dead' : 'unknown'
  if (boot ? other.pidNamespace !== pidNamespace : other.host !== host) return 'unknown'
  const { state, started } = statusOf(other.pid)
  if (started) return started === other.started && state !== 'Z' ? 'alive' : 'dead'
  try {
    process.kill(other.pid, 0)
    return 'alive'
  } catch (error) {
    return codeOf(error) === 'ESRCH' ? 'dead' : 'alive'
  }
}
