import { randomUUID } from 'node:crypto'
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { FoldbackError, sleep } from '#core'
import { noteDeath } from './dead-holder.js'
import { codeOf } from './faults.js'
import { livenessOf, type ProcessIdentity, thisProcess } from './process-identity.js'

const LONGEST_PAUSE_MS = 50

interface Claim extends ProcessIdentity {
  readonly file: string
  readonly since: string
  /** Where a holder serves the database to other processes. */
  readonly address?: string
}

/**
 * Takes a lock between processes, kept as files in the directory `claims`, and returns a function that releases it.
 * If the process that has the lock serves others, it returns that one's address instead.
 *
 * A process writes a claim file and then lists the directory: if there is no other claim, it holds the lock. Of two
 * that claim at once, at least one sees the other. Names are unique, so removing a dead claim never hits a live one.
 */
export async function lockFolder(
  claims: string,
  waitMs: number,
  signal: AbortSignal,
  address?: string,
): Promise<(() => void) | string> {
  mkdirSync(claims, { recursive: true })
  const deadline = performance.now() + waitMs
  for (;;) {
    const [standing] = liveClaims(claims)
    let rival = standing
    if (!rival) {
      const own = writeClaim(claims, address)
      const withdraw = (): void => rmSync(own, { force: true })
      rival = liveClaims(claims).find(({ file }) => file !== own)
      if (!rival) return withdraw
      withdraw()
    }
    // Of two that have just claimed at once, both may withdraw; so only a claim that stood before is trusted.
    if (standing?.address && livenessOf(standing) === 'alive') return standing.address
    if (performance.now() >= deadline) throw heldBy(rival, dirname(claims))
    await sleep(Math.random() * LONGEST_PAUSE_MS, signal)
  }
}

function writeClaim(claims: string, address: string | undefined): string {
  const draft = join(claims, randomUUID())
  try {
    writeFileSync(draft, JSON.stringify({ ...thisProcess(), since: new Date().toISOString(), address }))
    // A rename is atomic, so no other process reads a half-written claim.
    renameSync(draft, `${draft}.json`)
  } finally {
    rmSync(draft, { force: true })
  }
  return `${draft}.json`
}

/** The claims of processes that may still be running, oldest first. Those of dead processes are removed. */
function liveClaims(claims: string): Claim[] {
  const live: Claim[] = []
  for (const name of readdirSync(claims).filter((name) => name.endsWith('.json'))) {
    const file = join(claims, name)
    const claim = readClaim(file)
    if (claim && livenessOf(claim) !== 'dead') live.push(claim)
    else {
      if (claim) noteDeath(claims)
      rmSync(file, { force: true })
    }
  }
  return live.sort((a, b) => a.since.localeCompare(b.since))
}

/** Undefined if it has just been withdrawn, or was torn by a power cut, which its owner did not survive either. */
function readClaim(file: string): Claim | undefined {
  try {
    return { ...JSON.parse(readFileSync(file, 'utf8')), file }
  } catch (error) {
    if (error instanceof SyntaxError || codeOf(error) === 'ENOENT') return undefined
    throw error
  }
}

function heldBy(claim: Claim, folder: string): FoldbackError {
  const holder = `process ${claim.pid} on ${claim.host}, since ${claim.since}`
  const advice =
    livenessOf(claim) === 'unknown'
      ? `that is another machine or container: if the process has ended, remove ${claim.file}`
      : 'wait for it, or let both use a Postgres server'
  return new FoldbackError('database-locked', `the embedded database in ${folder} is held by ${holder}; ${advice}`)
}
